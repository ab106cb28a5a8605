// A population's current and voltage clamps, and when they switch.
#ifndef MECHFUSE_MECHANISMS_POPULATION_PROTOCOL_H_
#define MECHFUSE_MECHANISMS_POPULATION_PROTOCOL_H_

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

 private:
  absl::Status Add(Clamp clamp, std::vector<Clamp>& clamps);
  void Invalidate() { valid_until_ = valid_from_; }

  Engine& engine_;
  std::vector<Clamp> currents_;
  std::vector<Clamp> voltages_;
  // The midpoints for which the inputs are right as they stand.
  double valid_from_ = 0;
  double valid_until_ = 0;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_PROTOCOL_H_
