#include "mechfuse/transforms/intrastate/map_promotion.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

// For the cost model: how many of the consumer's points share one of the
// producer's, once loop blocking has run.
constexpr double kSharing = 8;

struct PromotionPlan {
  Proposal proposal;
  Map fused;                    // Still writes the producer's outputs.
  std::vector<Memlet> outputs;  // Each becomes a local.
};

Map AsMap(const Node& node) {
  return node.As<Map>() ? *node.As<Map>() : Map{.body = {node}};
}

bool HasFewerRanges(const Graph& graph, const Node& producer,
                    const Map& consumer) {
  const absl::Span<const Range> ranges = RangesOf(producer);
  return ranges.size() < consumer.ranges.size() &&
         std::all_of(
             ranges.begin(), ranges.end(),
             [&](const Range& own) {
               const Range* other = FindRange(consumer.ranges, own.iterator);
               return other != nullptr &&
                      Distance(graph, own.begin, other->begin) == 0 &&
                      Distance(graph, own.end, other->end) == 0;
             });
}

// Adds the elements of `entry` to `elements`, if each is fixed within an
// iteration and has one spelling.
bool AddFixedElements(const Graph& graph, const Footprint::Entry& entry,
                      const absl::flat_hash_set<DataId>& changing,
                      std::vector<Memlet>& elements) {
  for (const Access& access : entry.accesses) {
    for (const ExprId index : access.memlet.indices) {
      if (Mentions(graph, index, access.scope) ||
          ReadsAny(graph, index, changing)) {
        return false;
      }
    }
    if (std::find(elements.begin(), elements.end(), access.memlet) !=
        elements.end()) {
      continue;
    }
    for (const Memlet& other : elements) {
      if (IsSameElement(graph, other, access.memlet) != Answer::kNo) {
        return false;
      }
    }
    elements.push_back(access.memlet);
  }
  return true;
}

std::string Promotion(const Graph& graph, const Node& producer,
                      const Node& consumer) {
  return "promote " +
         absl::StrJoin(DescribeApart(graph, {&producer, &consumer}), " into ");
}

Proposal Estimate(const Graph& graph, const Node& producer,
                  const Node& consumer, size_t outputs) {
  Cost own = CostOf(graph, {&producer, 1});
  const Cost other = CostOf(graph, {&consumer, 1});
  Proposal proposal{Promotion(graph, producer, consumer),
                    {producer.location, consumer.location}};
  if (producer.As<Tasklet>()) {
    proposal.before = other + Cost{.launches = 1};
    proposal.after = other + Cost{.operations = own.operations};
    return proposal;
  }
  const Cost shared{own.bytes / kSharing, own.operations / kSharing,
                    own.live_values, 1};
  const Block& body = producer.As<Map>()->body;
  const bool can_be_hoisted = body.size() == 1 && body[0].As<Tasklet>();
  proposal.before = other + shared;
  proposal.after = other + (can_be_hoisted ? shared : own);
  proposal.after.bytes -= static_cast<double>(outputs * sizeof(double));
  proposal.after.launches = 1;
  return proposal;
}

Decision<PromotionPlan> Plan(const Graph& graph, const Users& users,
                             const Block& block, const Dataflow& dataflow,
                             size_t first, size_t second) {
  const Node& producer = block[first];
  const Node& consumer = block[second];
  const auto refuse = [&](Reason reason, const auto&... why) {
    return Refusal{reason,
                   absl::StrCat("cannot ", Promotion(graph, producer, consumer),
                                ": ", why...),
                   {producer.location, consumer.location}};
  };
  absl::flat_hash_set<DataId> outputs;
  for (const Footprint::Entry& entry : dataflow.footprint(first).entries()) {
    if (!entry.written) continue;
    const auto found = users.find(entry.data);
    if (found == users.end() || found->second.size() != 2 ||
        found->second[1].node != &consumer || found->second[1].writes) {
      return refuse(Reason::kLiveOutside, "'", graph.data(entry.data).name,
                    "' is not for that map alone");
    }
    outputs.insert(entry.data);
  }
  if (const auto between = dataflow.NodeBetween(first, second)) {
    return refuse(
        Reason::kNodeBetween,
        DescribeApart(graph, {&producer, &block[*between], &consumer})[1],
        " must run between them");
  }
  for (const ExprId bound : Roots(consumer)) {
    if (ReadsAny(graph, bound, outputs)) {
      return refuse(Reason::kBoundsChange, "it sets that map's range");
    }
  }
  PromotionPlan plan{.fused = AsMap(producer)};
  Map& fused = plan.fused;
  fused.ranges = consumer.As<Map>()->ranges;
  if (BindsAny(fused.body, fused.ranges)) {
    return refuse(Reason::kShape, "it has a loop with one of the iterators");
  }
  AppendMap(fused, *consumer.As<Map>());
  const Coverage coverage(graph, fused.body, fused.ranges);
  const absl::flat_hash_set<DataId> changing = ChangingData(fused);
  const Footprint footprint(graph, fused.body);
  Map probe = fused;
  for (const Footprint::Entry& entry : footprint.entries()) {
    if (!outputs.contains(entry.data)) continue;
    if (coverage.ReadsOldValue(entry.data) ||
        !AddFixedElements(graph, entry, changing, plan.outputs)) {
      return refuse(Reason::kRace, "a point may read elements of '",
                    graph.data(entry.data).name, "' that it does not write");
    }
    probe.locals.push_back(entry.data);
  }
  if (const auto race = DescribeRace(graph, probe, SharedSums::kAllowed)) {
    return refuse(Reason::kRace, *race);
  }
  plan.proposal = Estimate(graph, producer, consumer, plan.outputs.size());
  return plan;
}

Map Apply(Graph& graph, PromotionPlan plan) {
  absl::flat_hash_map<Memlet, DataId> locals;
  for (const Memlet& output : plan.outputs) {
    const Data data = graph.data(output.data);
    locals[output] = AddScalar(graph, data.name, data.type, &plan.fused);
  }
  Redirect(graph, absl::MakeSpan(plan.fused.body),
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             const auto local = locals.find(memlet);
             if (local == locals.end()) return std::nullopt;
             return Memlet{local->second};
           });
  return std::move(plan.fused);
}

// Promotes one producer of `block` that `is_candidate`, if any can be.
bool PromoteOne(Graph& graph, Block& block, PassContext& context,
                absl::FunctionRef<bool(const Node&)> is_candidate) {
  Dataflow dataflow(graph, block);
  std::optional<Users> users;
  absl::flat_hash_set<std::pair<size_t, size_t>> tried;
  for (const DataflowEdge& edge : dataflow.edges()) {
    const Map* consumer = block[edge.to].As<Map>();
    if (edge.kind != EdgeKind::kMemlet || consumer == nullptr ||
        !HasFewerRanges(graph, block[edge.from], *consumer) ||
        !tried.emplace(edge.from, edge.to).second ||
        !is_candidate(block[edge.from])) {
      continue;
    }
    if (!users) users = FindUsers(graph);
    Decision<PromotionPlan> decision =
        Plan(graph, *users, block, dataflow, edge.from, edge.to);
    if (!context.Accepts(decision)) continue;
    Node fused{Apply(graph, std::get<PromotionPlan>(std::move(decision))),
               block[edge.to].location};
    ReplacePair(block, dataflow, edge.from, edge.to, {std::move(fused)});
    return true;
  }
  return false;
}

bool PromoteAll(Graph& graph, PassContext& context,
                absl::FunctionRef<bool(const Node&)> is_candidate) {
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    while (HasMixedRanges(block) &&
           PromoteOne(graph, block, context, is_candidate)) {
      changed = true;
    }
  });
  return changed;
}

// Puts the only value of each one-point range in place of its iterator. Returns
// whether the map's body can now stand for the map, and sets `changed`.
bool FoldSinglePoints(Graph& graph, Map& map, bool& changed) {
  Substitution values;
  std::vector<Range> others;
  for (const Range& range : map.ranges) {
    if (graph.exprs().AsConstant(range.begin) &&
        Distance(graph, range.begin, range.end) == 1) {
      values[range.iterator] = range.begin;
    } else {
      others.push_back(range);
    }
  }
  const bool is_plain =
      map.locals.empty() &&
      std::all_of(map.body.begin(), map.body.end(),
                  [](const Node& node) { return node.As<Tasklet>(); });
  if (values.empty() || (others.empty() && !is_plain)) return false;
  Substitute(graph, absl::MakeSpan(map.body), values);
  map.ranges = std::move(others);
  changed = true;
  return map.ranges.empty();
}

}  // namespace

bool PromoteMaps(Graph& graph, PassContext& context) {
  return PromoteAll(graph, context,
                    [](const Node& node) { return node.As<Map>() != nullptr; });
}

bool EliminateTrivialMaps(Graph& graph, PassContext& context) {
  bool changed = false;
  ForEachState(graph, [&](Block& block) {
    Block result;
    for (Node& node : block) {
      auto* map = node.As<Map>();
      if (map != nullptr && FoldSinglePoints(graph, *map, changed)) {
        std::move(map->body.begin(), map->body.end(),
                  std::back_inserter(result));
      } else {
        result.push_back(std::move(node));
      }
    }
    block = std::move(result);
  });
  if (changed) context.Note("drop dimensions of one point");
  if (context.settings().target != Target::kCuda) return changed;
  return PromoteAll(graph, context,
                    [&](const Node& node) {
                      return node.As<Tasklet>() &&
                             !IsWorthAKernel(OperationsOf(graph, Roots(node)));
                    }) ||
         changed;
}

}  // namespace mechfuse
