// The data on which a kernel is compared with NEURON's hook (check.h): all that
// either may read or write for a unit's first instances.
#ifndef MECHFUSE_MECHANISMS_NEURON_TRIAL_DATA_H_
#define MECHFUSE_MECHANISMS_NEURON_TRIAL_DATA_H_

#include <random>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/neuron/unit.h"

namespace mechfuse::nrn {

// The values of one variable, one for each instance and element.
struct Region {
  enum class Role {
    kVoltage,
    kState,
    kRate,
    kValue,  // Any other column: a parameter, or an ASSIGNED variable.
    kConcentration,
    kReversal,
    kIonCurrent,
    kSum,    // The right side of the cable equation.
    kSlope,  // A member's conductance.
    kIonSlope,
    kShared,  // A GLOBAL, a file's LOCAL, or the targets of a POINTER.
  };

  std::string name;
  Role role;
  const Member* owner;
  std::vector<double*> places;
  // False for a hidden variable that kernels need not store.
  bool is_compared = true;
};

class TrialData {
 public:
  using Values = std::vector<std::vector<double>>;  // By region.

  // An absl::UnavailableError if a POINTER of the step is not set.
  static absl::StatusOr<TrialData> Of(Simulator& simulator, const Unit& unit,
                                      Hook hook, int count);

  const std::vector<Region>& regions() const { return regions_; }
  Values Save() const;
  void Restore(const Values& values) const;

  // At rest each gate equals its steady state, and each synapse is zero, so a
  // wrong rate would not show. This moves the voltages all over their range,
  // and the states and concentrations within reason. If `is_thorough`, it also
  // moves the parameters, and gives those that are zero a value.
  void Disturb(Hook hook, bool is_thorough, std::mt19937& random) const;
  // Adds all members' conductances to the first's, where a group leaves them.
  void PoolSlopes() const;

 private:
  void AddColumns(const Placement& placement, Hook hook, int count);
  void AddIons(const Placement& placement, int count);
  absl::Status AddShared(Simulator& simulator, const Placement& placement,
                         int count);
  double LeastState(const Member* owner) const;

  std::vector<Region> regions_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_TRIAL_DATA_H_
