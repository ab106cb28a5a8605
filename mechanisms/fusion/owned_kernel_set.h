// A KernelSet with all that it points to: kernels that were loaded from the
// cache, or else, if none could be compiled, graphs for the interpreter.
#ifndef MECHFUSE_MECHANISMS_FUSION_OWNED_KERNEL_SET_H_
#define MECHFUSE_MECHANISMS_FUSION_OWNED_KERNEL_SET_H_

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/fusion/kernel_graphs.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse::fusion {

class OwnedKernelSet {
 public:
  // `library` has a KernelSet named `symbol`. Its messages get this run's
  // `files`, in place of the numbers that SourceOptions::files gave them.
  OwnedKernelSet(SharedLibrary library, const std::string& symbol,
                 const std::vector<std::string>& files);
  explicit OwnedKernelSet(KernelGraphs graphs);
  OwnedKernelSet(const OwnedKernelSet&) = delete;
  OwnedKernelSet& operator=(const OwnedKernelSet&) = delete;

  const KernelSet& get() const { return set_; }

 private:
  void AddFault(int hook, int slot, int line, std::string message);

  std::optional<SharedLibrary> library_;
  KernelGraphs graphs_;
  KernelSet set_{};
  std::array<std::vector<Fault>, kHooks> faults_;
  std::deque<std::string> messages_;
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_OWNED_KERNEL_SET_H_
