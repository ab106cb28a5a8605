// A population's clamps and waveforms, and when they switch.
#ifndef MECHFUSE_MECHANISMS_POPULATION_PROTOCOL_H_
#define MECHFUSE_MECHANISMS_POPULATION_PROTOCOL_H_

#include <set>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/population/engine.h"

namespace mechfuse {

class Protocol {
 public:
  explicit Protocol(Engine& engine) : engine_(engine) {}

  absl::Status AddCurrentClamp(Clamp clamp) {
    return Add(std::move(clamp), currents_);
  }
  absl::Status AddVoltageClamp(Clamp clamp) {
    return Add(std::move(clamp), voltages_);
  }
  absl::Status AddWaveform(Waveform waveform);
  void Clear();

  // Sets the clamps' inputs for the step with this midpoint, and returns the
  // first later time at which they change.
  absl::StatusOr<double> ApplyClamps(double midpoint);
  bool is_clamped() const { return !voltages_.active.empty(); }

  // Makes room for the waveforms of calls of up to `steps` steps. Returns how
  // many steps a call may take, which can be fewer.
  absl::StatusOr<int64_t> ReserveWaves(int64_t steps);
  // Sets their inputs for a call whose steps have these midpoints.
  void ApplyWaves(absl::Span<const double> midpoints);

  void Transfer(Archive& archive);

 private:
  // The clamps of one kind. Going forward in time visits only those that
  // switch, so there may be one for each step.
  struct Timeline {
    std::vector<Clamp> clamps;
    std::set<size_t> active;  // In some cell.
    // When each clamp that has not ended switches next.
    std::set<std::pair<double, size_t>> switches;
    std::vector<double> nodes;  // By slot.

    void Rewind();
    // Returns the time of the next switch.
    double AdvanceTo(double time);
  };

  struct Waves {
    std::vector<Waveform> waveforms;
    std::vector<double> nodes;  // By slot.
  };

  absl::Status Add(Clamp clamp, Timeline& timeline);
  absl::Status Fill(const Timeline& timeline, bool adds, double midpoint);
  void Invalidate() { valid_until_ = valid_from_; }

  Engine& engine_;
  Timeline currents_;
  Timeline voltages_;
  Waves shared_waves_;
  Waves own_waves_;
  // The midpoints for which the clamps' inputs are right as they stand.
  double valid_from_ = 0;
  double valid_until_ = 0;
};

// Gives the instrument `name` a slot for each of `nodes`.
absl::Status PlaceSlots(Engine& engine, const std::string& name,
                        absl::Span<const double> nodes);

// The steps, from 1 to `steps`, for which a buffer stays of modest size if each
// takes so many values.
int64_t StepsInABuffer(int64_t steps, int64_t values_per_step);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_PROTOCOL_H_
