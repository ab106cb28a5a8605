// NEURON's numbers, as the host finds them.
#ifndef MECHFUSE_MECHANISMS_NEURON_ADDRESS_H_
#define MECHFUSE_MECHANISMS_NEURON_ADDRESS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

namespace mechfuse::nrn {

// An array that NEURON may move, or a scalar that it does not.
struct Address {
  double* const* base = nullptr;  // If null, `fixed` is the address.
  double* fixed = nullptr;
  int64_t offset = 0;
  int64_t stride = 0;  // From one instance to the next.

  double* At(int64_t instance) const {
    return (base != nullptr ? *base : fixed) + offset + instance * stride;
  }
};

// Some of NEURON's numbers, as they were when last noted.
class Watch {
 public:
  // Keeps the noted values, if there are as many addresses as before.
  void Aim(std::vector<Address> addresses);
  void Note();
  bool HasChanged() const {
    for (size_t k = 0; k < values_.size(); ++k) {
      if (*addresses_[k].At(0) != values_[k]) return true;
    }
    return false;
  }

 private:
  std::vector<Address> addresses_;
  std::vector<double> values_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_ADDRESS_H_
