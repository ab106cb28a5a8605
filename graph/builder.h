// Builds a graph in the order in which its text would be written:
//
//   GraphBuilder b("scale");
//   const Term n = b.Symbol("n");
//   const DataId a = b.Argument("a", DataType::kFloat64, {n});
//   const Term i = b.Iterator("i");
//   b.Map({{i, b.Int(0), n}}, [&] { b.Store(a, {i}, 2.0 * b.Load(a, {i})); });
//   MF_ASSIGN_OR_RETURN(const Graph graph, std::move(b).Build());
//
// A Term is a formula: its loads happen wherever it is used. To keep a value,
// store it to a Local. Maps and stores outside any State are put into one.
#ifndef MECHFUSE_GRAPH_BUILDER_H_
#define MECHFUSE_GRAPH_BUILDER_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/term.h"

namespace mechfuse {

class GraphBuilder {
 public:
  using Terms = std::vector<Term>;
  using Body = absl::FunctionRef<void()>;
  struct Span {
    Term iterator;
    Term begin;
    Term end;
  };

  explicit GraphBuilder(std::string name = "main") : graph_(std::move(name)) {}
  // Not copyable, because its Terms point into it.
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;

  // For what has no method here, such as strides and facts.
  Graph& graph() { return graph_; }

  Term Int(int64_t value) { return Wrap(graph_.exprs().Int(value)); }
  Term Real(double value, DataType type = DataType::kFloat64) {
    return Wrap(graph_.exprs().Real(value, type));
  }
  Term Symbol(absl::string_view name, SymbolKind kind = SymbolKind::kArgument);
  Term Iterator(absl::string_view name);
  Term Load(DataId data, const Terms& indices = {});

  DataId Argument(std::string name, DataType type, const Terms& shape = {});
  DataId Transient(std::string name, DataType type, const Terms& shape = {});
  // Declares a local of the innermost map that is being built.
  DataId Local(std::string name, DataType type, const Terms& shape = {});

  void Store(DataId data, const Terms& indices, Term value);
  void Accumulate(DataId data, const Terms& indices, Term value);
  void Map(const std::vector<Span>& ranges, Body body);
  void For(const Span& range, Body body);
  void While(Term condition, Body body);
  void If(Term condition, Body then_body, Body else_body = [] {});
  void State(std::string name, Body body);
  void Edge(Term variable, Term value);

  // The first mistake made above, or the first rule that the graph breaks.
  absl::StatusOr<Graph> Build() &&;

 private:
  Term Wrap(ExprId id) { return {graph_.exprs(), id}; }
  ExprId Unwrap(Term term);
  ExprList Unwrap(const Terms& terms);
  SymbolId SymbolOf(Term term);
  Range RangeOf(const Span& span);
  DataId Declare(std::string name, DataType type, Storage storage,
                 const Terms& shape);
  Block Collect(Body body);
  void Fail(absl::string_view message);

  Graph graph_;
  Block block_;
  std::vector<DataId>* locals_ = nullptr;
  absl::Status status_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_BUILDER_H_
