#include "mechfuse/mechanisms/arbor/loaded_unit.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace mechfuse::arbor {
namespace {

std::vector<std::string> NumbersFor(const std::vector<std::string>& files) {
  std::vector<std::string> numbers;
  for (size_t k = 0; k < files.size(); ++k) {
    numbers.push_back(absl::StrCat("#", k));
  }
  return numbers;
}

std::string WithFileRenamed(absl::string_view message,
                            const std::vector<std::string>& from,
                            const std::vector<std::string>& to) {
  for (size_t k = 0; k < from.size(); ++k) {
    if (absl::ConsumePrefix(&message, from[k] + ":")) {
      return absl::StrCat(to[k], ":", message);
    }
  }
  return std::string(message);
}

}  // namespace

void NumberFilesInFaults(const std::vector<std::string>& files,
                         UnitGraphs& graphs) {
  const std::vector<std::string> numbers = NumbersFor(files);
  for (std::optional<KernelGraph>& kernel : graphs) {
    if (!kernel) continue;
    for (FaultSite& fault : kernel->faults) {
      fault.message = WithFileRenamed(fault.message, files, numbers);
    }
  }
}

LoadedUnit::LoadedUnit(SharedLibrary library, const std::string& symbol,
                       const std::vector<std::string>& files)
    : library_(std::move(library)),
      unit_(*library_.Find<Unit>(symbol.c_str())) {
  const std::vector<std::string> numbers = NumbersFor(files);
  for (int hook = 0; hook < kHooks; ++hook) {
    Kernel& kernel = unit_.kernels[hook];
    faults_[hook].assign(kernel.faults, kernel.faults + kernel.fault_count);
    for (Fault& fault : faults_[hook]) {
      messages_.push_back(WithFileRenamed(fault.message, numbers, files));
      fault.message = messages_.back().c_str();
    }
    kernel.faults = faults_[hook].data();
  }
}

}  // namespace mechfuse::arbor
