// A CUDA program bound to its arguments. Arrays in device memory are used in
// place. For each run, those on the host are copied in once and out once.
#ifndef MECHFUSE_RUNTIME_CUDA_CALL_H_
#define MECHFUSE_RUNTIME_CUDA_CALL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/runtime/compiled_graph.h"
#include "mechfuse/runtime/cuda/module.h"

namespace mechfuse::cuda {

class Call {
 public:
  // Runs on the device that holds the arrays, or else on the first. `program`
  // must outlive the result.
  static absl::StatusOr<std::unique_ptr<Call>> Prepare(
      const CompiledGraph& program, const Arguments& arguments);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  const Binding& binding() const { return binding_; }

  // `symbols` are the graph's argument symbols. When it returns, the device has
  // finished.
  absl::Status Run(absl::Span<const int64_t> symbols,
                   const std::atomic<bool>* stop);

 private:
  explicit Call(const CompiledGraph& program) : program_(program) {}

  absl::Status Bind(const Arguments& arguments);
  absl::Status Allocate();
  absl::Status Start();
  absl::Status CopyOut();
  const Stream& stream() const { return workspace_->queue.stream(); }

  const CompiledGraph& program_;
  std::shared_ptr<Module> module_;
  std::unique_ptr<Workspace> workspace_;
  absl::flat_hash_set<DataId> on_device_;  // Of the arguments.
  Binding binding_;
  std::vector<DataId> copied_;
  std::vector<Address> data_;  // By Index(id).
};

}  // namespace mechfuse::cuda

#endif  // MECHFUSE_RUNTIME_CUDA_CALL_H_
