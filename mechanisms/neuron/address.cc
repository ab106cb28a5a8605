#include "mechfuse/mechanisms/neuron/address.h"

#include <limits>
#include <utility>

namespace mechfuse::nrn {

void Watch::Aim(std::vector<Address> addresses) {
  addresses_ = std::move(addresses);
  if (values_.size() == addresses_.size()) return;
  values_.assign(addresses_.size(), std::numeric_limits<double>::quiet_NaN());
}

void Watch::Note() {
  for (size_t k = 0; k < values_.size(); ++k) values_[k] = *addresses_[k].At(0);
}

}  // namespace mechfuse::nrn
