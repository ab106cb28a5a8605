#include "mechfuse/codegen/cpu/vector_plan.h"

#include <algorithm>
#include <numeric>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "mechfuse/codegen/common/instruction_cost.h"
#include "mechfuse/codegen/common/reduced_scalars.h"
#include "mechfuse/codegen/common/source_file.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

// All in instructions.
constexpr int64_t kMinGuarded = 8;
// A loop without masks is about a tenth faster, but is compiled on top.
constexpr int64_t kMaxRepeated = 1500;
// The processor overlaps trips by itself, unless they wait for longer.
constexpr int64_t kMinLatency = 120;
constexpr int kMaxDefaultParts = 4;
constexpr int64_t kMaxGuardedPerLane = 36;
constexpr int64_t kMaxShortSum = 40;
constexpr int64_t kMaxColumnSum = 16;
constexpr int64_t kMaxRegisterTile = 128;
// The compiler's time grows faster than the body does.
constexpr int64_t kMaxWrittenOut = 8000;
constexpr size_t kMaxContainers = 500;

// A longer body leaves the processor time to fetch ahead by itself.
constexpr int64_t kMaxPrefetching = 200;

// Of the code that is expected to run.
struct Profile {
  int64_t instructions = 0;
  int64_t in_float32 = 0;
  int64_t latency = 0;  // Of the longest chain of operations.
  bool has_loop = false;
  absl::flat_hash_map<DataId, int64_t> stored_at;
};

void MeasureOwnWork(const Graph& graph, const Node& node, Profile& profile) {
  profile.instructions += Instructions(graph, node);
  absl::flat_hash_map<ExprId, int64_t> ready_at;
  for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
    const Expr& expr = graph.exprs()[id];
    if (expr.type == DataType::kFloat32 && !IsLeaf(expr.op) &&
        expr.op != Op::kCast) {
      profile.in_float32 += TraitsOf(expr.op).cost.instructions;
    }
    int64_t time = expr.op == Op::kLoad ? profile.stored_at[expr.data()] : 0;
    for (const ExprId operand : expr.operands) {
      time = std::max(time, ready_at[operand]);
    }
    if (!IsLeaf(expr.op)) time += TraitsOf(expr.op).cost.latency;
    ready_at[id] = time;
    profile.latency = std::max(profile.latency, time);
  }
  if (const auto* tasklet = node.As<Tasklet>()) {
    for (const Store& store : tasklet->stores) {
      profile.stored_at[store.target.data] = ready_at[store.value];
    }
  }
}

void Measure(const Graph& graph, const Block& block, Profile& profile) {
  for (const Node& node : block) {
    MeasureOwnWork(graph, node, profile);
    profile.has_loop |= node.As<Loop>() != nullptr;
    const auto* branch = node.As<Branch>();
    if (const auto usual =
            branch != nullptr ? UsualOutcome(graph, *branch) : std::nullopt) {
      Measure(graph, *usual ? branch->then_body : branch->else_body, profile);
      continue;
    }
    for (const Block* body : Bodies(node)) Measure(graph, *body, profile);
  }
}

int64_t Instructions(const Graph& graph, const Block& block) {
  int64_t count = 0;
  ForEachNode(block,
              [&](const Node& node) { count += Instructions(graph, node); });
  return count;
}

size_t CountContainers(const Graph& graph, const Map& map) {
  absl::flat_hash_set<DataId> containers;
  for (const Access& access : CollectAccesses(graph, map.body)) {
    containers.insert(access.memlet.data);
  }
  return containers.size();
}

// On the stack, where the frame of pieces is not.
int64_t BytesPerLane(const Graph& graph, const Map& map) {
  const bool has_frame = map.locals.size() > kMaxContainers &&
                         CountContainers(graph, map) > kMaxContainers;
  int64_t elements = 0;
  for (const DataId local : map.locals) {
    const Data& data = graph.data(local);
    if (!has_frame || !data.shape.empty() || data.type != DataType::kFloat64) {
      elements += StackElements(graph, local);
    }
  }
  return 8 * elements;
}

// Enough vectors to fill the time for which one waits on its own results.
int DefaultParts(const Profile& profile) {
  // Two vectors of float32 share a register, and so an instruction.
  const int64_t size = profile.instructions - profile.in_float32 / 2;
  int parts = 1;
  if (profile.latency >= kMinLatency || profile.has_loop) {
    while (parts < kMaxDefaultParts && parts * size < profile.latency) {
      parts *= 2;
    }
  }
  if (parts == 1 && size > kMaxRepeated) {
    parts = 0;
  } else if (parts == 1 && profile.has_loop && size < 2 * profile.latency) {
    // The trips of an inner loop wait for each other, and cannot overlap.
    parts = 2;
  }
  return 4 * profile.in_float32 >= size ? std::max(parts, 2) : parts;
}

// The accesses to dense matrices in loops of `map` that are not short: those
// whose loop walks along a row for each lane, and those that go down columns.
struct Walks {
  int along_rows = 0;
  int down_columns = 0;
};

Walks CountWalks(const Graph& graph, const Map& map) {
  Walks walks;
  for (const Access& access : CollectAccesses(graph, map.body)) {
    const ExprList& indices = access.memlet.indices;
    if (access.scope.empty() || indices.size() < 2 ||
        !graph.data(access.memlet.data).strides.empty() ||
        graph.exprs().AsConstant(access.scope.back().end)) {
      continue;
    }
    const auto moves = [&](const Range& in_row, const Range& across_rows) {
      return Mentions(graph, indices.back(), {in_row}) &&
             Mentions(graph, indices[indices.size() - 2], {across_rows});
    };
    walks.along_rows += moves(access.scope.back(), map.ranges.back());
    walks.down_columns += moves(map.ranges.back(), access.scope.back());
  }
  return walks;
}

// The vectors of a last range that has a literal length and leaves no
// remainder, or else 0. Threads may cut a map's only range anywhere.
int64_t WholeVectors(const Graph& graph, const Map& map, int lanes) {
  const std::optional<Value> begin =
      graph.exprs().AsConstant(map.ranges.back().begin);
  const std::optional<Value> end =
      graph.exprs().AsConstant(map.ranges.back().end);
  if (map.ranges.size() < 2 || begin != Value::Int(0) || !end ||
      end->integer() % lanes != 0) {
    return 0;
  }
  return std::max<int64_t>(end->integer() / lanes, 0);
}

// The accesses that go through a large array in the order of its memory: of
// each array the one that is furthest ahead. Arrays of lower rank are reused,
// and so are in the cache.
std::vector<Memlet> LeadingAccesses(const Graph& graph, const Map& map) {
  const ExprPool& exprs = graph.exprs();
  const auto offsets = [&](const Memlet& memlet) {
    std::vector<int64_t> constants;
    for (const ExprId index : memlet.indices) {
      constants.push_back(Affine::Of(exprs, index).constant);
    }
    return constants;
  };
  std::vector<Memlet> leaders;
  size_t rank = 0;
  for (const Access& access : CollectAccesses(graph, map.body)) {
    const Memlet& memlet = access.memlet;
    rank = std::max(rank, memlet.indices.size());
    if (!access.scope.empty() ||
        graph.data(memlet.data).storage == Storage::kLocal ||
        absl::c_any_of(memlet.indices,
                       [&](ExprId index) { return HasLoad(graph, index); })) {
      continue;
    }
    const auto known = absl::c_find_if(
        leaders, [&](const Memlet& x) { return x.data == memlet.data; });
    if (known == leaders.end()) {
      leaders.push_back(memlet);
    } else if (offsets(*known) < offsets(memlet)) {
      *known = memlet;
    }
  }
  std::erase_if(leaders,
                [&](const Memlet& x) { return x.indices.size() < rank; });
  return leaders;
}

const Node* GuardBeforeAnyEffect(const Graph& graph, const Map& map) {
  const auto is_to_local = [&](const Store& store) {
    return absl::c_linear_search(map.locals, store.target.data);
  };
  for (const Node& node : map.body) {
    if (RiskOfGuard(graph, node)) {
      return UsualOutcome(graph, *node.As<Branch>()) ? &node : nullptr;
    }
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr || !absl::c_all_of(tasklet->stores, is_to_local)) {
      break;
    }
  }
  return nullptr;
}

}  // namespace

bool CanVectorize(const Graph& graph, const Map& map, int lanes) {
  const RangeSchedule schedule = map.ranges.back().schedule;
  if (schedule != RangeSchedule::kLanes &&
      schedule != RangeSchedule::kByPosition) {
    return false;
  }
  // The library cannot store to a boolean of an outer map.
  const auto stores_outer_boolean = [&](const Access& access) {
    const Data& data = graph.data(access.memlet.data);
    return data.type == DataType::kBool && data.storage == Storage::kLocal &&
           data.shape.empty() && access.writes() &&
           !absl::c_linear_search(map.locals, access.memlet.data);
  };
  return !HoldsMap(map.body) &&
         BytesPerLane(graph, map) * lanes <= kMaxLocalBytes &&
         absl::c_none_of(CollectAccesses(graph, map.body),
                         stores_outer_boolean);
}

VectorPlan PlanVectors(const Graph& graph, const Map& map, int lanes,
                       const CpuOptions& options) {
  Profile profile;
  Measure(graph, map.body, profile);
  const int64_t vectors = WholeVectors(graph, map, lanes);
  // With no masked loop, the body is compiled only once.
  const int64_t most = vectors > 0 ? 2 * kMaxWrittenOut : kMaxWrittenOut;
  if ((options.interleave == 0 && profile.instructions > most) ||
      CountContainers(graph, map) > kMaxContainers) {
    return {.compact = true, .in_pieces = true};
  }
  if (options.runs_seldom) return {.compact = true};
  int parts = DefaultParts(profile);
  // All results wait for a guard, and those of more vectors would only spill.
  const Node* const guard = GuardBeforeAnyEffect(graph, map);
  if (guard != nullptr && !profile.has_loop && profile.in_float32 == 0 &&
      profile.instructions > kMaxGuardedPerLane * lanes) {
    parts = std::min(parts, 1);
  }
  // Each trip of a short sum waits for the one before.
  if (profile.instructions <= kMaxShortSum &&
      !ReducedScalars(graph, map).empty()) {
    parts = kMaxDefaultParts;
  }
  const Walks walks = CountWalks(graph, map);
  // Each lane is a stream of its own, and the cache can follow only so many.
  if (walks.along_rows > kMaxDefaultParts) parts = std::min(parts, 1);
  // The longer the stretch of each row, the better the memory serves it.
  if (walks.down_columns > 0 && profile.instructions <= kMaxColumnSum &&
      map.ranges.size() == 1) {
    parts = kMaxInterleave;
  }
  // A register tile wants as many sums under way as there are registers for.
  if (profile.has_loop && profile.instructions <= kMaxRegisterTile &&
      map.ranges.back().schedule == RangeSchedule::kLanes) {
    parts = std::max(lanes / 2, 1);
  }
  // A row of two vectors, such as a tile of cells with AVX2, needs no loop.
  if (vectors == 2) parts = 2;
  if (options.interleave > 0) parts = options.interleave;
  const bool fits = BytesPerLane(graph, map) * lanes * parts <= kMaxLocalBytes;
  VectorPlan plan{.parts = fits ? parts : 1};
  if (vectors > 0) {
    plan.parts =
        static_cast<int>(std::gcd<int64_t>(vectors, std::max(plan.parts, 1)));
    plan.has_tail = false;
  }
  if (plan.parts > 0 && plan.has_tail && ReducedScalars(graph, map).empty()) {
    plan.leaving_guard = guard;
  }
  if (profile.instructions <= kMaxPrefetching) {
    plan.prefetched = LeadingAccesses(graph, map);
  }
  return plan;
}

std::optional<bool> UsualOutcome(const Graph& graph, const Branch& branch) {
  const bool usual = branch.likelihood == Likelihood::kLikely;
  if (branch.likelihood == Likelihood::kUnknown ||
      Instructions(graph, usual ? branch.else_body : branch.then_body) <
          kMinGuarded) {
    return std::nullopt;
  }
  return usual;
}

}  // namespace mechfuse
