#include "mechfuse/transforms/intrastate/privatization.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/analysis/users.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

constexpr int64_t kMaxRegisterElements = 128;

// What one iteration touches of one dimension.
struct Window {
  size_t dimension;
  int64_t origin;
  int64_t extent;
};

// A map that can hold a transient. Its other dimensions do not vary within an
// iteration, and are dropped.
struct Home {
  Map* map;
  std::vector<Window> windows;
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

std::optional<std::vector<Window>> WindowsOf(
    const Graph& graph, const std::vector<Access>& accesses,
    const absl::flat_hash_set<DataId>& changing) {
  std::vector<Window> windows;
  int64_t elements = 1;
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
    if (!window || window->extent > kMaxRegisterElements / elements) {
      return std::nullopt;
    }
    elements *= window->extent;
    windows.push_back(*window);
  }
  return windows;
}

// Finds, for each transient, a home in every map of a state that uses it.
class Planner {
 public:
  Planner(const Graph& graph, const Users& users)
      : graph_(graph), users_(users) {}

  void Examine(Node& node, const Place& place) {
    totals_ = TransientAccesses(graph_, {&node, 1});
    if (totals_.empty()) return;
    Search(node, place.scope, /*runs_once=*/!place.in_loop);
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
    const absl::flat_hash_set<DataId> changing = ChangingData(*map);
    const absl::flat_hash_set<DataId> contended = ContendedData(graph_, *map);
    for (const auto& [data, accesses] : TransientAccesses(graph_, map->body)) {
      const auto total = totals_.find(data);
      if (total == totals_.end() || total->second.size() != accesses.size()) {
        continue;
      }
      // A local starts at zero, as does a transient that nothing has touched.
      const bool untouched =
          runs_once && users_.at(data).size() == 1 && !contended.contains(data);
      if (coverage.ReadsOldValue(data) && !untouched) continue;
      if (auto windows = WindowsOf(graph_, accesses, changing)) {
        homes_[data].push_back({map, *std::move(windows)});
        totals_.erase(total);
      } else {
        too_large_.insert(data);
      }
    }
  }

  const Graph& graph_;
  const Users& users_;
  Accesses totals_;  // Of the node in hand, for transients with no home in it.
  absl::flat_hash_map<DataId, std::vector<Home>> homes_;
  absl::flat_hash_set<DataId> too_large_;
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
      local.shape.push_back(graph.exprs().Int(window.extent));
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

}  // namespace

bool PrivatizeTransients(Graph& graph, PassContext& context) {
  const Users users = FindUsers(graph);
  if (users.empty()) return false;
  Planner planner(graph, users);
  ForEachDataflowBlock(graph, [&](Block& block, const Place& place) {
    if (place.map != nullptr) return;
    for (Node& node : block) {
      if (node.As<Map>()) planner.Examine(node, place);
    }
  });
  Moves moves;
  for (const DataId id : graph.DataIds(Storage::kTransient)) {
    const auto found = users.find(id);
    if (found == users.end()) continue;
    const Data& data = graph.data(id);
    const std::vector<SourceLocation> locations = {
        found->second.front().node->location,
        found->second.back().node->location};
    const std::vector<Home>& homes = planner.homes(id);
    if (homes.size() == found->second.size()) {
      const auto bytes = static_cast<double>(2 * SizeOf(data.type));
      if (context.Accepts(
              Proposal{absl::StrCat("keep '", data.name, "' in registers"),
                       locations,
                       {.bytes = bytes}})) {
        AddLocals(graph, id, homes, moves);
      }
    } else if (!data.shape.empty()) {
      const bool large = planner.too_large(id);
      context.Refuse(
          {large ? Reason::kNotConstantSize : Reason::kLiveOutside,
           absl::StrCat("'", data.name, "' stays in memory: ",
                        large ? "one iteration may touch too many elements"
                              : "it may carry values between maps, iterations "
                                "or steps"),
           locations});
    }
  }
  ApplyMoves(graph, moves);
  return !moves.empty();
}

}  // namespace mechfuse
