// Writes an innermost map so that each lane of a vector runs one iteration of
// its last range. What is the same in all lanes is left to BlockEmitter.
//
// Where lanes disagree about control flow, code runs under a mask, and only if
// some lane is on. So a uniform load never happens for no iteration's sake.
#ifndef MECHFUSE_CODEGEN_VECTOR_EMITTER_H_
#define MECHFUSE_CODEGEN_VECTOR_EMITTER_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "mechfuse/codegen/block_emitter.h"

namespace mechfuse {

// Whether `map` holds no other map, and has nothing that vectors cannot hold.
bool CanVectorize(const Graph& graph, const Map& map, int lanes);

class VectorEmitter final : public BlockEmitter {
 public:
  // Continues where `outer` stands.
  explicit VectorEmitter(const BlockEmitter& outer) : BlockEmitter(outer) {}

  void EmitLastRange(const Map& map, const Limits& limits) override;

 private:
  // The lanes that are on.
  struct Active {
    std::string mask;  // Empty for all of them.
    // Whether lanes that are off may come on again, and so need their locals.
    bool divergent = false;
  };

  void EmitLoop(const Range& range, const Operand& begin, const Operand& end,
                const Block& body) override;
  void EmitWhile(const Node& node, const While& loop) override;
  void EmitBranch(const Operand& condition, const Branch& branch) override;
  void DeclareLocal(DataId local) override;
  std::vector<Step> Schedule(const Tasklet& tasklet) const override;

  Operand ValueOf(SymbolId symbol) override;
  Operand Compute(Op op, DataType type,
                  absl::Span<const Operand> operands) override;
  Operand Load(const Element& element) override;
  void Assign(const Element& element, const Operand& value,
              bool accumulates) override;
  std::string IsOutside(const Operand& index, const Operand& extent) override;

  // One vector of iterations, in a block that the caller has opened.
  void EmitVector(const Map& map, absl::string_view count);
  void EmitMasked(const std::string& mask, const Block& body);
  // Turns off the lanes of the loop's `mask` that fail `condition`.
  void EmitLoopTest(const std::string& mask, absl::string_view condition);

  // The step of an integer operation's result, if it is linear.
  std::string StepOf(Op op, absl::Span<const Operand> operands);
  void AssignLocal(const Element& element, const Operand& value,
                   bool accumulates);
  std::string Mask() const;
  std::string Masked(absl::string_view condition) const;

  Active active_;
  absl::flat_hash_set<DataId> varying_locals_;
  absl::flat_hash_set<DataId> uniform_locals_;
  absl::flat_hash_map<SymbolId, Operand> varying_iterators_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_VECTOR_EMITTER_H_
