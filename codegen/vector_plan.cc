#include "mechfuse/codegen/vector_plan.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "mechfuse/codegen/effort.h"
#include "mechfuse/codegen/moderate_arguments.h"
#include "mechfuse/codegen/source_file.h"
#include "mechfuse/graph/accesses.h"

namespace mechfuse {
namespace {

// All in instructions.
constexpr int64_t kMinGuarded = 8;
// Masks cost a larger body next to nothing.
constexpr int64_t kMaxRepeated = 400;
// The processor overlaps the trips of a shorter body by itself.
constexpr int64_t kMinInterleaved = 24;
// The parts together; a larger body has enough independent work of its own.
constexpr int64_t kMaxInterleaved = 600;
// The compiler's time grows faster than the body does.
constexpr int64_t kMaxWrittenOut = 8000;

// Of the code that is expected to run.
struct Profile {
  int64_t instructions = 0;
  int64_t in_float32 = 0;
  bool has_loop = false;
};

void Measure(const Graph& graph, const Block& block, Profile& profile) {
  for (const Node& node : block) {
    profile.instructions += Instructions(graph, node);
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      const Expr& expr = graph.exprs()[id];
      if (expr.type == DataType::kFloat32 && expr.op > Op::kCast) {
        profile.in_float32 += Instructions(expr.op);
      }
    }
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

int64_t BytesPerLane(const Graph& graph, const Map& map) {
  int64_t elements = 0;
  for (const DataId local : map.locals) elements += LocalElements(graph, local);
  return 8 * elements;
}

int DefaultParts(const Profile& profile) {
  const int64_t size = profile.instructions;
  int parts = size <= kMaxRepeated ? 1 : 0;
  if (size >= kMinInterleaved || profile.has_loop) {
    if (2 * size <= kMaxInterleaved) parts = 2;
    if (8 * size <= kMaxInterleaved) parts = 4;
  }
  // Two vectors of float32 share a register.
  return 4 * profile.in_float32 >= size ? std::max(parts, 2) : parts;
}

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
  return innermost && BytesPerLane(graph, map) * lanes <= kMaxLocalBytes &&
         absl::c_none_of(CollectAccesses(graph, map.body),
                         stores_outer_boolean);
}

VectorPlan PlanVectors(const Graph& graph, const Map& map, int lanes,
                       const CpuOptions& options) {
  Profile profile;
  Measure(graph, map.body, profile);
  if (options.runs_seldom ||
      (options.interleave == 0 && profile.instructions > kMaxWrittenOut)) {
    return {.compact = true};
  }
  const int parts =
      options.interleave > 0 ? options.interleave : DefaultParts(profile);
  const bool fits = BytesPerLane(graph, map) * lanes * parts <= kMaxLocalBytes;
  return {.parts = fits ? parts : 1};
}

std::optional<bool> UsualOutcome(const Graph& graph, const Branch& branch) {
  const ExprPool& exprs = graph.exprs();
  const bool usual = exprs[branch.condition].op != Op::kNot;
  const ExprId condition =
      usual ? branch.condition : exprs[branch.condition].operands[0];
  const auto is_generous_bound = [&](ExprId id) {
    const Expr& test = exprs[id];
    if (test.op != Op::kLt && test.op != Op::kLe) return false;
    const std::optional<Value> bound = exprs.AsConstant(test.operands[1]);
    return bound && IsFloat(bound->type()) &&
           bound->real() >=
               (exprs[test.operands[0]].op == Op::kAbs ? 200 : 1e20);
  };
  if (absl::c_none_of(Conjuncts(exprs, condition), is_generous_bound) ||
      Instructions(graph, usual ? branch.else_body : branch.then_body) <
          kMinGuarded) {
    return std::nullopt;
  }
  return usual;
}

}  // namespace mechfuse
