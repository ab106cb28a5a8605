// The memory for a run's transients, which later runs reuse so that they do not
// fault its pages in again.
#ifndef MECHFUSE_RUNTIME_WORKSPACE_H_
#define MECHFUSE_RUNTIME_WORKSPACE_H_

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
        memory(static_cast<char*>(std::aligned_alloc(kAlignment, capacity))) {}
  ~Workspace() { std::free(memory); }

  const size_t capacity;
  char* const memory;  // Not zeroed. Null if the system refused it.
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
