#include "mechfuse/graph/builder.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/validator.h"

namespace mechfuse {

Term GraphBuilder::Symbol(absl::string_view name, SymbolKind kind) {
  const SymbolId id = graph_.AddSymbol(name, kind);
  if (graph_.symbol(id).name != name) {
    Fail(absl::StrCat("'", name, "' is already declared"));
  }
  return Wrap(graph_.exprs().Symbol(id));
}

Term GraphBuilder::Iterator(absl::string_view name) {
  return Wrap(graph_.exprs().Symbol(graph_.Iterator(name)));
}

Term GraphBuilder::Load(DataId data, const Terms& indices) {
  return Wrap(graph_.Load(data, Unwrap(indices)));
}

DataId GraphBuilder::Argument(std::string name, DataType type,
                              const Terms& shape) {
  if (graph_.FindData(name) || graph_.FindSymbol(name)) {
    Fail(absl::StrCat("'", name, "' is already declared"));
  }
  return Declare(std::move(name), type, Storage::kArgument, shape);
}

DataId GraphBuilder::Transient(std::string name, DataType type,
                               const Terms& shape) {
  return Declare(std::move(name), type, Storage::kTransient, shape);
}

DataId GraphBuilder::Local(std::string name, DataType type,
                           const Terms& shape) {
  const DataId id = Declare(std::move(name), type, Storage::kLocal, shape);
  if (locals_ == nullptr) {
    Fail("a local must be declared inside a map");
  } else {
    locals_->push_back(id);
  }
  return id;
}

void GraphBuilder::Store(DataId data, const Terms& indices, Term value) {
  block_.push_back(StoreNode({{data, Unwrap(indices)}, Unwrap(value)}));
}

void GraphBuilder::Accumulate(DataId data, const Terms& indices, Term value) {
  block_.push_back(StoreNode({{data, Unwrap(indices)}, Unwrap(value), true}));
}

void GraphBuilder::Map(const std::vector<Span>& ranges, Body body) {
  mechfuse::Map map;
  for (const Span& range : ranges) map.ranges.push_back(RangeOf(range));
  std::vector<DataId>* const outer = std::exchange(locals_, &map.locals);
  map.body = Collect(body);
  locals_ = outer;
  block_.push_back({std::move(map)});
}

void GraphBuilder::For(const Span& range, Body body) {
  block_.push_back({Loop{RangeOf(range), Collect(body)}});
}

void GraphBuilder::While(Term condition, Body body) {
  block_.push_back({mechfuse::While{Unwrap(condition), Collect(body)}});
}

void GraphBuilder::If(Term condition, Body then_body, Body else_body) {
  block_.push_back(
      {Branch{Unwrap(condition), Collect(then_body), Collect(else_body)}});
}

void GraphBuilder::State(std::string name, Body body) {
  block_.push_back({mechfuse::State{std::move(name), Collect(body)}});
}

void GraphBuilder::Edge(Term variable, Term value) {
  block_.push_back({InterstateEdge{SymbolOf(variable), Unwrap(value)}});
}

absl::StatusOr<Graph> GraphBuilder::Build() && {
  MF_RETURN_IF_ERROR(status_);
  AddImplicitStates(block_);
  graph_.body() = std::move(block_);
  MF_RETURN_IF_ERROR(Validate(graph_));
  return std::move(graph_);
}

ExprId GraphBuilder::Unwrap(Term term) {
  if (&term.pool() == &graph_.exprs()) return term.id();
  Fail("a term belongs to another builder");
  return graph_.exprs().Int(0);
}

ExprList GraphBuilder::Unwrap(const Terms& terms) {
  ExprList ids;
  for (const Term& term : terms) ids.push_back(Unwrap(term));
  return ids;
}

SymbolId GraphBuilder::SymbolOf(Term term) {
  const Expr& expr = graph_.exprs()[Unwrap(term)];
  if (expr.op == Op::kSymbol) return expr.symbol();
  Fail("a range needs an iterator, and an edge a variable");
  return {};
}

Range GraphBuilder::RangeOf(const Span& span) {
  return {SymbolOf(span.iterator), Unwrap(span.begin), Unwrap(span.end)};
}

DataId GraphBuilder::Declare(std::string name, DataType type, Storage storage,
                             const Terms& shape) {
  return graph_.AddData({std::move(name), type, storage, Unwrap(shape)});
}

Block GraphBuilder::Collect(Body body) {
  Block outer = std::exchange(block_, {});
  body();
  return std::exchange(block_, std::move(outer));
}

void GraphBuilder::Fail(absl::string_view message) {
  status_.Update(absl::InvalidArgumentError(message));
}

}  // namespace mechfuse
