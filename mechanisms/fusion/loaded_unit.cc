#include "mechfuse/mechanisms/fusion/loaded_unit.h"

#include <utility>

namespace mechfuse::fusion {

LoadedUnit::LoadedUnit(SharedLibrary library, const std::string& symbol,
                       const std::vector<std::string>& files)
    : library_(std::move(library)),
      unit_(*library_.Find<Unit>(symbol.c_str())) {
  for (int hook = 0; hook < kHooks; ++hook) {
    Kernel& kernel = unit_.kernels[hook];
    faults_[hook].assign(kernel.faults, kernel.faults + kernel.fault_count);
    for (Fault& fault : faults_[hook]) {
      messages_.push_back(WithFileNamed(fault.message, files));
      fault.message = messages_.back().c_str();
    }
    kernel.faults = faults_[hook].data();
  }
}

}  // namespace mechfuse::fusion
