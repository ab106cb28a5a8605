// Writes the body of a function that a GPU's thread runs. kernel_body.h adds
// what a program's kernels need, and embedded code takes this as it is.
#ifndef MECHFUSE_CODEGEN_CUDA_DEVICE_EMITTER_H_
#define MECHFUSE_CODEGEN_CUDA_DEVICE_EMITTER_H_

#include <string>
#include <vector>

#include "mechfuse/codegen/common/block_emitter.h"
#include "mechfuse/codegen/cuda/sums.h"

namespace mechfuse {

class DeviceEmitter : public BlockEmitter {
 public:
  // Other threads add to the `sums` too.
  DeviceEmitter(SourceFile& file, CodeWriter& out, Scope scope, SumMethods sums)
      : BlockEmitter(file, out, std::move(scope)), sums_(std::move(sums)) {}

 protected:
  void EmitTasklet(const Node& node, const Tasklet& tasklet) override;
  void EmitBranch(const Node& node, const Operand& condition) override;
  void EmitLoop(const Range& range, const Operand& begin, const Operand& end,
                const Block& body) override;
  void EmitLastRange(const Map& map, const Limits& limits) override;
  Operand Load(const Element& element) override;
  void Assign(const Element& element, const Operand& value,
              Reduction reduction) override;
  std::string Leave(int status) const override;

  // Whether the thread alone uses the elements of `data` that it stores to.
  virtual bool IsOwn(DataId data) const { return !sums_.contains(data); }
  // The name of the prelude's function object for a reduction.
  static std::string Combiner(Op reduction);

  // Asks that the next loop be unrolled, if its body is short.
  void OverlapTrips(const Block& body);
  // Marks a container that the kernel only reads.
  void AddInput(DataId data) { inputs_.insert(data); }

 private:
  std::vector<Step> LoadsFirst(const Tasklet& tasklet) const;
  absl::flat_hash_set<DataId> InputsToReload(const Range& range,
                                             const Block& body) const;
  bool Follows(const Access& access, const Range& range) const;
  // Returns what `copies_` was.
  uint64_t Unroll(const Range& range, const Block& body);

  SumMethods sums_;
  absl::flat_hash_set<DataId> inputs_;
  absl::flat_hash_set<DataId> reloaded_;
  uint64_t copies_ = 1;  // That the unrolled loops around this place make.
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CUDA_DEVICE_EMITTER_H_
