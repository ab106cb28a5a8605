// How a program and its kernels appear in traces.
#ifndef MECHFUSE_RUNTIME_KERNEL_KINDS_H_
#define MECHFUSE_RUNTIME_KERNEL_KINDS_H_

#include <mutex>
#include <optional>
#include <vector>

#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/graph/trace/span.h"

namespace mechfuse {

struct ProgramKinds {
  trace::Kind call;
  std::vector<trace::Kind> kernels;  // In the order of the source.
};

// A trace::Kind is never freed. So a program registers its kinds only when it
// first runs under a trace.
class LazyKinds {
 public:
  // Null while nothing is recorded.
  const ProgramKinds* Get(const Graph& graph, const GeneratedSource& source);

 private:
  std::once_flag once_;
  std::optional<ProgramKinds> kinds_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_KERNEL_KINDS_H_
