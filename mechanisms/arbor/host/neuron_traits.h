// What the host must know of a file with NEURON's meaning, since NEURON's rules
// reach beyond one instance.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_TRAITS_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_TRAITS_H_

#include <string>
#include <vector>

namespace mechfuse::arbor {

struct IonTraits {
  bool uses_concentration = false;
  // Where a writer of concentrations reads, while initialising, one that it
  // does not write; empty if nowhere.
  std::string reads_inside_at;
  std::string reads_outside_at;
};

// A value that NEURON has once, and each instance here has for itself.
struct SharedValue {
  bool is_parameter = false;  // Or else a state variable.
  int index = 0;
  int checks = 0;  // What must hold for the two to give the same numbers.
  std::string refusal;

  enum Check {
    kEqualAtStart = 1,
    kEqualForCurrents = 2,
    kEqualForStates = 4,
    kKeptByInitial = 8,
    kKeptBySteps = 16,
  };
};

struct NeuronTraits {
  std::string file;  // Without its folder. NEURON loads files in their order.
  std::vector<IonTraits> ions;
  std::vector<SharedValue> shared;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_TRAITS_H_
