// Writes nodes as sequential statements on single values. This is all there is
// to the scalar back end; the others override what they do differently.
#ifndef MECHFUSE_CODEGEN_COMMON_BLOCK_EMITTER_H_
#define MECHFUSE_CODEGEN_COMMON_BLOCK_EMITTER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/codegen/common/source_file.h"
#include "mechfuse/codegen/cpu/instruction_order.h"
#include "mechfuse/graph/accesses.h"

namespace mechfuse {

// The text of a value that no later store changes. In a vectorised map it is
// uniform (one scalar for all lanes), linear (`text` in the first lane, and
// `step` more in each next one, as the iterator is) or a vector.
struct Operand {
  std::string text;
  std::string step;
  bool is_vector = false;
  bool is_pair = false;  // Two interleaved float32 vectors in one register.
  // If the vector came straight from an array of indices, its simd::Places.
  std::string places;

  bool is_uniform() const { return !is_vector && step.empty(); }
};

// The bounds of a range, evaluated.
struct Limits {
  std::string begin;
  std::string end;
};

class BlockEmitter {
 public:
  // `scope` holds the ranges around the nodes to come. The scalar containers in
  // `by_value` are plain variables there, and the others pointers.
  BlockEmitter(SourceFile& file, CodeWriter& out, Scope scope = {},
               absl::flat_hash_set<DataId> by_value = {});
  BlockEmitter(const BlockEmitter&) = default;
  virtual ~BlockEmitter() = default;

  void EmitBlock(const Block& block);
  // Loops over `limits`, one for each range of `map` from `first` on.
  void EmitLoopNest(const Map& map, absl::Span<const Limits> limits,
                    size_t first = 0);

 protected:
  struct Element {
    DataId data;
    Operand offset;
  };

  using Reduction = std::optional<Op>;  // Nothing for a plain store.
  using Values = absl::flat_hash_map<ExprId, Operand>;

  // Nodes.
  virtual void EmitTasklet(const Node& node, const Tasklet& tasklet);
  virtual void EmitMap(const Node& node, const Map& map);
  virtual void EmitLastRange(const Map& map, const Limits& limits);
  virtual void EmitLoop(const Range& range, const Operand& begin,
                        const Operand& end, const Block& body);
  virtual void EmitWhile(const Node& node, const While& loop);
  virtual void EmitBranch(const Node& node, const Operand& condition);
  // Ahead of the body of a branch that all lanes take, if it is a guard.
  virtual void EmitCounting(const Node& node);
  virtual void DeclareLocal(DataId local);
  // For one that is not in registers. Its memory holds old values, unless it
  // `needs_zeros`.
  virtual void DeclareInWorkspace(DataId local, bool needs_zeros);
  virtual bool IsInWorkspace(DataId data) const;
  virtual std::vector<Step> Schedule(const Tasklet& tasklet) const;

  // Values. Each of these may write statements.
  virtual void Define(ExprId id, Values& values,
                      const SourceLocation& location);
  // May do a part of what Define has to.
  virtual void Advance(ExprId /*id*/, const Values& /*values*/) {}
  virtual Operand ValueOf(SymbolId symbol);
  virtual Operand Compute(Op op, DataType type,
                          absl::Span<const Operand> operands);
  virtual Operand Load(const Element& element);
  virtual void Assign(const Element& element, const Operand& value,
                      Reduction reduction);
  // Checks the indices, unless they are proved to be in bounds.
  virtual Element Locate(const Memlet& memlet, const Values& values,
                         const SourceLocation& location);
  // A condition that holds if `index` is out of bounds.
  virtual std::string IsOutside(const Operand& index, const Operand& extent);
  // The statement that ends the run with a status of entry_point.h.
  virtual std::string Leave(int status) const;

  Operand Evaluate(ExprId root, const SourceLocation& location);
  std::vector<Limits> EvaluateLimits(const Node& node);
  // Declares a constant, and returns its name.
  std::string Let(absl::string_view type, absl::string_view value);
  // The element as an lvalue, and its address; for the first lane if linear.
  std::string Reference(const Element& element) const;
  std::string Address(const Element& element) const;
  // Whether `data` is a scalar local.
  bool IsVariable(DataId data) const;
  // "[4]" for a local array, and nothing for a scalar.
  std::string ArraySuffix(DataId local) const;

  // The number of a local's elements.
  std::string ElementCount(DataId local);
  // The ranges of `map` have been entered.
  void DeclareLocals(const Map& map);

  // For loops with headers of their own: open one and enter its range, and then
  // call one of the next two, which close it.
  void EnterRange(const Range& range) { scope_.push_back(range); }
  void EmitLoopBody(const Block& body);
  void EmitIteration(const Map& map);
  void EmitStopCheck();
  void OpenFor(const Range& range, const Limits& limits);
  void CloseRange();

  const Graph& graph() const { return file_.graph(); }
  SourceFile& file() const { return file_; }
  CodeWriter& out() const { return out_; }
  const Scope& scope() const { return scope_; }
  // As a node begins: the one after it in its block, or null.
  const Node* next_node() const { return next_node_; }

 private:
  void EmitNode(const Node& node);

  SourceFile& file_;
  CodeWriter& out_;
  Scope scope_;
  const Node* next_node_ = nullptr;
  absl::flat_hash_set<DataId> by_value_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_BLOCK_EMITTER_H_
