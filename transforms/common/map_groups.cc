#include "mechfuse/transforms/common/map_groups.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/rewrite.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

// A map is compared with this many of the latest distinct ranges.
constexpr size_t kRangesRemembered = 64;

constexpr int64_t kMaxFusedLocalElements = 8192;

int64_t LocalArrayElements(const Graph& graph, const Node& node) {
  int64_t total = 0;
  for (const DataId local : LocalsIn({&node, 1})) {
    if (graph.data(local).shape.empty()) continue;
    total += LiteralSize(graph, local).value_or(0);
  }
  return total;
}

bool HaveEqualBounds(const Graph& graph, const Range& a, const Range& b) {
  return Distance(graph, a.begin, b.begin) == 0 &&
         Distance(graph, a.end, b.end) == 0;
}

// Gives `map` the ranges `model`, if they cover the same points when paired by
// name or, failing that, in order. A schedule is neither given nor taken.
bool Adopt(Graph& graph, Map& map, const std::vector<Range>& model) {
  const auto is_scheduled = [](const Range& range) {
    return range.schedule != RangeSchedule::kByPosition;
  };
  if (map.ranges.size() != model.size() ||
      absl::c_any_of(model, is_scheduled) ||
      absl::c_any_of(map.ranges, is_scheduled)) {
    return false;
  }
  const bool same_names =
      std::all_of(model.begin(), model.end(), [&](const Range& range) {
        return FindRange(map.ranges, range.iterator) != nullptr;
      });
  Substitution renaming;
  for (size_t i = 0; i < model.size(); ++i) {
    const Range& own =
        same_names ? *FindRange(map.ranges, model[i].iterator) : map.ranges[i];
    if (!HaveEqualBounds(graph, own, model[i])) return false;
    renaming[own.iterator] = graph.exprs().Symbol(model[i].iterator);
  }
  if (!same_names) {
    if (BindsAny(map.body, model)) return false;
    Substitute(graph, absl::MakeSpan(map.body), renaming);
  }
  map.ranges = model;
  return true;
}

Block Aligned(Graph& graph, Block block, std::vector<size_t>& classes) {
  std::vector<size_t> models;
  classes.resize(block.size());
  for (size_t i = 0; i < block.size(); ++i) {
    auto* map = block[i].As<Map>();
    if (map == nullptr) continue;
    const auto model =
        std::find_if(models.begin(), models.end(), [&](size_t m) {
          return Adopt(graph, *map, block[m].As<Map>()->ranges);
        });
    classes[i] = model == models.end() ? i : *model;
    if (classes[i] == i) models.push_back(i);
    if (models.size() > kRangesRemembered) models.erase(models.begin());
  }
  return block;
}

// Visits the pairs of entries for one container, at the smaller one's cost.
template <typename Visit>
void ForEachShared(const Footprint& a, const Footprint& b, Visit visit) {
  const bool a_is_smaller = a.entries().size() <= b.entries().size();
  CountVisits((a_is_smaller ? a : b).entries().size());
  for (const Footprint::Entry& entry : (a_is_smaller ? a : b).entries()) {
    if (const Footprint::Entry* other =
            (a_is_smaller ? b : a).Find(entry.data)) {
      a_is_smaller ? visit(entry, *other) : visit(*other, entry);
    }
  }
}

bool Flows(const Footprint::Entry& from, const Footprint::Entry& to) {
  return from.written && to.read;
}

}  // namespace

bool HasSeveralMaps(const Block& block) {
  return std::count_if(block.begin(), block.end(),
                       [](const Node& node) { return node.As<Map>(); }) > 1;
}

MapGroups::MapGroups(Graph& graph, const Block& block, PassContext& context)
    : graph_(graph),
      context_(context),
      block_(Aligned(graph, block, range_classes_)),
      dataflow_(graph, block_),
      segments_(SegmentsBetweenCalls(block)),
      changing_(WrittenData(block_)) {
  for (const DataId local : LocalsIn(block_)) changing_.insert(local);
  for (size_t node = 0; node < block_.size(); ++node) {
    predecessors_.push_back(dataflow_.Predecessors(node));
    leaders_.push_back(node);
    groups_.push_back({{node}, node});
    if (!IsMap(node)) continue;
    groups_.back().is_scheduled = HoldsSchedule({&block[node], 1});
    groups_.back().local_elements = LocalArrayElements(graph, block_[node]);
    const IterationSpace space{RangesOf(block_[node]), &changing_};
    for (const Footprint::Entry& entry : dataflow_.footprint(node).entries()) {
      if (const auto race =
              FindRace(graph, space, entry, entry, SharedSums::kAllowed)) {
        groups_.back().fragile = mechfuse::Describe(graph, *race);
      }
    }
  }
}

bool MapGroups::ShareAFlow(size_t first, size_t second) const {
  first = Find(first);
  second = Find(second);
  if (groups_[first].earliest > groups_[second].earliest) {
    std::swap(first, second);
  }
  bool flows = false;
  if (first == second) return flows;
  ForEachShared(dataflow_.footprint(first), dataflow_.footprint(second),
                [&](const auto& a, const auto& b) { flows |= Flows(a, b); });
  return flows;
}

void MapGroups::FuseWith(size_t map, std::vector<size_t> candidates) {
  absl::flat_hash_set<size_t> seen = {Find(map)};
  std::erase_if(candidates,
                [&](size_t other) { return !seen.insert(Find(other)).second; });
  if (candidates.size() > 1) {
    absl::flat_hash_map<size_t, double> ranks;
    for (const size_t other : candidates) {
      const Decision<FusionPlan> decision = Plan(Find(other), Find(map));
      const auto* plan = std::get_if<FusionPlan>(&decision);
      ranks[other] = plan ? context_.Rank(plan->proposal)
                          : -std::numeric_limits<double>::infinity();
    }
    std::stable_sort(candidates.begin(), candidates.end(),
                     [&](size_t a, size_t b) { return ranks[a] > ranks[b]; });
  }
  for (const size_t other : candidates) {
    const Decision<FusionPlan> decision = Plan(Find(other), Find(map));
    if (context_.Accepts(decision)) Merge(std::get<FusionPlan>(decision));
  }
}

Block MapGroups::Fused(size_t first, size_t second) && {
  AppendMap(*block_[first].As<Map>(), std::move(*block_[second].As<Map>()));
  return {std::move(block_[first])};
}

void MapGroups::ApplyTo(Block& block) && {
  if (!fused_) return;
  Block result;
  for (const size_t leader :
       dataflow_.Order([&](size_t node) { return groups_[node].earliest; })) {
    std::vector<size_t>& members = groups_[leader].members;
    if (members.size() == 1) {
      result.push_back(std::move(block[leader]));
      continue;
    }
    std::sort(members.begin(), members.end());
    result.push_back(std::move(block_[members[0]]));
    for (size_t i = 1; i < members.size(); ++i) {
      AppendMap(*result.back().As<Map>(),
                std::move(*block_[members[i]].As<Map>()));
    }
    absl::flat_hash_set<std::string> seen;
    std::erase_if(
        result.back().As<Map>()->labels,
        [&](const std::string& label) { return !seen.insert(label).second; });
  }
  block = std::move(result);
}

MapGroups::Group& MapGroups::Measured(size_t leader) {
  Group& group = groups_[leader];
  if (group.cost.launches == 0) {
    group.cost = CostOf(graph_, {&block_[leader], 1});
  }
  return group;
}

std::vector<std::string> MapGroups::Describe(
    absl::Span<const size_t> leaders) const {
  std::vector<const Node*> nodes;
  for (const size_t leader : leaders) {
    nodes.push_back(&block_[groups_[leader].earliest]);
  }
  std::vector<std::string> names = DescribeApart(graph_, nodes);
  for (size_t i = 0; i < leaders.size(); ++i) {
    if (const size_t more = groups_[leaders[i]].members.size() - 1; more > 0) {
      absl::StrAppend(&names[i], " (with ", more, " fused to it)");
    }
  }
  return names;
}

Decision<FusionPlan> MapGroups::Plan(size_t first, size_t second) {
  if (groups_[first].earliest > groups_[second].earliest) {
    std::swap(first, second);
  }
  const std::vector<std::string> names = Describe({first, second});
  const std::string pair = absl::StrCat(names[1], " into ", names[0]);
  const std::vector<SourceLocation> locations = {
      block_[groups_[first].earliest].location,
      block_[groups_[second].earliest].location};
  if (std::optional<Refusal> refusal = FindObstacle(first, second)) {
    return Refusal{refusal->reason,
                   absl::StrCat("cannot fuse ", pair, ": ", refusal->message),
                   locations};
  }
  FusionPlan plan = Estimate(first, second);
  plan.proposal.description = "fuse " + pair;
  plan.proposal.locations = locations;
  return plan;
}

std::optional<Refusal> MapGroups::FindObstacle(size_t first,
                                               size_t second) const {
  const std::vector<Range>& ranges = block_[first].As<Map>()->ranges;
  const Footprint& a = dataflow_.footprint(first);
  const Footprint& b = dataflow_.footprint(second);
  if (segments_[first] != segments_[second]) {
    return Refusal{Reason::kOpaqueCall, "a call stands in or between them"};
  }
  if (groups_[first].is_scheduled || groups_[second].is_scheduled) {
    return Refusal{Reason::kScheduled, "the schedule of one is settled"};
  }
  if (RangeClass(first) != RangeClass(second)) {
    return Refusal{Reason::kDifferentRanges,
                   absl::StrCat("they run over ",
                                ToString(graph_, RangesOf(block_[second])),
                                " and ", ToString(graph_, ranges))};
  }
  for (const ExprId id : graph_.exprs().PostOrder(Roots(block_[first]))) {
    const Expr& expr = graph_.exprs()[id];
    if (expr.op == Op::kLoad &&
        (a.Writes(expr.data()) || b.Writes(expr.data()))) {
      return Refusal{Reason::kBoundsChange,
                     absl::StrCat("one writes ", ToString(graph_, id))};
    }
  }
  if (groups_[first].local_elements + groups_[second].local_elements >
      kMaxFusedLocalElements) {
    return Refusal{Reason::kShape, "their local arrays would not fit a stack"};
  }
  const IterationSpace space{ranges, &changing_};
  for (const size_t group : {first, second}) {
    if (const std::optional<std::string>& race = groups_[group].fragile) {
      return Refusal{Reason::kRace,
                     "an index depends on data written nearby, so " + *race};
    }
  }
  std::optional<Refusal> refusal;
  ForEachShared(a, b, [&](const auto& x, const auto& y) {
    if (refusal && refusal->reason == Reason::kRace) return;
    if (const auto race = FindRace(graph_, space, x, y, SharedSums::kAllowed)) {
      refusal = {Reason::kRace, mechfuse::Describe(graph_, *race)};
    } else if (!context_.fast() &&
               FindRace(graph_, space, x, y, SharedSums::kForbidden)) {
      refusal = {Reason::kSumOrder,
                 absl::StrCat("strict mode keeps the order of the sums into '",
                              graph_.data(x.data).name, "'")};
    }
  });
  if (refusal) return refusal;
  std::optional<size_t> between = dataflow_.NodeBetween(first, second);
  if (!between) between = dataflow_.NodeBetween(second, first);
  if (!between) return std::nullopt;
  return Refusal{Reason::kNodeBetween,
                 absl::StrCat(Describe({first, *between, second})[1],
                              " must run between them")};
}

// An element that both touch is loaded once, and one that passes from a group
// to the other waits in a register.
FusionPlan MapGroups::Estimate(size_t first, size_t second) {
  FusionPlan plan{.first = first, .second = second};
  const Group& a = Measured(first);
  const Group& b = Measured(second);
  Cost& before = plan.proposal.before;
  Cost& after = plan.proposal.after;
  before = after = a.cost + b.cost;
  after.launches = 1;
  size_t newly_passed = 0;
  const auto visit = [&](const Footprint::Entry& x, const Footprint::Entry& y) {
    const Data& data = graph_.data(x.data);
    if (data.shape.empty()) return;
    const bool known = a.passed.contains(x.data) || b.passed.contains(x.data);
    const auto touches = [&](const Access& later) {
      return later.kind != AccessKind::kWrite &&
             std::any_of(x.accesses.begin(), x.accesses.end(),
                         [&](const Access& earlier) {
                           return earlier.memlet == later.memlet;
                         });
    };
    CountVisits(x.accesses.size() * y.accesses.size());
    const auto reused =
        std::count_if(y.accesses.begin(), y.accesses.end(), touches);
    after.bytes -= static_cast<double>(reused * SizeOf(data.type));
    if (reused == 0 || !Flows(x, y)) return;
    plan.passed.push_back(x.data);
    newly_passed += known ? 0 : 1;
  };
  ForEachShared(dataflow_.footprint(first), dataflow_.footprint(second), visit);
  // The groups' own passed values are live at different times.
  const size_t waiting = std::max(a.passed.size(), b.passed.size());
  before.live_values += static_cast<double>(waiting);
  after.live_values += static_cast<double>(waiting + newly_passed);
  return plan;
}

void MapGroups::Merge(const FusionPlan& plan) {
  size_t kept = plan.first;
  size_t absorbed = plan.second;
  if (groups_[kept].members.size() < groups_[absorbed].members.size()) {
    std::swap(kept, absorbed);
  }
  Group& group = groups_[kept];
  const Group other = std::exchange(groups_[absorbed], {});
  for (const size_t member : other.members) {
    leaders_[member] = kept;
    group.members.push_back(member);
  }
  group.local_elements += other.local_elements;
  group.earliest = std::min(group.earliest, other.earliest);
  const double live_values = (group.cost + other.cost).live_values;
  group.cost = plan.proposal.after;
  group.cost.live_values = live_values;
  group.passed.insert(other.passed.begin(), other.passed.end());
  group.passed.insert(plan.passed.begin(), plan.passed.end());
  dataflow_.Contract(kept, absorbed);
  fused_ = true;
}

// Aligning the ranges of a copy of the block, its Dataflow, and each map's own
// races.
Work WorkOfMapGroups(const Census& c) {
  const Amount models = std::min<Amount>(c.maps, kRangesRemembered);
  return WorkOfGraph(c) + Distances(models * c.ranges, c) + Walks(4, c) +
         WorkOfDataflow(c) + Temporary(WorkOfRaceTest(c));
}

// A plan names three maps, reads the bounds of two, lists what they share,
// tests each pair of accesses twice, and searches both ways.
Work WorkOfFusionPlan(const Census& c) {
  return Work{4 * c.node_size + 3 * c.accesses + c.pairs} +
         Proofs(4 * c.scope + 2 * c.rank, c) +
         2 * c.conflicts * (Work{1} + WorkOfProof(c)) + 2 * WorkOfSearch(c);
}

// Each candidate is planned once to rank it and once to fuse it. A fusion joins
// two footprints and moves a node's edges.
Work WorkOfFusion(const Census& c, Amount candidates) {
  const Amount fusion = 3 * c.accesses + c.pairs;
  const Work analysis = Each(c.depth, WorkOfMapGroups(c) + WorkOfCostModel(c) +
                                          Each(1, WorkOfFusionPlan(c))) +
                        Each(2 * candidates, WorkOfFusionPlan(c)) +
                        Work{c.maps * fusion};
  return WorkOfPass(Work{c.nodes} + (c.maps > 1 ? analysis : Work()),
                    candidates, Rewritten(c, 1));
}

}  // namespace mechfuse
