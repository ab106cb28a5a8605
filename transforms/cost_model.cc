#include "mechfuse/transforms/cost_model.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

// Each relative to moving one byte, for one point of a large map.
struct Machine {
  double operation;
  double registers;
  double spill;  // Per live value beyond the registers.
  double launch;
};

// A CPU spills to its first-level cache, which beats a trip through an array.
constexpr Machine kCpu = {1, 16, 4, 0.25};

// A GPU thread has up to 255 registers of 32 bits. The other two figures are
// fitted to what ptxas reports for fused mechanisms.
constexpr double kMaxGpuRegisters = 255;
constexpr double kGpuBaseRegisters = 30;
constexpr double kGpuRegistersPerValue = 2.5;
constexpr Machine kGpu = {
    0.25, (kMaxGpuRegisters - kGpuBaseRegisters) / kGpuRegistersPerValue, 8, 4};

// With fewer warps than this, a multiprocessor waits for part of the time.
constexpr double kWarpsToHideLatency = 16;

const Machine& MachineFor(Target target) {
  return target == Target::kCpu ? kCpu : kGpu;
}

bool IsInMemory(const Data& data) {
  return data.storage != Storage::kLocal && !data.shape.empty();
}

// The most floats that wait for a use when `order` is evaluated as listed.
double PeakLiveValues(const ExprPool& exprs, const std::vector<ExprId>& order) {
  absl::flat_hash_map<ExprId, int> uses_left;
  for (const ExprId id : order) {
    for (const ExprId operand : exprs[id].operands) ++uses_left[operand];
  }
  const auto needs_register = [&](ExprId id) {
    return IsFloat(exprs[id].type) && exprs[id].op != Op::kConstant;
  };
  int live = 0;
  int peak = 0;
  for (const ExprId id : order) {
    for (const ExprId operand : exprs[id].operands) {
      if (--uses_left[operand] == 0 && needs_register(operand)) --live;
    }
    if (needs_register(id) && uses_left.contains(id)) ++live;
    peak = std::max(peak, live);
  }
  return peak;
}

}  // namespace

double WeightOf(Op op) { return TraitsOf(op).cost.weight; }

Cost CostOf(const Graph& graph, absl::Span<const Node> nodes) {
  Cost cost;
  const Footprint footprint(graph, nodes);
  for (const Footprint::Entry& entry : footprint.entries()) {
    const Data& data = graph.data(entry.data);
    if (!IsInMemory(data)) continue;
    for (const Access& access : entry.accesses) {
      const int trips = access.kind == AccessKind::kAccumulate ? 2 : 1;
      cost.bytes += static_cast<double>(trips * SizeOf(data.type));
    }
  }
  ForEachOrdinaryNode(nodes, [&](const Node& node) {
    const std::vector<ExprId> order = graph.exprs().PostOrder(Roots(node));
    for (const ExprId id : order) {
      cost.operations += WeightOf(graph.exprs()[id].op);
    }
    cost.live_values =
        std::max(cost.live_values, PeakLiveValues(graph.exprs(), order));
  });
  for (const Node& node : nodes) cost.launches += node.As<Map>() ? 1 : 0;
  return cost;
}

Cost operator+(const Cost& a, const Cost& b) {
  return {a.bytes + b.bytes, a.operations + b.operations,
          std::max(a.live_values, b.live_values), a.launches + b.launches};
}

double OperationsOf(const Graph& graph, absl::Span<const ExprId> roots) {
  double operations = 0;
  for (const ExprId id : graph.exprs().PostOrder(roots)) {
    operations += WeightOf(graph.exprs()[id].op);
  }
  return operations;
}

double RegisterBudget(Target target) { return MachineFor(target).registers; }

// Each quarter of a multiprocessor has 512 registers for each lane, gives them
// out in eights, and holds at most 16 warps.
Occupancy OccupancyOf(const Cost& cost) {
  const int registers = static_cast<int>(
      std::min(kGpuBaseRegisters + kGpuRegistersPerValue * cost.live_values,
               kMaxGpuRegisters));
  return {registers, 4 * std::min(512 / ((registers + 7) / 8 * 8), 16)};
}

bool IsWorthAKernel(double operations) {
  return kGpu.operation * operations > kGpu.launch;
}

double Time(const Cost& cost, Target target) {
  const Machine& machine = MachineFor(target);
  double slowdown = 1;
  if (target == Target::kCuda) {
    const double lack = kWarpsToHideLatency / OccupancyOf(cost).warps;
    slowdown = std::max(1.0, (1 + lack) / 2);
  }
  return slowdown * (cost.bytes + machine.operation * cost.operations) +
         machine.spill * std::max(cost.live_values - machine.registers, 0.0) +
         machine.launch * cost.launches;
}

Counts Count(const Graph& graph) {
  Counts counts;
  for (const DataId id : graph.DataIds(Storage::kTransient)) {
    counts.transient_arrays += graph.data(id).shape.empty() ? 0 : 1;
  }
  ForEachOrdinaryNode(graph.body(), [&](const Node& node) {
    if (const auto* state = node.As<State>()) {
      ++counts.states;
      for (const Node& inner : state->body) {
        if (inner.As<Map>() || graph.target() == Target::kCuda) {
          ++counts.launches;
        }
      }
    } else if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        const Data& data = graph.data(store.target.data);
        if (IsInMemory(data)) ++counts.stores;
        if (IsInMemory(data) && store.accumulates) ++counts.loads;
        if (IsFloat(data.type) && store.accumulates) ++counts.operations;
      }
    }
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      const Expr& expr = graph.exprs()[id];
      if (expr.op == Op::kLoad && IsInMemory(graph.data(expr.data()))) {
        ++counts.loads;
      }
      if (!IsLeaf(expr.op) && IsFloat(expr.type)) ++counts.operations;
      if (expr.op == Op::kDiv) ++counts.divisions;
      if (IsCostlyFunction(expr.op)) ++counts.functions;
    }
  });
  return counts;
}

}  // namespace mechfuse
