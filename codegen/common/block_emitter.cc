#include "mechfuse/codegen/common/block_emitter.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/codegen/common/instruction_cost.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cpu/guard_counting.h"
#include "mechfuse/codegen/cpu/interleaving.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/coverage.h"

namespace mechfuse {
namespace {

// Index arithmetic up to this length is written where it is used.
constexpr size_t kMaxInlineText = 48;

}  // namespace

BlockEmitter::BlockEmitter(SourceFile& file, CodeWriter& out, Scope scope,
                           absl::flat_hash_set<DataId> by_value)
    : file_(file),
      out_(out),
      scope_(std::move(scope)),
      by_value_(std::move(by_value)) {}

void BlockEmitter::EmitBlock(const Block& block) {
  for (const Node& node : block) {
    next_node_ = &node == &block.back() ? nullptr : &node + 1;
    EmitNode(node);
  }
}

void BlockEmitter::EmitNode(const Node& node) {
  if (node.As<Tasklet>() == nullptr) out_.Comment(Caption(node));
  std::visit(Overloaded{
                 [&](const Tasklet& tasklet) { EmitTasklet(node, tasklet); },
                 [&](const Map& map) { EmitMap(node, map); },
                 [&](const Loop& loop) {
                   const Operand begin =
                       Evaluate(loop.range.begin, node.location);
                   const Operand end = Evaluate(loop.range.end, node.location);
                   EmitLoop(loop.range, begin, end, loop.body);
                 },
                 [&](const While& loop) { EmitWhile(node, loop); },
                 [&](const Branch& branch) {
                   EmitBranch(node, Evaluate(branch.condition, node.location));
                 },
                 [&](const State& state) { EmitBlock(state.body); },
                 [&](const InterstateEdge& edge) {
                   const Operand value = Evaluate(edge.value, node.location);
                   out_.Line(file_.name(edge.variable), " = ", value.text, ";");
                 },
             },
             node.kind);
}

void BlockEmitter::EmitTasklet(const Node& node, const Tasklet& tasklet) {
  Values values;
  for (const auto& [store, expr, is_partial] : Schedule(tasklet)) {
    const SourceLocation& location =
        store->location.known() ? store->location : node.location;
    if (expr) {
      is_partial ? Advance(*expr, values) : Define(*expr, values, location);
      continue;
    }
    out_.Comment(ToString(location));
    Assign(Locate(store->target, values, location), values.at(store->value),
           store->accumulates ? store->reduction : Reduction());
  }
}

void BlockEmitter::EmitMap(const Node& node, const Map& map) {
  EmitLoopNest(map, EvaluateLimits(node));
}

void BlockEmitter::EmitLoopNest(const Map& map, absl::Span<const Limits> limits,
                                size_t first) {
  if (first + 1 == limits.size()) return EmitLastRange(map, limits.back());
  OpenFor(map.ranges[first], limits[first]);
  EmitStopCheck();
  EmitLoopNest(map, limits, first + 1);
  CloseRange();
}

void BlockEmitter::EmitLastRange(const Map& map, const Limits& limits) {
  OpenFor(map.ranges.back(), limits);
  EmitIteration(map);
}

void BlockEmitter::EmitIteration(const Map& map) {
  DeclareLocals(map);
  EmitLoopBody(map.body);
}

void BlockEmitter::EmitLoopBody(const Block& body) {
  if (MayRunLong(graph(), scope_.back(), body)) EmitStopCheck();
  EmitBlock(body);
  CloseRange();
}

void BlockEmitter::EmitLoop(const Range& range, const Operand& begin,
                            const Operand& end, const Block& body) {
  OpenFor(range, {begin.text, end.text});
  EmitLoopBody(body);
}

void BlockEmitter::EmitWhile(const Node& node, const While& loop) {
  out_.Open("while (true)");
  EmitStopCheck();
  const Operand condition = Evaluate(loop.condition, node.location);
  out_.Line("if (!", condition.text, ") break;");
  EmitBlock(loop.body);
  out_.Close();
}

void BlockEmitter::EmitBranch(const Node& node, const Operand& condition) {
  const Branch& branch = *node.As<Branch>();
  out_.Open("if (", condition.text, ")");
  EmitCounting(node);
  EmitBlock(branch.then_body);
  if (!branch.else_body.empty()) {
    out_.Else();
    EmitBlock(branch.else_body);
  }
  out_.Close();
}

void BlockEmitter::EmitCounting(const Node& node) {
  if (file_.target() != Target::kCpu) return;
  const std::string counting =
      CountingOf(file_, node, "double", "1",
                 [&](DataId local) { return file_.name(local); });
  if (!counting.empty()) out_.Line(counting);
}

void BlockEmitter::DeclareLocals(const Map& map) {
  std::optional<Coverage> coverage;
  for (const DataId local : map.locals) {
    if (!IsInWorkspace(local)) {
      DeclareLocal(local);
      continue;
    }
    if (!coverage) coverage.emplace(graph(), map.body, scope_);
    DeclareInWorkspace(local, coverage->ReadsOldValue(local));
  }
}

bool BlockEmitter::IsInWorkspace(DataId data) const {
  return graph().data(data).storage == Storage::kLocal &&
         !LiteralSize(graph(), data);
}

void BlockEmitter::DeclareInWorkspace(DataId local, bool needs_zeros) {
  const std::string& name = file_.name(local);
  out_.Line("auto* const ", name, " = ", name, "room.Take<",
            StoredTypeName(graph().data(local)), ">(", ElementCount(local),
            ", ", needs_zeros ? "true" : "false", ");");
  out_.Line("if (!", name, ") ", Leave(kNoWorkspace));
}

std::string BlockEmitter::ElementCount(DataId local) {
  const ExprList& shape = graph().data(local).shape;
  Operand count = Evaluate(shape.front(), {});
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    count =
        Compute(Op::kMul, DataType::kInt64, {count, Evaluate(shape[axis], {})});
  }
  return count.text;
}

void BlockEmitter::DeclareLocal(DataId local) {
  out_.Line(StoredTypeName(graph().data(local)), " ", file_.name(local),
            ArraySuffix(local), " = {};");
}

std::vector<Step> BlockEmitter::Schedule(const Tasklet& tasklet) const {
  return DepthFirst(graph().exprs(), tasklet);
}

Operand BlockEmitter::ValueOf(SymbolId symbol) { return {file_.name(symbol)}; }

Operand BlockEmitter::Compute(Op op, DataType type,
                              absl::Span<const Operand> operands) {
  std::vector<std::string> texts;
  for (const Operand& operand : operands) texts.push_back(operand.text);
  std::string text = ScalarOperation(file_.target(), op, type, texts);
  if (type == DataType::kInt64 && !OperatorFor(op).empty() &&
      text.size() <= kMaxInlineText) {
    return {std::move(text)};
  }
  return {Let(TypeName(type), text)};
}

Operand BlockEmitter::Load(const Element& element) {
  if (by_value_.contains(element.data)) return {file_.name(element.data)};
  return {Let(TypeName(ComputeType(graph().data(element.data).type)),
              Reference(element))};
}

void BlockEmitter::Assign(const Element& element, const Operand& value,
                          Reduction reduction) {
  const std::string target = Reference(element);
  const DataType type = ComputeType(graph().data(element.data).type);
  out_.Line(target, " = ",
            reduction ? ScalarOperation(file_.target(), *reduction, type,
                                        {target, value.text})
                      : value.text,
            ";");
}

std::string BlockEmitter::IsOutside(const Operand& index,
                                    const Operand& extent) {
  return absl::StrCat("mf::outside(", index.text, ", ", extent.text, ")");
}

std::string BlockEmitter::Leave(int status) const {
  return absl::StrCat("return ", status, ";");
}

Operand BlockEmitter::Evaluate(ExprId root, const SourceLocation& location) {
  Values values;
  for (const ExprId id : graph().exprs().PostOrder({root})) {
    Define(id, values, location);
  }
  return values.at(root);
}

std::vector<Limits> BlockEmitter::EvaluateLimits(const Node& node) {
  std::vector<Limits> limits;
  for (const Range& range : RangesOf(node)) {
    limits.push_back({Evaluate(range.begin, node.location).text,
                      Evaluate(range.end, node.location).text});
  }
  return limits;
}

void BlockEmitter::Define(ExprId id, Values& values,
                          const SourceLocation& location) {
  const Expr& expr = graph().exprs()[id];
  Operand result;
  if (expr.op == Op::kConstant) {
    result = {Literal(expr.constant())};
  } else if (expr.op == Op::kSymbol) {
    result = ValueOf(expr.symbol());
  } else if (expr.op == Op::kLoad) {
    result = Load(Locate(MemletOf(expr), values, location));
  } else {
    std::vector<Operand> operands;
    for (const ExprId operand : expr.operands) {
      operands.push_back(values.at(operand));
    }
    result = Compute(expr.op, expr.type, operands);
  }
  values[id] = std::move(result);
}

BlockEmitter::Element BlockEmitter::Locate(const Memlet& memlet,
                                           const Values& values,
                                           const SourceLocation& location) {
  const Data& data = graph().data(memlet.data);
  const auto times = [&](const Operand& index, ExprId factor) {
    const Operand stride = Evaluate(factor, location);
    return stride.text == "1L"
               ? index
               : Compute(Op::kMul, DataType::kInt64, {index, stride});
  };
  const bool dense = data.strides.empty();
  Operand offset = {"0L"};
  for (size_t axis = 0; axis < data.shape.size(); ++axis) {
    Operand index = values.at(memlet.indices[axis]);
    if (!file_.is_embedded() && !IsProvablyBelow(graph(), memlet.indices[axis],
                                                 data.shape[axis], scope_)) {
      out_.Line("if (", IsOutside(index, Evaluate(data.shape[axis], location)),
                ") ", Leave(file_.FaultFor(memlet, location)));
    }
    if (!dense) index = times(index, data.strides[axis]);
    if (dense && axis > 0) offset = times(offset, data.shape[axis]);
    offset = axis == 0 ? index
                       : Compute(Op::kAdd, DataType::kInt64, {offset, index});
  }
  return {memlet.data, std::move(offset)};
}

std::string BlockEmitter::Let(absl::string_view type, absl::string_view value) {
  std::string name = out_.NewName() + PartSuffix(value);
  out_.Line("const ", type, " ", name, " = ", value, ";");
  return name;
}

bool BlockEmitter::IsVariable(DataId data) const {
  return graph().data(data).storage == Storage::kLocal &&
         graph().data(data).shape.empty();
}

std::string BlockEmitter::Reference(const Element& element) const {
  const std::string& name = file_.name(element.data);
  if (IsVariable(element.data)) return name;
  return absl::StrCat(name, "[", element.offset.text, "]");
}

std::string BlockEmitter::Address(const Element& element) const {
  const std::string& name = file_.name(element.data);
  if (IsVariable(element.data)) return "&" + name;
  if (element.offset.text == "0L") return name;
  return absl::StrCat(name, " + ", Enclosed(element.offset.text));
}

std::string BlockEmitter::ArraySuffix(DataId local) const {
  if (IsVariable(local)) return "";
  return absl::StrCat("[", StackElements(graph(), local), "]");
}

void BlockEmitter::OpenFor(const Range& range, const Limits& limits) {
  const std::string& iterator = file_.name(range.iterator);
  const std::string end = out_.NewName("end");
  out_.Open("for (i64 ", iterator, " = ", limits.begin, ", ", end, " = ",
            limits.end, "; ", iterator, " < ", end, "; ++", iterator, ")");
  EnterRange(range);
}

void BlockEmitter::CloseRange() {
  scope_.pop_back();
  out_.Close();
}

void BlockEmitter::EmitStopCheck() {
  if (file_.target() == Target::kCpu && !file_.is_embedded()) {
    out_.Line("if (*stop) ", Leave(kStopped));
  }
}

}  // namespace mechfuse
