// A population's current and voltage clamps, and when they switch.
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
  void Clear();

  // Sets the graph's inputs for the step with this midpoint, and returns the
  // first later time at which they change.
  double Apply(double midpoint);

  void Transfer(Archive& archive);

 private:
  // The clamps of one kind. Going forward in time visits only those that
  // switch, so a waveform may have a clamp for each step.
  struct Timeline {
    std::vector<Clamp> clamps;
    std::set<size_t> active;
    // When each clamp that has not ended switches next.
    std::set<std::pair<double, size_t>> switches;

    void Rewind();
    // Returns the time of the next switch.
    double AdvanceTo(double time);
  };

  absl::Status Add(Clamp clamp, Timeline& timeline);
  void Invalidate() { valid_until_ = valid_from_; }

  Engine& engine_;
  Timeline currents_;
  Timeline voltages_;
  // The midpoints for which the inputs are right as they stand.
  double valid_from_ = 0;
  double valid_until_ = 0;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_PROTOCOL_H_
