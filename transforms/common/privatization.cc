#include "mechfuse/transforms/common/privatization.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/common/contiguity.h"
#include "mechfuse/transforms/rewrite.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

// A larger local array would not stay in registers.
constexpr int64_t kMaxRegisterElements = 128;

// What one iteration touches of one dimension.
struct Window {
  size_t dimension;
  int64_t origin;
  int64_t extent;  // Or 0 for the whole dimension, whose size is symbolic.
};

// A map that can hold a transient. Its other dimensions do not vary within an
// iteration, and are dropped.
struct Home {
  Map* map;
  std::vector<Window> windows;
  int64_t elements = 1;
};

using Accesses = absl::flat_hash_map<DataId, std::vector<Access>>;

Accesses TransientAccesses(const Graph& graph, absl::Span<const Node> nodes) {
  Accesses accesses;
  for (Access& access : CollectAccesses(graph, nodes)) {
    if (graph.data(access.memlet.data).storage == Storage::kTransient) {
      accesses[access.memlet.data].push_back(std::move(access));
    }
  }
  return accesses;
}

std::optional<int64_t> ConstantBound(const Graph& graph, const Access& access,
                                     size_t dimension, Side side) {
  const Affine index =
      Affine::Of(graph.exprs(), access.memlet.indices[dimension]);
  for (const Affine& bound : Bounds(graph, index, side, access.scope)) {
    if (bound.is_constant()) return bound.constant;
  }
  return std::nullopt;
}

std::optional<Window> WindowOf(const Graph& graph,
                               const std::vector<Access>& accesses,
                               size_t dimension) {
  int64_t first = INT64_MAX;
  int64_t last = INT64_MIN;
  for (const Access& access : accesses) {
    const auto low = ConstantBound(graph, access, dimension, Side::kLower);
    const auto high = ConstantBound(graph, access, dimension, Side::kUpper);
    if (!low || !high) {
      const std::optional<Value> extent = graph.exprs().AsConstant(
          graph.data(access.memlet.data).shape[dimension]);
      if (!extent) return std::nullopt;
      return Window{dimension, 0, std::max<int64_t>(extent->integer(), 1)};
    }
    first = std::min(first, *low);
    last = std::max(last, *high);
  }
  return Window{dimension, first, std::max<int64_t>(last - first + 1, 1)};
}

// Nothing if an iteration may touch more than a local array can hold.
std::optional<Home> HomeIn(const Graph& graph, Map& map,
                           const std::vector<Access>& accesses,
                           const DataSet& changing, Room room) {
  Home home{&map};
  const ExprList& model = accesses.front().memlet.indices;
  for (size_t i = 0; i < model.size(); ++i) {
    if (!ReadsAny(graph, model[i], changing) &&
        std::all_of(accesses.begin(), accesses.end(),
                    [&](const Access& access) {
                      return access.memlet.indices[i] == model[i] &&
                             !Mentions(graph, model[i], access.scope);
                    })) {
      continue;
    }
    const std::optional<Window> window = WindowOf(graph, accesses, i);
    if (window && window->extent <= kMaxLocalElements / home.elements) {
      home.elements *= window->extent;
      home.windows.push_back(*window);
    } else if (room == Room::kWorkspace) {
      home.elements = kMaxLocalElements;
      home.windows.push_back({i, 0, 0});
    } else {
      return std::nullopt;
    }
  }
  return home;
}

// Finds, for each transient, a home in every map of a state that uses it.
class HomeFinder {
 public:
  HomeFinder(const Graph& graph, const Users& users, Room room)
      : graph_(graph), users_(users), room_(room) {}

  void Examine(Node& node, const Place& place) {
    totals_ = TransientAccesses(graph_, {&node, 1});
    if (totals_.empty()) return;
    Search(node, place.scope, /*runs_once=*/!place.in_loop);
    for (auto& [data, home] : std::exchange(large_homes_, {})) {
      if (totals_.contains(data)) homes_[data].push_back(std::move(home));
    }
  }

  std::vector<Home>& homes(DataId data) { return homes_[data]; }
  bool too_large(DataId data) const { return too_large_.contains(data); }

 private:
  // Inner maps first: an iteration of one touches less.
  void Search(Node& node, Scope scope, bool runs_once) {
    for (const Range& range : RangesOf(node)) scope.push_back(range);
    for (Block* body : Bodies(node)) {
      for (Node& inner : *body) {
        if (!inner.As<Tasklet>()) Search(inner, scope, false);
      }
    }
    auto* map = node.As<Map>();
    if (map == nullptr || totals_.empty()) return;
    const Coverage coverage(graph_, map->body, scope);
    const DataSet changing = ChangingData(*map);
    const DataSet contended = ContendedData(graph_, *map);
    for (const auto& [data, accesses] : TransientAccesses(graph_, map->body)) {
      const auto total = totals_.find(data);
      if (total == totals_.end() || total->second.size() != accesses.size()) {
        continue;
      }
      // A local starts at zero, as does a transient that nothing has touched.
      const bool untouched =
          runs_once && users_.at(data).size() == 1 && !contended.contains(data);
      if (coverage.ReadsOldValue(data) && !untouched) continue;
      std::optional<Home> home =
          HomeIn(graph_, *map, accesses, changing, room_);
      if (!home) {
        too_large_.insert(data);
      } else if (home->elements > kMaxRegisterElements) {
        large_homes_.try_emplace(data, *std::move(home));
      } else {
        homes_[data].push_back(*std::move(home));
        totals_.erase(total);
      }
    }
  }

  const Graph& graph_;
  const Users& users_;
  const Room room_;
  Accesses totals_;  // Of the node in hand, for transients with no home in it.
  absl::flat_hash_map<DataId, std::vector<Home>> homes_;
  // Taken only if no map further out, with tighter bounds, offers a small one.
  absl::flat_hash_map<DataId, Home> large_homes_;
  DataSet too_large_;
};

struct Move {
  DataId local;
  std::vector<Window> windows;
};

Memlet Moved(Graph& graph, const Memlet& memlet, const Move& move) {
  Memlet local{move.local};
  for (const Window& window : move.windows) {
    const ExprId index = memlet.indices[window.dimension];
    local.indices.push_back(
        window.origin == 0
            ? index
            : graph.exprs().Make(Op::kSub,
                                 {index, graph.exprs().Int(window.origin)}));
  }
  return local;
}

using Moves =
    absl::flat_hash_map<const Map*, absl::flat_hash_map<DataId, Move>>;

void AddLocals(Graph& graph, DataId transient, const std::vector<Home>& homes,
               Moves& moves) {
  const Data original = graph.data(transient);
  graph.RemoveData(transient);
  for (const Home& home : homes) {
    Data local{original.name, original.type, Storage::kLocal};
    for (const Window& window : home.windows) {
      local.shape.push_back(window.extent == 0
                                ? original.shape[window.dimension]
                                : graph.exprs().Int(window.extent));
    }
    home.map->locals.push_back(graph.AddData(std::move(local)));
    moves[home.map][transient] = {home.map->locals.back(), home.windows};
  }
}

void ApplyMoves(Graph& graph, const Moves& moves) {
  ForEachNode(graph.body(), [&](Node& node) {
    const auto own = moves.find(node.As<Map>());
    if (own == moves.end()) return;
    Redirect(graph, absl::MakeSpan(node.As<Map>()->body),
             [&](const Memlet& memlet) -> std::optional<Memlet> {
               const auto move = own->second.find(memlet.data);
               if (move == own->second.end()) return std::nullopt;
               return Moved(graph, memlet, move->second);
             });
  });
}

struct PrivatizationPlan {
  Proposal proposal;
};

Decision<PrivatizationPlan> PlanPrivatization(const Data& data,
                                              const std::vector<User>& users,
                                              const std::vector<Home>& homes,
                                              bool too_large, bool pinned) {
  const std::vector<SourceLocation> locations = {users.front().node->location,
                                                 users.back().node->location};
  const Refuser refuse{"'" + data.name + "' stays in memory", locations};
  if (pinned) return refuse(Reason::kOpaqueCall, "a call uses it");
  if (homes.size() != users.size()) {
    return too_large
               ? refuse(Reason::kNotConstantSize,
                        "one iteration may touch more than a local array holds")
               : refuse(
                     Reason::kLiveOutside,
                     "it may carry values between maps, iterations or steps");
  }
  Proposal proposal{absl::StrCat("keep '", data.name, "' in registers"),
                    locations,
                    {.bytes = static_cast<double>(2 * SizeOf(data.type))}};
  for (const Home& home : homes) {
    if (home.elements <= kMaxRegisterElements) continue;
    proposal.objection = {
        Reason::kTooLarge,
        absl::StrCat("one iteration may touch ", home.elements, " elements")};
  }
  return PrivatizationPlan{std::move(proposal)};
}

// Whether each local would be a part of the array that has its contiguous
// dimension. If that dimension is dropped instead, lanes run along it, and the
// array streams as it is.
bool SuitsAWorkspace(const Graph& graph, DataId transient,
                     const std::vector<Home>& homes) {
  const Data& data = graph.data(transient);
  const std::optional<size_t> unit = UnitDimension(graph, data);
  return absl::c_all_of(homes, [&](const Home& home) {
    return home.windows.size() < data.shape.size() &&
           absl::c_any_of(
               home.windows,
               [&](const Window& window) { return window.dimension == unit; });
  });
}

}  // namespace

void PrivatizeTransients(Graph& graph, PassContext& context, Room room) {
  const Users users = FindUsers(graph);
  if (users.empty()) return;
  HomeFinder finder(graph, users, room);
  ForEachDataflowBlock(graph, [&](Block& block, const Place& place) {
    if (place.map != nullptr) return;
    for (Node& node : block) {
      if (node.As<Map>()) finder.Examine(node, place);
    }
  });

  const DataSet pinned = DataOfCalls(graph, graph.body());
  Moves moves;
  for (const DataId id : graph.DataIds(Storage::kTransient)) {
    if (!users.contains(id)) continue;
    Decision<PrivatizationPlan> decision =
        PlanPrivatization(graph.data(id), users.at(id), finder.homes(id),
                          finder.too_large(id), pinned.contains(id));
    // A scalar that stays in memory costs nothing worth reporting.
    if (graph.data(id).shape.empty() &&
        std::holds_alternative<Refusal>(decision)) {
      continue;
    }
    if (room == Room::kWorkspace) {
      auto* plan = std::get_if<PrivatizationPlan>(&decision);
      if (plan == nullptr || !SuitsAWorkspace(graph, id, finder.homes(id))) {
        continue;
      }
      plan->proposal.objection.reset();
      plan->proposal.description =
          absl::StrCat("keep '", graph.data(id).name, "' in a workspace");
    }
    if (context.Accepts(decision)) {
      AddLocals(graph, id, finder.homes(id), moves);
    }
  }
  ApplyMoves(graph, moves);
}

Work WorkOfPrivatization(const Census& c) {
  return Each(c.scope, WorkOfCoverage(c) + WorkOfRaceTest(c) +
                           2 * WorkOfAccesses(c) + Proofs(8 * c.indices, c));
}

}  // namespace mechfuse
