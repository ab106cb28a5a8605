#include "mechfuse/transforms/common/promotion.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/rewrite.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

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
                      const DataSet& changing, std::vector<Memlet>& elements) {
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
  ForEachNode(body, [&](const Node& inner) {
    if (RangesOf(inner).empty() && inner.As<While>() == nullptr) return;
    proposal.objection = {Reason::kTooLarge,
                          "each point would run the producer's loops again"};
  });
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
  DataSet outputs;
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
  if (HoldsCall({&producer, second - first + 1})) {
    return refuse(Reason::kOpaqueCall, "a call stands in or between them");
  }
  if (HoldsSchedule({&producer, 1}) ||
      (producer.As<Map>() && HoldsSchedule({&consumer, 1}))) {
    return refuse(Reason::kScheduled, "the schedule of one is settled");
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
  const DataSet changing = ChangingData(fused);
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
  ScalarsByElement locals;
  for (const Memlet& output : plan.outputs) {
    const Data data = graph.data(output.data);
    locals[output] = AddScalar(graph, data.name, data.type, &plan.fused);
  }
  UseScalars(graph, absl::MakeSpan(plan.fused.body), locals);
  return std::move(plan.fused);
}

// Promotes one producer of `block` that `is_candidate`, if any can be.
bool PromoteOne(Graph& graph, Block& block, PassContext& context,
                absl::FunctionRef<bool(const Node&)> is_candidate) {
  Dataflow dataflow(graph, block);
  std::optional<Users> users;
  absl::flat_hash_set<std::pair<size_t, size_t>> tried;
  CountVisits(dataflow.edges().size());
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

}  // namespace

void PromoteProducers(Graph& graph, PassContext& context,
                      absl::FunctionRef<bool(const Node&)> is_candidate) {
  ForEachState(graph, [&](Block& block) {
    while (HasMixedRanges(block) &&
           PromoteOne(graph, block, context, is_candidate)) {
    }
  });
}

// After each promotion the search starts anew. Any pair may be refused for its
// outputs, but a producer passes that test with one consumer only.
Work WorkOfPromoting(const Census& c, Amount producers, Amount consumers) {
  Census after = WithScalars(Rewritten(c, 1), c.stores);
  after.pooled += producers * c.terms;
  after.node_size = after.size();
  const Amount pairs = NeighbouringPairs(c, producers, consumers);
  const Work plan = 3 * WorkOfGraph(c) + WorkOfSearch(c) + Walks(7, after) +
                    WorkOfCoverage(c) + WorkOfFootprint(c) +
                    Proofs(3 * c.indices + c.conflicts, c) + WorkOfRaceTest(c) +
                    WorkOfCostModel(c);
  const Work round = WorkOfDataflow(c) + Work{c.nodes + 2 * c.accesses} +
                     WorkOfAccesses(c) +
                     Distances(2 * c.accesses * c.scope, c) +
                     Each(pairs, Work{2 * c.nodes + 2 * c.node_terms}) +
                     Each(std::min(producers, pairs), plan);
  const Amount rounds = pairs == 0 ? 1 : producers + 1;
  return WorkOfPass(Each(rounds, round), rounds * pairs, after);
}

}  // namespace mechfuse
