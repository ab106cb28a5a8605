// The memory for a run's transients, which later runs reuse so that they do not
// fault its pages in again.
#ifndef MECHFUSE_RUNTIME_WORKSPACE_H_
#define MECHFUSE_RUNTIME_WORKSPACE_H_

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <utility>

#include "mechfuse/runtime/cgroup.h"
#include "mechfuse/runtime/spare.h"

namespace mechfuse {

struct Workspace {
  static constexpr size_t kAlignment = 64;

  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  explicit Workspace(size_t bytes)
      : capacity((bytes / kAlignment + 1) * kAlignment),
        memory(static_cast<char*>(std::aligned_alloc(kAlignment, capacity))) {
    AskForHugePages();
  }
  ~Workspace() { std::free(memory); }

  const size_t capacity;
  char* const memory;  // Not zeroed. Null if the system refused it.

 private:
  // Rows that are gathered from a large array would each miss the TLB. The
  // system is free to ignore this.
  void AskForHugePages() const {
#ifdef MADV_HUGEPAGE
    constexpr size_t kHugePage = size_t{2} << 20;
    void* first = memory;
    size_t bytes = capacity;
    if (memory != nullptr && std::align(kHugePage, kHugePage, first, bytes)) {
      madvise(first, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
    }
#endif
  }
};

class WorkspacePool {
 public:
  // Null if there is not that much memory.
  std::unique_ptr<Workspace> Take(size_t bytes) {
    std::unique_ptr<Workspace> workspace = spare_.Take();
    if (workspace != nullptr && workspace->capacity >= bytes) return workspace;
    workspace.reset();
    if (!CgroupHasRoomFor(static_cast<double>(bytes))) return nullptr;
    workspace = std::make_unique<Workspace>(bytes);
    if (workspace->memory == nullptr) return nullptr;
    return workspace;
  }

  void Give(std::unique_ptr<Workspace> workspace) {
    spare_.Give(std::move(workspace));
  }

 private:
  Spare<Workspace> spare_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_WORKSPACE_H_
