#include "mechfuse/codegen/vector_emitter.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/effort.h"
#include "mechfuse/codegen/scalar_syntax.h"
#include "mechfuse/codegen/varying_locals.h"
#include "mechfuse/codegen/vector_syntax.h"

namespace mechfuse {
namespace {

// A body up to this size is written twice: for whole vectors, and masked for
// the last. A larger one is always masked, which costs it next to nothing and
// halves the time to compile it.
constexpr int64_t kMaxRepeatedInstructions = 150;

template <typename... Arguments>
std::string Call(absl::string_view function, const Arguments&... arguments) {
  return absl::StrCat(function, "(",
                      absl::StrJoin({absl::string_view(arguments)...}, ", "),
                      ")");
}

std::string AsVector(const Operand& operand) {
  if (operand.is_vector) return operand.text;
  if (operand.step.empty()) return Call("Broadcast", operand.text);
  return Call("mf::Ramp", operand.text, operand.step);
}

Operand Vector(std::string text) {
  return {.text = std::move(text), .is_vector = true};
}

bool IsContiguous(const Operand& offset) { return offset.step == "1L"; }

}  // namespace

bool CanVectorize(const Graph& graph, const Map& map, int lanes) {
  bool innermost = true;
  ForEachNode(map.body, [&](const Node& node) {
    innermost &= node.As<Map>() == nullptr;
  });
  // The library cannot store to a boolean of an outer map.
  const auto stores_outer_boolean = [&](const Access& access) {
    return graph.data(access.memlet.data).type == DataType::kBool &&
           access.writes() &&
           !absl::c_linear_search(map.locals, access.memlet.data);
  };
  int64_t local_elements = 0;
  for (const DataId local : map.locals) {
    local_elements += LocalElements(graph, local);
  }
  return innermost && local_elements * lanes * 8 <= kMaxLocalBytes &&
         absl::c_none_of(CollectAccesses(graph, map.body),
                         stores_outer_boolean);
}

void VectorEmitter::EmitLastRange(const Map& map, const Limits& limits) {
  varying_locals_ = VaryingLocals(graph(), map);
  for (const DataId local : map.locals) {
    if (!varying_locals_.contains(local)) uniform_locals_.insert(local);
  }
  const std::string& iterator = file().name(map.ranges.back().iterator);
  varying_iterators_[map.ranges.back().iterator] = {iterator, "1L"};
  int64_t size = 0;
  ForEachNode(map.body,
              [&](const Node& node) { size += Instructions(graph(), node); });

  const std::string count = Call("mf::LanesFor", iterator, limits.end);
  if (size > kMaxRepeatedInstructions) {
    out().Open("for (i64 ", iterator, " = ", limits.begin, "; ", iterator,
               " < ", limits.end, "; ", iterator, " += ", count, ")");
    return EmitVector(map, count);
  }
  out().Open();
  out().Line("i64 ", iterator, " = ", limits.begin, ";");
  out().Open("for (u64 left = ", Call("mf::trips", iterator, limits.end),
             " / kLanes; left > 0; --left, ", iterator, " += kLanes)");
  EmitVector(map, "");
  out().Open("if (", iterator, " < ", limits.end, ")");
  EmitVector(map, count);
  out().Close();
}

void VectorEmitter::EmitVector(const Map& map, absl::string_view count) {
  EnterRange(map.ranges.back());
  active_ = {count.empty() ? "" : Let("Mask", Call("FirstLanes", count))};
  EmitIteration(map);
}

void VectorEmitter::EmitLoop(const Range& range, const Operand& begin,
                             const Operand& end, const Block& body) {
  if (begin.is_uniform() && end.is_uniform()) {
    return BlockEmitter::EmitLoop(range, begin, end, body);
  }
  // Lanes that start together share their iterator.
  const std::string& name = file().name(range.iterator);
  Operand iterator = begin;
  iterator.text = name;
  if (!iterator.is_uniform()) varying_iterators_[range.iterator] = iterator;
  const std::string mask = out().NewName("on");
  out().Line("Mask ", mask, " = ", Mask(), ";");
  out().Open("for (", begin.is_vector ? "I64 " : "i64 ", name, " = ",
             begin.text, ";; ", name, " += 1)");
  EmitLoopTest(mask, Call("Lt", AsVector(iterator), AsVector(end)));
  EnterRange(range);
  const Active outer = std::exchange(active_, {mask, true});
  EmitLoopBody(body);
  active_ = outer;
  varying_iterators_.erase(range.iterator);
}

void VectorEmitter::EmitWhile(const Node& node, const While& loop) {
  const std::string mask = out().NewName("on");
  out().Line("Mask ", mask, " = ", Mask(), ";");
  out().Open("while (true)");
  EmitStopCheck();
  const Active outer = std::exchange(active_, {mask, true});
  const Operand condition = Evaluate(loop.condition, node.location);
  active_ = outer;
  EmitLoopTest(mask, AsVector(condition));
  if (condition.is_uniform()) {
    EmitBlock(loop.body);
  } else {
    EmitMasked(mask, loop.body);
  }
  out().Close();
}

void VectorEmitter::EmitLoopTest(const std::string& mask,
                                 absl::string_view condition) {
  out().Line(mask, " = ", Call("And", mask, condition), ";");
  out().Line("if (!Any(", mask, ")) break;");
}

void VectorEmitter::EmitBranch(const Operand& condition, const Branch& branch) {
  if (condition.is_uniform()) {
    return BlockEmitter::EmitBranch(condition, branch);
  }
  const auto emit_side = [&](absl::string_view taken, const Block& body) {
    if (body.empty()) return;
    const std::string mask = out().NewName("on");
    out().Open("if (const Mask ", mask, " = ", Masked(taken), "; Any(", mask,
               "))");
    EmitMasked(mask, body);
    out().Close();
  };
  emit_side(condition.text, branch.then_body);
  emit_side(Call("Not", condition.text), branch.else_body);
}

void VectorEmitter::EmitMasked(const std::string& mask, const Block& body) {
  const Active outer = std::exchange(active_, {mask, true});
  EmitBlock(body);
  active_ = outer;
}

void VectorEmitter::DeclareLocal(DataId local) {
  if (uniform_locals_.contains(local)) return BlockEmitter::DeclareLocal(local);
  out().Line(VectorTypeName(graph().data(local).type), " ", file().name(local),
             ArraySuffix(local), " = {};");
}

std::vector<Step> VectorEmitter::Schedule(const Tasklet& tasklet) const {
  return Interleaved(graph().exprs(), tasklet);
}

Operand VectorEmitter::ValueOf(SymbolId symbol) {
  const auto found = varying_iterators_.find(symbol);
  return found == varying_iterators_.end() ? BlockEmitter::ValueOf(symbol)
                                           : found->second;
}

Operand VectorEmitter::Compute(Op op, DataType type,
                               absl::Span<const Operand> operands) {
  if (absl::c_all_of(operands, [](const Operand& operand) {
        return operand.is_uniform();
      })) {
    return BlockEmitter::Compute(op, type, operands);
  }
  if (std::string step = StepOf(op, operands); !step.empty()) {
    return {BlockEmitter::Compute(op, type, operands).text, std::move(step)};
  }
  std::vector<std::string> vectors;
  for (const Operand& operand : operands) vectors.push_back(AsVector(operand));
  if (op == Op::kSelect && operands[0].is_uniform()) {
    vectors[0] = operands[0].text;
  }
  return Vector(Let(VectorTypeName(type), Call(VectorFunction(op, type),
                                               absl::StrJoin(vectors, ", "))));
}

std::string VectorEmitter::StepOf(Op op, absl::Span<const Operand> operands) {
  const Operand& a = operands.front();
  const Operand& b = operands.back();
  if (a.is_vector || b.is_vector) return "";
  const auto compute = [&](Op of_steps, absl::Span<const Operand> steps) {
    return BlockEmitter::Compute(of_steps, DataType::kInt64, steps).text;
  };
  switch (op) {
    case Op::kNeg:
      return compute(op, {{a.step}});
    case Op::kAdd:
    case Op::kSub:
      if (b.is_uniform()) return a.step;
      if (!a.is_uniform()) return compute(op, {{a.step}, {b.step}});
      return op == Op::kAdd ? b.step : compute(Op::kNeg, {{b.step}});
    case Op::kMul: {
      const Operand& linear = a.is_uniform() ? b : a;
      const Operand& factor = a.is_uniform() ? a : b;
      if (!factor.is_uniform()) return "";
      return IsContiguous(linear) ? factor.text
                                  : compute(op, {{linear.step}, factor});
    }
    default:
      return "";
  }
}

Operand VectorEmitter::Load(const Element& element) {
  const auto& [data, offset] = element;
  const bool per_lane = varying_locals_.contains(data);
  if (offset.is_uniform() && !per_lane) return BlockEmitter::Load(element);
  const std::string& array = file().name(data);
  std::string value;
  if (per_lane) {
    value = offset.is_uniform()
                ? Reference(element)
                : Call("mf::GatherLocal", array, AsVector(offset), Mask());
  } else if (offset.is_vector) {
    value = Call("Gather", array, offset.text, Mask());
  } else if (!IsContiguous(offset)) {
    value = Call("mf::LoadStrided", Address(element), offset.step, Mask());
  } else if (active_.mask.empty()) {
    value = Call("Load", Address(element));
  } else {
    value = Call("Load", Address(element), Mask());
  }
  return Vector(Let(VectorTypeName(graph().data(data).type), value));
}

void VectorEmitter::Assign(const Element& element, const Operand& value,
                           bool accumulates) {
  const auto& [data, offset] = element;
  if (uniform_locals_.contains(data)) {
    return BlockEmitter::Assign(element, value, accumulates);
  }
  if (varying_locals_.contains(data)) {
    return AssignLocal(element, value, accumulates);
  }
  std::string values = AsVector(value);
  std::string statement;
  if (offset.step.empty()) {
    // Lanes may collide, so they take turns.
    statement = Call(accumulates ? "ScatterAdd" : "Scatter",
                     Address({data, {"0L"}}), AsVector(offset), values, Mask());
  } else if (!IsContiguous(offset)) {
    statement = Call(accumulates ? "mf::AddStrided" : "mf::StoreStrided",
                     Address(element), offset.step, values, Mask());
  } else {
    if (accumulates) values = Call("Add", Load(element).text, values);
    statement =
        active_.mask.empty()
            ? Call("Store", Address(element), values)
            : Call(active_.divergent ? "Store" : "mf::StoreUnlessPastEnd",
                   Address(element), values, Mask());
  }
  out().Line(statement, ";");
}

void VectorEmitter::AssignLocal(const Element& element, const Operand& value,
                                bool accumulates) {
  std::string values = AsVector(value);
  if (accumulates) values = Call("Add", Load(element).text, values);
  if (graph().data(element.data).type == DataType::kInt32) {
    values = Call("mf::Low32", values);
  }
  if (!element.offset.is_uniform()) {
    return out().Line(Call("mf::ScatterLocal", file().name(element.data),
                           AsVector(element.offset), values, Mask()),
                      ";");
  }
  const std::string target = Reference(element);
  if (active_.divergent) values = Call("Select", Mask(), values, target);
  out().Line(target, " = ", values, ";");
}

std::string VectorEmitter::IsOutside(const Operand& index,
                                     const Operand& extent) {
  if (index.is_uniform()) return BlockEmitter::IsOutside(index, extent);
  return Call("mf::AnyOutside",
              IsContiguous(index) ? index.text : AsVector(index), extent.text,
              Mask());
}

std::string VectorEmitter::Mask() const {
  return active_.mask.empty() ? "AllLanes()" : active_.mask;
}

std::string VectorEmitter::Masked(absl::string_view condition) const {
  if (active_.mask.empty()) return std::string(condition);
  return Call("And", active_.mask, condition);
}

}  // namespace mechfuse
