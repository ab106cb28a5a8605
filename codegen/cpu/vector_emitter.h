// Writes an innermost map so that each lane of a vector runs one iteration of
// its last range. What is the same in all lanes is left to BlockEmitter.
//
// Where lanes disagree about control flow, code runs under a mask, and only if
// some lane is on. So a scalar load runs only if some iteration asks for it.
//
// vector_emitter.cc has the control flow, vector_pieces.cc the tasklets of very
// long bodies, and vector_values.cc the rest.
#ifndef MECHFUSE_CODEGEN_CPU_VECTOR_EMITTER_H_
#define MECHFUSE_CODEGEN_CPU_VECTOR_EMITTER_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "mechfuse/codegen/common/block_emitter.h"
#include "mechfuse/codegen/common/reduced_scalars.h"
#include "mechfuse/codegen/cpu/exp_ranges.h"
#include "mechfuse/codegen/cpu/pieces.h"
#include "mechfuse/codegen/cpu/vector_plan.h"

namespace mechfuse {

class VectorEmitter final : public BlockEmitter {
 public:
  // Continues where `outer` stands.
  VectorEmitter(const BlockEmitter& outer, VectorPlan plan)
      : BlockEmitter(outer), plan_(std::move(plan)), compact_(plan_.compact) {}

  void EmitLastRange(const Map& map, const Limits& limits) override;

 private:
  class TaskletInPieces;

  // The lanes that are on.
  struct Active {
    std::string mask;  // Empty for all of them.
    // Whether lanes that are off may come on again, and so need their locals.
    bool divergent = false;
  };

  void EmitTasklet(const Node& node, const Tasklet& tasklet) override;
  void EmitLoop(const Range& range, const Operand& begin, const Operand& end,
                const Block& body) override;
  void EmitWhile(const Node& node, const While& loop) override;
  void EmitBranch(const Node& node, const Operand& condition) override;
  void EmitCounting(const Node& node) override;
  void DeclareLocal(DataId local) override;
  void DeclareInWorkspace(DataId local, bool needs_zeros) override;
  std::vector<Step> Schedule(const Tasklet& tasklet) const override;

  void Advance(ExprId id, const Values& values) override;
  void Define(ExprId id, Values& values,
              const SourceLocation& location) override;
  Operand ValueOf(SymbolId symbol) override;
  Operand Compute(Op op, DataType type,
                  absl::Span<const Operand> operands) override;
  Operand Load(const Element& element) override;
  void Assign(const Element& element, const Operand& value,
              Reduction reduction) override;
  Element Locate(const Memlet& memlet, const Values& values,
                 const SourceLocation& location) override;
  std::string IsOutside(const Operand& index, const Operand& extent) override;

  // One trip, in a block that the caller has opened.
  void EmitVectors(const Map& map, int parts, absl::string_view count);
  // Each part keeps a vector of partial results for each reduced scalar.
  void DeclarePartials(const Map& map);
  void CombinePartials();
  void EmitMasked(const std::string& mask, const Block& body);
  void EmitBothSides(absl::string_view condition, const Node& node);
  void EmitGuard(const Node& node, const std::string& condition, bool usual);
  // A compact function for a vector with a lane that goes the unusual way. Its
  // `parameters` end with the active lanes and the condition.
  std::string DefineFallback(const Node& guard,
                             absl::Span<const std::string> parameters);
  void CountFailures(const Node& node, const std::string& mask);
  // Turns off the lanes of the loop's `mask` that fail `condition`.
  void EmitLoopTest(const std::string& mask, absl::string_view condition);

  void BeginPieces(const Map& map);
  // Returns false, and emits nothing, if the tasklet is short.
  bool EmitInPieces(const Node& node, const Tasklet& tasklet);
  void EndPieces();

  // The library's name for the promise that can be made of `id`'s argument.
  absl::string_view DomainOf(ExprId id) const;
  // The step of an integer operation's result, if it is linear.
  std::string StepOf(Op op, absl::Span<const Operand> operands);
  // Whether one instruction computes `op` for two parts.
  bool IsPaired(Op op, DataType type, absl::Span<const Operand> operands) const;
  std::string NameOfLocal(DataId varying) const;
  // The element of a local that has a value for each lane.
  std::string LocalReference(const Element& element) const;
  void AssignLocal(const Element& element, const Operand& value,
                   Reduction reduction);
  void AssignPartial(DataId scalar, const Operand& value, Op reduction);
  // Stores `values`, or combines them with the elements, in memory.
  std::string Storing(const Element& element, std::string values,
                      Reduction reduction);
  // The library's `function`, or in compact code the form that is not inlined.
  std::string Costly(absl::string_view function) const;
  std::string Mask() const;
  // As a number. Unlike Bits(AllLanes()), it may be a constant to the compiler.
  std::string MaskBits() const;
  std::string Masked(absl::string_view condition) const;
  // Makes a name that of the present part.
  std::string OfPart(absl::string_view name) const;
  // A condition that holds if `mask` has an active lane.
  std::string InAnyPart(absl::string_view mask) const;

  VectorPlan plan_;
  bool compact_;
  Active active_;
  SymbolId lane_iterator_ = {};
  const Tasklet* tasklet_ = nullptr;
  absl::flat_hash_set<Evaluation> moderate_;
  absl::flat_hash_set<DataId> written_;
  std::vector<ReducedScalar> reduced_;
  absl::flat_hash_set<Memlet> to_prefetch_;  // In the present trip.
  absl::flat_hash_set<DataId> varying_locals_;
  absl::flat_hash_set<DataId> uniform_locals_;
  absl::flat_hash_map<SymbolId, Operand> varying_iterators_;  // With no text.
  // The argument of each operation that has begun, and its stages so far.
  absl::flat_hash_map<ExprId, std::vector<std::string>> stages_;
  absl::flat_hash_map<const Branch*, std::string> fallbacks_;
  std::optional<Pieces> pieces_;
  std::string frame_size_;
  absl::flat_hash_map<DataId, Pieces::Value> in_frame_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_VECTOR_EMITTER_H_
