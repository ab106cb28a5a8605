#include "mechfuse/transforms/intrastate/loop_forwarding.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

using DataSet = absl::flat_hash_set<DataId>;

// Whether the loop touches fixed elements of this container, which exist even
// if it makes no trip, and each under one spelling only.
bool HasFixedElements(const Graph& graph, const Footprint::Entry& entry,
                      const Scope& scope, const DataSet& changing) {
  for (const Access& access : entry.accesses) {
    for (const ExprId index : access.memlet.indices) {
      if (Mentions(graph, index, access.scope) ||
          graph.exprs().Contains(index, [&](const Expr& part) {
            return part.op == Op::kLoad &&
                   (changing.contains(part.data()) ||
                    !IsProvablyInBounds(graph, MemletOf(part), scope));
          })) {
        return false;
      }
    }
    if (!IsProvablyInBounds(graph, access.memlet, scope)) return false;
    for (const Access& other : entry.accesses) {
      if (other.memlet != access.memlet &&
          IsSameElement(graph, other.memlet, access.memlet) != Answer::kNo) {
        return false;
      }
    }
  }
  return true;
}

std::vector<Memlet> ElementsToKeep(const Graph& graph, const Node& loop,
                                   const Scope& scope,
                                   const DataSet& contended) {
  DataSet changing = WrittenData({&loop, 1});
  for (const DataId id : LocalsIn({&loop, 1})) changing.insert(id);
  std::vector<Memlet> elements;
  absl::flat_hash_set<Memlet> seen;
  const Footprint footprint(graph, {&loop, 1});
  for (const Footprint::Entry& entry : footprint.entries()) {
    if (!entry.written || contended.contains(entry.data) ||
        graph.data(entry.data).storage == Storage::kLocal ||
        !HasFixedElements(graph, entry, scope, changing)) {
      continue;
    }
    for (const Access& access : entry.accesses) {
      if (access.writes() && seen.insert(access.memlet).second) {
        elements.push_back(access.memlet);
      }
    }
  }
  return elements;
}

// Appends the loads, the loop and the stores to `out`.
void Apply(Graph& graph, Node loop, const std::vector<Memlet>& elements,
           Map& owner, Block& out) {
  Tasklet loads;
  Tasklet stores;
  absl::flat_hash_map<Memlet, DataId> locals;
  for (const Memlet& element : elements) {
    const Data data = graph.data(element.data);
    const DataId local =
        AddScalar(graph, data.name + ".now", data.type, &owner);
    locals[element] = local;
    loads.stores.push_back({{local}, graph.Load(element)});
    stores.stores.push_back({element, graph.Load(local)});
  }
  Redirect(graph, {&loop, 1},
           [&](const Memlet& memlet) -> std::optional<Memlet> {
             const auto local = locals.find(memlet);
             if (local == locals.end()) return std::nullopt;
             return Memlet{local->second};
           });
  out.push_back({std::move(loads)});
  out.push_back(std::move(loop));
  out.push_back({std::move(stores)});
}

}  // namespace

bool ForwardAcrossLoops(Graph& graph, PassContext& context) {
  const auto is_loop = [](const Node& node) {
    return node.As<Loop>() || node.As<While>();
  };
  bool changed = false;
  std::optional<DataSet> contended;  // In any map; found on first need.
  ForEachDataflowBlock(graph, [&](Block& block, const Place& place) {
    if (std::none_of(block.begin(), block.end(), is_loop)) return;
    if (!contended) {
      contended.emplace();
      ForEachNode(std::as_const(graph).body(), [&](const Node& node) {
        if (!node.As<Map>()) return;
        for (const DataId id : ContendedData(graph, *node.As<Map>())) {
          contended->insert(id);
        }
      });
    }
    Block result;
    for (Node& node : block) {
      std::vector<Memlet> elements;
      if (is_loop(node)) {
        elements = ElementsToKeep(graph, node, place.scope, *contended);
      }
      if (elements.empty() ||
          !context.Accepts(Proposal{
              absl::StrCat("keep ", elements.size(), " elements in registers ",
                           "throughout ", Describe(graph, node)),
              {node.location},
              {.bytes =
                   static_cast<double>(elements.size() * sizeof(double))}})) {
        result.push_back(std::move(node));
        continue;
      }
      Apply(graph, std::move(node), elements, *place.map, result);
      changed = true;
    }
    block = std::move(result);
  });
  return changed;
}

}  // namespace mechfuse
