// VectorEmitter's operations, loads and stores.
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cpu/interleaving.h"
#include "mechfuse/codegen/cpu/vector_emitter.h"
#include "mechfuse/codegen/cpu/vector_syntax.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

Operand Vector(std::string text, bool is_pair = false) {
  return {.text = std::move(text), .is_vector = true, .is_pair = is_pair};
}

bool IsContiguous(const Operand& offset) { return offset.step == "1L"; }

absl::string_view OrderOf(const Data& indices) {
  if (!indices.sorted) return "kAnyOrder";
  return indices.unique ? "kUniqueSorted" : "kSorted";
}

// The library's class that has the stages of `op`.
std::string StagesOf(Op op, absl::string_view domain, absl::string_view type) {
  if (op == Op::kLog) return absl::StrCat("LogStages<", type, ">");
  const std::string rest = absl::StrCat(domain, ", ", type, ">");
  if (op == Op::kExp2) return "Exp2Stages<" + rest;
  return absl::StrCat("ExpStages<k", VectorFunction(op, DataType::kFloat64),
                      ", ", rest);
}

}  // namespace

void VectorEmitter::Advance(ExprId id, const Values& values) {
  const Expr& expr = graph().exprs()[id];
  const Operand& argument = values.at(expr.operands[0]);
  if (argument.is_uniform()) return;
  const bool is_pair = IsPaired(expr.op, expr.type, {argument});
  const absl::string_view type = VectorTypeName(expr.type, is_pair);
  std::vector<std::string>& stages = stages_[id];
  if (stages.empty()) {
    stages.push_back(is_pair ? AsPair(argument) : AsVector(argument));
  }
  const std::string function =
      StagesOf(expr.op, DomainOf(id), type) + "::Stage";
  stages.push_back(Let(type, CallText(function, absl::StrJoin(stages, ", "))));
}

void VectorEmitter::Define(ExprId id, Values& values,
                           const SourceLocation& location) {
  const Expr& expr = graph().exprs()[id];
  if (!ComesInStages(expr.op) || values.at(expr.operands[0]).is_uniform()) {
    return BlockEmitter::Define(id, values, location);
  }
  const Operand argument = values.at(expr.operands[0]);
  if (compact_) {
    std::string function = Costly(VectorFunction(expr.op, expr.type));
    if (expr.op != Op::kLog) absl::StrAppend(&function, "<", DomainOf(id), ">");
    values[id] = Vector(
        Let(VectorTypeName(expr.type), CallText(function, argument.text)));
    return;
  }
  while (std::ssize(stages_[id]) <= kStages) Advance(id, values);
  values[id] = Vector(stages_.extract(id).mapped().back(),
                      IsPaired(expr.op, expr.type, {argument}));
}

absl::string_view VectorEmitter::DomainOf(ExprId id) const {
  return moderate_.contains({tasklet_, id}) ? "kModerate" : "kAnyArgument";
}

Operand VectorEmitter::ValueOf(SymbolId symbol) {
  const std::string& name = file().name(symbol);
  if (symbol == lane_iterator_) {
    if (out().parts() == 1) return {name, "1L"};
    return {absl::StrCat(name, " + ", kPartMark, " * kLanes"), "1L"};
  }
  const auto found = varying_iterators_.find(symbol);
  if (found == varying_iterators_.end()) return {name};
  Operand iterator = found->second;
  iterator.text = OfPart(name);
  return iterator;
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
  const bool is_pair = IsPaired(op, type, operands);
  // Operators take scalars as they are, and compile faster than functions.
  const bool is_operator = IsFloat(type) && !OperatorFor(op).empty();
  std::vector<std::string> texts;
  for (const Operand& operand : operands) {
    if (operand.is_uniform() &&
        (is_operator || (op == Op::kSelect && texts.empty()))) {
      texts.push_back(operand.text);
    } else {
      texts.push_back(is_pair ? AsPair(operand) : AsVector(operand));
    }
  }
  const std::string function = VectorFunction(op, type);
  const std::string value =
      is_operator
          ? ScalarOperation(Target::kCpu, op, type, texts)
          : CallText(op == Op::kPow || op == Op::kLog10 ? Costly(function)
                                                        : function,
                     absl::StrJoin(texts, ", "));
  return Vector(Let(VectorTypeName(type, is_pair), value), is_pair);
}

bool VectorEmitter::IsPaired(Op op, DataType type,
                             absl::Span<const Operand> operands) const {
  if (out().parts() % 2 != 0 || op == Op::kCast) return false;
  if (IsComparison(op)) return operands[0].is_pair || operands[1].is_pair;
  if (op == Op::kMinimum || op == Op::kMaximum) return false;
  return type == DataType::kFloat32 && (!IsFunction(op) || ComesInStages(op));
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

VectorEmitter::Element VectorEmitter::Locate(const Memlet& memlet,
                                             const Values& values,
                                             const SourceLocation& location) {
  Element element = BlockEmitter::Locate(memlet, values, location);
  if (IsContiguous(element.offset) && to_prefetch_.erase(memlet) > 0) {
    out().Line(CallText("mf::Prefetch", Address(element)), ";");
  }
  return element;
}

Operand VectorEmitter::Load(const Element& element) {
  const auto& [data, offset] = element;
  const bool per_lane = varying_locals_.contains(data);
  if (offset.is_uniform() && !per_lane) return BlockEmitter::Load(element);
  const std::string& array = file().name(data);
  std::string value;
  if (per_lane) {
    value = offset.is_uniform() ? LocalReference(element)
                                : CallText("mf::GatherLocal", OfPart(array),
                                           AsVector(offset), Mask());
  } else if (!offset.places.empty()) {
    value = CallText(Costly("Gather"), array, offset.places);
  } else if (offset.is_vector) {
    value = CallText(Costly("Gather"), array, offset.text, Mask());
  } else if (!IsContiguous(offset)) {
    value =
        CallText("mf::LoadStrided", Address(element), offset.step, MaskBits());
  } else if (active_.mask.empty()) {
    value = CallText("Load", Address(element));
  } else {
    value =
        CallText(active_.divergent && !compact_ ? "LoadSome" : Costly("Load"),
                 Address(element), Mask());
  }
  const Data& source = graph().data(data);
  if (source.type == DataType::kBool && !per_lane) {
    return Vector(Let("Mask", CallText("ToBool", value)));
  }
  Operand loaded = Vector(Let(VectorTypeName(source.type), value));
  if (!IsFloat(source.type) && !per_lane && IsContiguous(offset) &&
      !written_.contains(data)) {
    loaded.places =
        Let("auto", CallText(absl::StrCat("Locate<", OrderOf(source), ">"),
                             Address(element), MaskBits()));
  }
  return loaded;
}

void VectorEmitter::Assign(const Element& element, const Operand& value,
                           Reduction reduction) {
  const DataId data = element.data;
  if (uniform_locals_.contains(data)) {
    return BlockEmitter::Assign(element, value, reduction);
  }
  if (varying_locals_.contains(data)) {
    return AssignLocal(element, value, reduction);
  }
  if (absl::c_any_of(reduced_,
                     [&](const ReducedScalar& x) { return x.data == data; })) {
    return AssignPartial(data, value, *reduction);
  }
  std::string values = AsVector(value);
  if (graph().data(data).type == DataType::kBool) {
    values = CallText("ToI64", values);
  }
  std::string statement = Storing(element, std::move(values), reduction);
  // Each part adds, even if all add the same to the same element.
  if (PartSuffix(statement).empty() && out().parts() > 1) {
    absl::StrAppend(&statement, " /* part ", kPartMark, " */");
  }
  out().Line(statement, ";");
}

std::string VectorEmitter::Storing(const Element& element, std::string values,
                                   Reduction reduction) {
  const auto& [data, offset] = element;
  if (IsContiguous(offset)) {
    if (reduction) {
      values = CallText(VectorFunction(*reduction, graph().data(data).type),
                        Load(element).text, values);
    }
    return active_.mask.empty()
               ? CallText("Store", Address(element), values)
               : CallText(Costly("Store"), Address(element), values, Mask());
  }
  const std::string base = Address({data, {"0L"}});
  if (reduction && reduction != Op::kAdd) {
    return CallText("mf::ScatterWith", base, AsVector(offset), values, Mask(),
                    CombiningBy(*reduction));
  }
  if (!offset.step.empty()) {
    return CallText(reduction ? "mf::AddStrided" : "mf::StoreStrided",
                    Address(element), offset.step, values, MaskBits());
  }
  // Lanes may collide, so they take turns.
  const std::string scatter = Costly(reduction ? "ScatterAdd" : "Scatter");
  return offset.places.empty()
             ? CallText(scatter, base, AsVector(offset), values, Mask())
             : CallText(scatter, base, offset.places, values);
}

void VectorEmitter::AssignPartial(DataId scalar, const Operand& value,
                                  Op reduction) {
  const std::string partial = absl::StrCat(file().name(scalar), "partial",
                                           out().parts() > 1 ? kPartMark : "0");
  std::string next =
      CallText(VectorFunction(reduction, graph().data(scalar).type), partial,
               AsVector(value));
  if (!active_.mask.empty()) next = CallText("Select", Mask(), next, partial);
  out().Line(partial, " = ", next, ";");
}

std::string VectorEmitter::NameOfLocal(DataId varying) const {
  const auto found = in_frame_.find(varying);
  return found != in_frame_.end() ? pieces_->PlaceOf(found->second)
                                  : OfPart(file().name(varying));
}

std::string VectorEmitter::LocalReference(const Element& element) const {
  std::string name = NameOfLocal(element.data);
  if (IsVariable(element.data)) return name;
  return absl::StrCat(name, "[", element.offset.text, "]");
}

void VectorEmitter::AssignLocal(const Element& element, const Operand& value,
                                Reduction reduction) {
  std::string values = AsVector(value);
  if (reduction) {
    values =
        CallText(VectorFunction(*reduction, graph().data(element.data).type),
                 Load(element).text, values);
  }
  if (graph().data(element.data).type == DataType::kInt32) {
    values = CallText("mf::Low32", values);
  }
  if (!element.offset.is_uniform()) {
    return out().Line(
        CallText("mf::ScatterLocal", OfPart(file().name(element.data)),
                 AsVector(element.offset), values, Mask()),
        ";");
  }
  const std::string target = LocalReference(element);
  if (active_.divergent) values = CallText("Select", Mask(), values, target);
  out().Line(target, " = ", values, ";");
}

std::string VectorEmitter::IsOutside(const Operand& index,
                                     const Operand& extent) {
  if (index.is_uniform()) return BlockEmitter::IsOutside(index, extent);
  return CallText("mf::AnyOutside",
                  IsContiguous(index) ? index.text : AsVector(index),
                  extent.text, Mask());
}

std::string VectorEmitter::Costly(absl::string_view function) const {
  return absl::StrCat(compact_ ? "called::" : "", function);
}

}  // namespace mechfuse
