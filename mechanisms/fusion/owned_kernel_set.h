// A KernelSet with all that it points to: kernels that were loaded from the
// cache, or else, if none could be compiled, graphs for the interpreter.
#ifndef MECHFUSE_MECHANISMS_FUSION_OWNED_KERNEL_SET_H_
#define MECHFUSE_MECHANISMS_FUSION_OWNED_KERNEL_SET_H_

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/fusion/host/guard_watch.h"
#include "mechfuse/mechanisms/fusion/kernel_graphs.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse::fusion {

class OwnedKernelSet {
 public:
  // Gives the same kernels without guards.
  using MakePlain =
      std::function<absl::StatusOr<std::unique_ptr<OwnedKernelSet>>()>;

  // `library` has a KernelSet named `symbol`. Its messages get this run's
  // `files`, in place of the numbers that SourceOptions::files gave them.
  OwnedKernelSet(SharedLibrary library, const std::string& symbol,
                 const std::vector<std::string>& files, MakePlain make_plain);
  explicit OwnedKernelSet(KernelGraphs graphs);
  OwnedKernelSet(const OwnedKernelSet&) = delete;
  OwnedKernelSet& operator=(const OwnedKernelSet&) = delete;
  ~OwnedKernelSet() { delete plain_; }

  const KernelSet& get() const { return set_; }

 private:
  struct PlainHook final : PlainKernel {
    const Kernel* Get() override;

    OwnedKernelSet* owner = nullptr;
    int hook = 0;
  };

  void AddFault(int hook, int slot, int line, std::string message);

  std::optional<SharedLibrary> library_;
  KernelGraphs graphs_;
  KernelSet set_{};
  std::array<std::vector<Fault>, kHooks> faults_;
  std::array<std::vector<const char*>, kHooks> guard_lines_;
  std::deque<std::string> messages_;

  MakePlain make_plain_;
  std::array<PlainHook, kHooks> plain_hooks_;
  // No lock is held while it compiles, as a forked child would never get it.
  std::atomic<OwnedKernelSet*> plain_ = nullptr;
  std::atomic<bool> has_no_plain_ = false;
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_OWNED_KERNEL_SET_H_
