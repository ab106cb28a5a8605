#include "mechfuse/codegen/cpu/vector_emitter.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/instruction_cost.h"
#include "mechfuse/codegen/common/kernel_signature.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cpu/guard_counting.h"
#include "mechfuse/codegen/cpu/interleaving.h"
#include "mechfuse/codegen/cpu/varying_locals.h"
#include "mechfuse/codegen/cpu/vector_syntax.h"
#include "mechfuse/graph/analysis/guard.h"

namespace mechfuse {

void VectorEmitter::EmitLastRange(const Map& map, const Limits& limits) {
  moderate_ = ModerateExponentials(graph(), map.body);
  written_ = WrittenData(map.body);
  varying_locals_ = VaryingLocals(graph(), map);
  for (const DataId local : map.locals) {
    if (!varying_locals_.contains(local)) uniform_locals_.insert(local);
  }
  lane_iterator_ = map.ranges.back().iterator;
  const std::string& iterator = file().name(lane_iterator_);

  out().Open();
  out().Line("i64 ", iterator, " = ", limits.begin, ";");
  DeclarePartials(map);
  if (plan_.in_pieces) BeginPieces(map);
  if (plan_.leaving_guard != nullptr) {
    out().Open("while (", iterator, " < ", limits.end, ")");
  }
  if (plan_.parts > 0) {
    const std::string width = absl::StrCat("(", plan_.parts, " * kLanes)");
    out().Open("for (u64 left = ", CallText("mf::trips", iterator, limits.end),
               " / ", width, "; left > 0; --left, ", iterator, " += ", width,
               ")");
    EmitVectors(map, plan_.parts, "");
  }
  if (plan_.has_tail) {
    const std::string count = CallText("mf::LanesFor", iterator, limits.end);
    if (plan_.parts == 1 && plan_.leaving_guard == nullptr) {
      out().Open("if (", iterator, " < ", limits.end, ")");
    } else if (plan_.leaving_guard != nullptr) {
      out().Open("for (int left = ", plan_.parts, "; left > 0 && ", iterator,
                 " < ", limits.end, "; --left, ", iterator, " += ", count, ")");
    } else {
      out().Open("for (; ", iterator, " < ", limits.end, "; ", iterator,
                 " += ", count, ")");
    }
    EmitVectors(map, 1, count);
  }
  out().set_parts(1);
  if (plan_.leaving_guard != nullptr) out().Close();
  if (pieces_) EndPieces();
  CombinePartials();
  out().Close();
}

void VectorEmitter::DeclarePartials(const Map& map) {
  reduced_ = ReducedScalars(graph(), map);
  for (const auto& [id, reduction] : reduced_) {
    const DataType type = ComputeType(graph().data(id).type);
    for (int part = 0; part < std::max(plan_.parts, 1); ++part) {
      out().Line(VectorTypeName(type), " ", file().name(id), "partial", part,
                 " = Broadcast(", Literal(IdentityOf(reduction, type)), ");");
    }
  }
}

void VectorEmitter::CombinePartials() {
  for (const auto& [id, reduction] : reduced_) {
    const DataType type = ComputeType(graph().data(id).type);
    const std::string function = VectorFunction(reduction, type);
    std::string all = file().name(id) + "partial0";
    for (int part = 1; part < plan_.parts; ++part) {
      all = CallText(function, all,
                     absl::StrCat(file().name(id), "partial", part));
    }
    const std::string total = Let(
        TypeName(type), CallText("mf::Across", all, CombiningBy(reduction)));
    BlockEmitter::Assign({id, {"0L"}}, {total}, reduction);
  }
}

void VectorEmitter::EmitVectors(const Map& map, int parts,
                                absl::string_view count) {
  out().set_parts(parts);
  EnterRange(map.ranges.back());
  to_prefetch_.clear();
  if (count.empty() && !file().is_embedded()) {
    to_prefetch_.insert(plan_.prefetched.begin(), plan_.prefetched.end());
  }
  active_ = {count.empty() ? "" : Let("Mask", CallText("FirstLanes", count))};
  if (pieces_) {
    out().Line("__builtin_memset(frame, 0, ", pieces_->variables(),
               " * sizeof(F64));");
  }
  EmitIteration(map);
}

void VectorEmitter::EmitTasklet(const Node& node, const Tasklet& tasklet) {
  tasklet_ = &tasklet;
  if (!pieces_ || !EmitInPieces(node, tasklet)) {
    BlockEmitter::EmitTasklet(node, tasklet);
  }
  tasklet_ = nullptr;
}

void VectorEmitter::EmitLoop(const Range& range, const Operand& begin,
                             const Operand& end, const Block& body) {
  if (begin.is_uniform() && end.is_uniform()) {
    if (active_.mask.empty() && !file().is_embedded() &&
        IsWorthUnrolling(graph(), range, body)) {
      out().Line("#pragma GCC unroll 32");
    }
    return BlockEmitter::EmitLoop(range, begin, end, body);
  }
  // Lanes that start together share their iterator.
  if (!begin.is_uniform()) {
    varying_iterators_[range.iterator] = {.step = begin.step,
                                          .is_vector = begin.is_vector};
  }
  const Operand iterator = ValueOf(range.iterator);
  const auto for_each_part = [&](absl::string_view text) {
    return absl::StrJoin(ForEachPart(text, out().parts()), ", ");
  };
  const std::string mask = OfPart(out().NewName("on") + "_");
  out().Line("Mask ", mask, " = ", Mask(), ";");
  out().Open("for (", begin.is_vector ? "I64 " : "i64 ",
             for_each_part(iterator.text + " = " + begin.text), ";; ",
             for_each_part(iterator.text + " += 1"), ")");
  EmitLoopTest(mask, CallText("Lt", AsVector(iterator), AsVector(end)));
  EnterRange(range);
  const Active outer = std::exchange(active_, {mask, true});
  EmitLoopBody(body);
  active_ = outer;
  varying_iterators_.erase(range.iterator);
}

void VectorEmitter::EmitWhile(const Node& node, const While& loop) {
  const std::string mask = OfPart(out().NewName("on") + "_");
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
  out().Line(mask, " = ", CallText("And", mask, condition), ";");
  out().Line("if (!", InAnyPart(mask), ") break;");
}

void VectorEmitter::EmitBranch(const Node& node, const Operand& condition) {
  const Branch& branch = *node.As<Branch>();
  if (condition.is_uniform()) return BlockEmitter::EmitBranch(node, condition);
  if (&node == plan_.leaving_guard && active_.mask.empty()) {
    return out().Line("if (!MECHFUSE_LIKELY(!", InAnyPart(AsVector(condition)),
                      ")) break;");
  }
  if (const auto usual = UsualOutcome(graph(), branch); usual && !compact_) {
    EmitGuard(node, AsVector(condition), *usual);
  } else {
    EmitBothSides(AsVector(condition), node);
  }
}

void VectorEmitter::EmitBothSides(absl::string_view condition,
                                  const Node& node) {
  const Branch& branch = *node.As<Branch>();
  const auto emit_side = [&](absl::string_view taken, const Block& body) {
    if (body.empty()) return;
    const std::string mask = Let("Mask", Masked(taken));
    out().Open("if (", InAnyPart(mask), ")");
    CountFailures(node, mask);
    EmitMasked(mask, body);
    out().Close();
  };
  emit_side(condition, branch.then_body);
  emit_side(CallText("Not", condition), branch.else_body);
}

void VectorEmitter::EmitCounting(const Node& node) {
  CountFailures(node, Mask());
}

void VectorEmitter::CountFailures(const Node& node, const std::string& mask) {
  const std::string counting = CountingOf(
      file(), node, "F64", CallText("Bits", mask), [&](DataId local) {
        return varying_locals_.contains(local)
                   ? NameOfLocal(local)
                   : CallText("Broadcast", file().name(local));
      });
  if (!counting.empty()) out().Line(counting);
}

void VectorEmitter::EmitMasked(const std::string& mask, const Block& body) {
  const Active outer = std::exchange(active_, {mask, true});
  EmitBlock(body);
  active_ = outer;
}

void VectorEmitter::EmitGuard(const Node& node, const std::string& condition,
                              bool usual) {
  const Branch& guard = *node.As<Branch>();
  const std::string strays =
      Masked(usual ? CallText("Not", condition) : condition);
  out().Open("if (MECHFUSE_LIKELY(!", InAnyPart(strays), "))");
  const Block& usual_side = usual ? guard.then_body : guard.else_body;
  EmitBlock(usual_side);
  out().Else();
  // Extreme inputs may need subnormals. No ordinary lane must notice.
  if (usual_side.empty()) out().Line("const mf::GradualUnderflow underflow;");

  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  std::vector<std::string> copies_back;
  const absl::flat_hash_set<DataId> written = WrittenData({&node, 1});
  const Uses uses = UsesOf(file(), {&node, 1}, scope());
  for (const auto& [name, id] : uses.data) {
    std::string argument = varying_locals_.contains(id) ? OfPart(name) : name;
    const bool is_result = IsVariable(id) && written.contains(id);
    if (is_result) {
      // A variable whose own address is taken would never be in a register.
      const std::string copy = out().NewName() + PartSuffix(argument);
      out().Line("auto ", copy, " = ", argument, ";");
      copies_back.push_back(absl::StrCat(argument, " = ", copy, ";"));
      argument = copy;
    }
    parameters.push_back((is_result ? "auto& " : "auto ") + name);
    arguments.push_back(std::move(argument));
  }
  for (const auto& [name, id] : uses.symbols) {
    parameters.push_back("auto " + name);
    arguments.push_back(ValueOf(id).text);
  }
  if (!file().is_embedded()) {
    parameters.emplace_back("const volatile bool* stop");
    arguments.emplace_back("stop");
  }
  if (HoldsGuard(graph(), {&node, 1})) {
    parameters.push_back(absl::StrCat(kListenerType, " ", kListenerName));
    arguments.emplace_back(kListenerName);
  }
  parameters.insert(parameters.end(), {"Mask active", "Mask condition"});
  arguments.insert(arguments.end(), {Mask(), condition});
  if (!fallbacks_.contains(&guard)) {
    fallbacks_[&guard] = DefineFallback(node, parameters);
  }
  out().Line("if (const int status = ", fallbacks_[&guard], "(",
             absl::StrJoin(arguments, ", "), ")) return status;");
  for (const std::string& statement : copies_back) out().Line(statement);
  out().Close();
}

std::string VectorEmitter::DefineFallback(
    const Node& guard, absl::Span<const std::string> parameters) {
  std::string name = file().NewFunctionName("fallback");
  CodeWriter caller = std::exchange(out(), CodeWriter());
  const Active outer = std::exchange(active_, {"active", true});
  std::vector<ReducedScalar> reduced = std::exchange(reduced_, {});
  compact_ = true;
  out().OpenFunction("[[gnu::noinline, gnu::cold]] static int " + name,
                     parameters);
  EmitBothSides("condition", guard);
  out().Line("return 0;");
  out().Close();
  file().AddFunction(std::exchange(out(), std::move(caller)));
  compact_ = false;
  reduced_ = std::move(reduced);
  active_ = outer;
  return name;
}

void VectorEmitter::DeclareLocal(DataId local) {
  if (uniform_locals_.contains(local)) return BlockEmitter::DeclareLocal(local);
  if (in_frame_.contains(local)) return;
  out().Line(VectorTypeName(graph().data(local).type), " ",
             OfPart(file().name(local)), ArraySuffix(local), " = {};");
}

void VectorEmitter::DeclareInWorkspace(DataId local, bool needs_zeros) {
  if (uniform_locals_.contains(local)) {
    return BlockEmitter::DeclareInWorkspace(local, needs_zeros);
  }
  const std::string name = OfPart(file().name(local));
  out().Line("auto* const ", name, " = ", file().name(local), "room.Take<",
             VectorTypeName(graph().data(local).type), ">(",
             ElementCount(local), ", ", needs_zeros ? "true" : "false",
             out().parts() > 1
                 ? absl::StrCat(", ", kPartMark, ", ", out().parts())
                 : "",
             ");");
  out().Line("if (!", name, ") ", Leave(kNoWorkspace));
}

std::vector<Step> VectorEmitter::Schedule(const Tasklet& tasklet) const {
  return compact_ ? DepthFirst(graph().exprs(), tasklet)
                  : Interleaved(graph().exprs(), tasklet, out().parts());
}

std::string VectorEmitter::Mask() const {
  return active_.mask.empty() ? "AllLanes()" : active_.mask;
}

std::string VectorEmitter::MaskBits() const {
  return active_.mask.empty() ? "kAllBits" : CallText("Bits", active_.mask);
}

std::string VectorEmitter::Masked(absl::string_view condition) const {
  if (active_.mask.empty()) return std::string(condition);
  return CallText("And", active_.mask, condition);
}

// The graph's names end in an underscore, so these cannot meet them.
std::string VectorEmitter::OfPart(absl::string_view name) const {
  return absl::StrCat(name, out().parts() > 1 ? kPartMark : "");
}

std::string VectorEmitter::InAnyPart(absl::string_view mask) const {
  std::string all;
  for (const std::string& part : ForEachPart(mask, out().parts())) {
    all = all.empty() ? part : CallText("Or", all, part);
  }
  return CallText("Any", all);
}

}  // namespace mechfuse
