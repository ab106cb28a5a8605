// Builds the body of one map, statement by statement.
#ifndef MECHFUSE_MECHANISMS_LOWERING_MAP_BUILDER_H_
#define MECHFUSE_MECHANISMS_LOWERING_MAP_BUILDER_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/term.h"

namespace mechfuse::lowering {

class MapBuilder {
 public:
  using Emitter = absl::FunctionRef<void()>;
  using Update = std::pair<Memlet, Term>;

  // `label` labels the map, and starts the names of its locals.
  MapBuilder(Graph& graph, std::string label)
      : graph_(graph), label_(std::move(label)) {}

  Graph& graph() const { return graph_; }
  // The source line that the nodes emitted next will cite.
  const SourceLocation& location() const { return location_; }
  void set_location(const SourceLocation& location) { location_ = location; }
  // The number of branches and loops around the next node.
  int depth() const { return depth_; }
  bool in_loop() const { return loops_ > 0; }

  Term Real(double value) const { return Wrap(graph_.exprs().Real(value)); }
  Term Int(int64_t value) const { return Wrap(graph_.exprs().Int(value)); }
  Term Bool(bool value) const {
    return Wrap(graph_.exprs().Constant(Value::Bool(value)));
  }
  Term Load(const Memlet& memlet) const { return Wrap(graph_.Load(memlet)); }
  Term Wrap(ExprId id) const { return {graph_.exprs(), id}; }

  Memlet Local(absl::string_view name, DataType type = DataType::kFloat64);
  // A new local, set to `value`.
  Memlet Local(absl::string_view name, Term value);
  // Copies `term` into a new local, so that later stores cannot change its
  // value.
  Term Pin(absl::string_view name, Term term) {
    return Load(Local(name, term));
  }

  void Set(const Memlet& target, Term value) { SetAll({{target, value}}); }
  // Evaluates all values before it stores any.
  void SetAll(absl::Span<const Update> updates);
  // Adds to a sum that other mechanisms add to as well.
  void Accumulate(const Memlet& target, Term value);

  void If(Term condition, Emitter then, Emitter otherwise = [] {});
  void While(Term condition, Emitter body);
  void For(const Range& range, Emitter body);

  // Returns what `emit` emits, instead of emitting it.
  Block Capture(Emitter emit);
  // The same, for nodes that will stand in a branch.
  Block CaptureNested(Emitter emit);
  void Append(Block nodes);

  // Returns a state that holds just the map, or an empty block if nothing was
  // emitted.
  Block Finish(const Range& range, absl::string_view name) &&;

 private:
  Block Repeated(Emitter emit);

  Graph& graph_;
  std::string label_;
  SourceLocation location_;
  std::vector<DataId> locals_;
  Block block_;
  int depth_ = 0;
  int loops_ = 0;
};

// Appends `more` to `block`.
void Extend(Block& block, Block more);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_MAP_BUILDER_H_
