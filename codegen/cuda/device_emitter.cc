#include "mechfuse/codegen/cuda/device_emitter.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/instruction_cost.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/common/speculation.h"
#include "mechfuse/graph/analysis/guard.h"

namespace mechfuse {
namespace {

// The most copies of a statement that unrolling may ask for.
constexpr uint64_t kMaxUnrolling = 64;
// The most containers whose elements may wait in registers throughout a loop.
constexpr size_t kMaxHeldInputs = 16;
// The most loads that are started together. Each takes two registers.
constexpr int kMaxEarlyLoads = 24;
// In instructions.
constexpr int64_t kMaxOverlappedBody = 48;

// The divisions whose results a failed guard discards. Those that the plain
// formulas have too are left out, as they may well meet an infinity.
absl::flat_hash_set<ExprId> QuickDivisions(const ExprPool& exprs,
                                           const Tasklet& quick,
                                           const Speculation& speculation) {
  absl::flat_hash_set<ExprId> divisions;
  for (const ExprId id : exprs.PostOrder(Roots(quick))) {
    if (exprs[id].op == Op::kDiv && exprs[id].type == DataType::kFloat64) {
      divisions.insert(id);
    }
  }
  std::vector<ExprId> others = Roots(*speculation.plain);
  others.insert(others.end(), speculation.kept.begin(), speculation.kept.end());
  for (const ExprId id : exprs.PostOrder(others)) divisions.erase(id);
  return divisions;
}

}  // namespace

// A division or a function has a branch, above which the compiler moves no
// load. In the order of the formulas, a thread would so wait for memory once
// for each of them.
std::vector<Step> DeviceEmitter::LoadsFirst(const Tasklet& tasklet) const {
  const ExprPool& exprs = graph().exprs();
  std::vector<Step> steps = Schedule(tasklet);
  absl::flat_hash_set<ExprId> early;
  int loads = 0;
  for (const Step& step : steps) {
    if (!step.expr) continue;
    const Expr& expr = exprs[*step.expr];
    const bool is_load = expr.op == Op::kLoad;
    if ((is_load || expr.type == DataType::kInt64) &&
        absl::c_all_of(expr.operands,
                       [&](ExprId x) { return early.contains(x); }) &&
        (!is_load || IsVariable(expr.data()) || ++loads <= kMaxEarlyLoads)) {
      early.insert(*step.expr);
    }
  }
  std::stable_partition(steps.begin(), steps.end(), [&](const Step& step) {
    return step.expr && early.contains(*step.expr);
  });
  return steps;
}

// Likewise, no load moves above a store. So the stores come last, after the
// old values of their sums have been loaded.
void DeviceEmitter::EmitTasklet(const Node& node, const Tasklet& tasklet) {
  const auto location_of = [&](const Store& store) {
    return store.location.known() ? store.location : node.location;
  };
  const std::optional<Speculation> speculation =
      next_node() != nullptr ? SpeculationOf(graph(), tasklet, *next_node())
                             : std::nullopt;
  const absl::flat_hash_set<ExprId> quick =
      speculation ? QuickDivisions(graph().exprs(), tasklet, *speculation)
                  : absl::flat_hash_set<ExprId>();
  const std::string is_sound = quick.empty() ? "" : out().NewName("is_sound");
  if (!quick.empty()) out().Line("bool ", is_sound, " = true;");
  Values values;
  for (const Step& step : LoadsFirst(tasklet)) {
    if (!step.expr) continue;
    if (!quick.contains(*step.expr)) {
      Define(*step.expr, values, location_of(*step.store));
      continue;
    }
    const ExprList& operands = graph().exprs()[*step.expr].operands;
    std::string quotient =
        Let("double",
            absl::StrCat("mf::quotient(", values.at(operands[0]).text, ", ",
                         values.at(operands[1]).text, ", ", is_sound, ")"));
    values[*step.expr] = {std::move(quotient)};
  }
  struct Pending {
    const Store& store;
    Element element;
    Operand value;
    Reduction reduction;
  };
  std::vector<Pending> stores;
  absl::flat_hash_set<DataId> stored;
  for (const Store& store : tasklet.stores) {
    Pending next{store, Locate(store.target, values, location_of(store)),
                 values.at(store.value)};
    if (!quick.empty() && &store == speculation->risk) {
      next.value =
          Compute(Op::kSelect, DataType::kFloat64,
                  {{is_sound}, next.value, {Literal(Value::Real(kRiskLimit))}});
    }
    const DataId data = store.target.data;
    const bool is_first = stored.insert(data).second;
    if (store.accumulates && is_first && IsOwn(data)) {
      next.value =
          Compute(store.reduction, ComputeType(graph().data(data).type),
                  {Load(next.element), next.value});
    } else if (store.accumulates) {
      next.reduction = store.reduction;
    }
    stores.push_back(std::move(next));
  }
  for (const auto& [store, element, value, reduction] : stores) {
    out().Comment(ToString(location_of(store)));
    Assign(element, value, reduction);
  }
}

// The mark moves a rare side out of the way of the usual one.
void DeviceEmitter::EmitBranch(const Node& node, const Operand& condition) {
  if (!IsRare(node)) return BlockEmitter::EmitBranch(node, condition);
  BlockEmitter::EmitBranch(
      node, {absl::StrCat("__builtin_expect(", condition.text, ", false)")});
}

void DeviceEmitter::EmitLoop(const Range& range, const Operand& begin,
                             const Operand& end, const Block& body) {
  const uint64_t outer = Unroll(range, body);
  const bool decides = reloaded_.empty();
  if (decides) reloaded_ = InputsToReload(range, body);
  BlockEmitter::EmitLoop(range, begin, end, body);
  if (decides) reloaded_.clear();
  copies_ = outer;
}

// Compilers move each load that they can out of a loop, and then spill. It is
// better that a loop with many reads them from the cache in each trip.
absl::flat_hash_set<DataId> DeviceEmitter::InputsToReload(
    const Range& range, const Block& body) const {
  absl::flat_hash_set<DataId> held;
  for (const Access& access : CollectAccesses(graph(), body)) {
    if (inputs_.contains(access.memlet.data) && !Follows(access, range)) {
      held.insert(access.memlet.data);
    }
  }
  if (held.size() <= kMaxHeldInputs) held.clear();
  return held;
}

Operand DeviceEmitter::Load(const Element& element) {
  if (!reloaded_.contains(element.data)) return BlockEmitter::Load(element);
  return {Let(TypeName(ComputeType(graph().data(element.data).type)),
              absl::StrCat("__ldca(", Address(element), ")"))};
}

bool DeviceEmitter::Follows(const Access& access, const Range& range) const {
  return absl::c_any_of(access.memlet.indices, [&](ExprId index) {
    return Mentions(graph(), index, {&range, 1});
  });
}

void DeviceEmitter::EmitLastRange(const Map& map, const Limits& limits) {
  const uint64_t outer = Unroll(map.ranges.back(), map.body);
  BlockEmitter::EmitLastRange(map, limits);
  copies_ = outer;
}

// The loads of several trips then wait for memory together.
void DeviceEmitter::OverlapTrips(const Block& body) {
  if (body.size() == 1 && body[0].As<Tasklet>() != nullptr &&
      Instructions(graph(), body[0]) <= kMaxOverlappedBody) {
    out().Line("#pragma unroll 8");
  }
}

// A local array stays in registers only if its indices become constants.
uint64_t DeviceEmitter::Unroll(const Range& range, const Block& body) {
  const std::optional<Value> begin = graph().exprs().AsConstant(range.begin);
  const std::optional<Value> end = graph().exprs().AsConstant(range.end);
  if (!begin || !end) OverlapTrips(body);
  if (!begin || !end || end->integer() <= begin->integer()) return copies_;
  const uint64_t trips = static_cast<uint64_t>(end->integer()) -
                         static_cast<uint64_t>(begin->integer());
  const auto indexes_a_local = [&](const Access& access) {
    return graph().data(access.memlet.data).storage == Storage::kLocal &&
           Follows(access, range);
  };
  if (trips > kMaxUnrolling / copies_ ||
      absl::c_none_of(CollectAccesses(graph(), body), indexes_a_local)) {
    return copies_;
  }
  out().Line("#pragma unroll");
  return std::exchange(copies_, copies_ * trips);
}

void DeviceEmitter::Assign(const Element& element, const Operand& value,
                           Reduction reduction) {
  const auto sum = sums_.find(element.data);
  if (!reduction || sum == sums_.end()) {
    return BlockEmitter::Assign(element, value, reduction);
  }
  out().Line(
      sum->second == SumMethod::kAtomic ? "mf::atomic(" : "mf::warp_atomic(",
      Address(element), ", ", value.text, ", ", Combiner(*reduction), ");");
}

std::string DeviceEmitter::Combiner(Op reduction) {
  return absl::StrCat("mf::by_", Name(reduction), "()");
}

std::string DeviceEmitter::Leave(int status) const {
  return absl::StrCat("return mf::fail(error, ", status, ");");
}

}  // namespace mechfuse
