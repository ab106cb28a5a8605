#include "mechfuse/graph/node.h"

#include "mechfuse/graph/visits.h"

namespace mechfuse {
namespace {

// `AnyNode` is Node or const Node, and likewise below.
template <typename AnyBlock, typename AnyNode>
absl::InlinedVector<AnyBlock*, 2> BodiesOf(AnyNode& node) {
  return std::visit(
      [](auto& kind) -> absl::InlinedVector<AnyBlock*, 2> {
        if constexpr (requires { kind.body; }) {
          return {&kind.body};
        } else if constexpr (requires { kind.then_body; }) {
          return {&kind.then_body, &kind.else_body};
        } else {
          return {};
        }
      },
      node.kind);
}

template <typename AnyTasklet, typename Visit>
void ForEachStoreRoot(AnyTasklet& tasklet, Visit visit) {
  for (auto& store : tasklet.stores) {
    visit(store.value);
    for (auto& index : store.target.indices) visit(index);
  }
}

template <typename AnyNode, typename Visit>
void ForEachRoot(AnyNode& node, Visit visit) {
  if (auto* tasklet = node.template As<Tasklet>()) {
    ForEachStoreRoot(*tasklet, visit);
  } else if (auto* map = node.template As<Map>()) {
    for (auto& range : map->ranges) {
      visit(range.begin);
      visit(range.end);
    }
  } else if (auto* loop = node.template As<Loop>()) {
    visit(loop->range.begin);
    visit(loop->range.end);
  } else if (auto* repeat = node.template As<While>()) {
    visit(repeat->condition);
  } else if (auto* branch = node.template As<Branch>()) {
    visit(branch->condition);
  } else if (auto* edge = node.template As<InterstateEdge>()) {
    visit(edge->value);
  }
}

}  // namespace

absl::string_view AssignmentSign(bool accumulates, Op reduction) {
  if (!accumulates) return "=";
  if (reduction == Op::kMinimum) return "min=";
  if (reduction == Op::kMaximum) return "max=";
  return reduction == Op::kMul ? "*=" : "+=";
}

absl::string_view Name(RangeSchedule schedule) {
  constexpr absl::string_view kNames[] = {"", "sequential", "threads", "lanes",
                                          "grid"};
  return kNames[static_cast<size_t>(schedule)];
}

Node StoreNode(Store store) {
  SourceLocation location = store.location;
  Tasklet tasklet;
  tasklet.stores.push_back(std::move(store));
  return {std::move(tasklet), std::move(location)};
}

void AddImplicitStates(Block& block) {
  Block result;
  bool state_is_open = false;
  for (Node& node : block) {
    const bool is_dataflow = node.As<Map>() || node.As<Tasklet>();
    if (is_dataflow) {
      if (!state_is_open) result.push_back({State{}});
      result.back().As<State>()->body.push_back(std::move(node));
    } else {
      if (!node.As<State>()) {
        for (Block* body : Bodies(node)) AddImplicitStates(*body);
      }
      result.push_back(std::move(node));
    }
    state_is_open = is_dataflow;
  }
  block = std::move(result);
}

absl::InlinedVector<Block*, 2> Bodies(Node& node) {
  return BodiesOf<Block>(node);
}

absl::InlinedVector<const Block*, 2> Bodies(const Node& node) {
  return BodiesOf<const Block>(node);
}

absl::Span<const Range> RangesOf(const Node& node) {
  if (const auto* map = node.As<Map>()) return map->ranges;
  if (const auto* loop = node.As<Loop>()) return {&loop->range, 1};
  return {};
}

bool HoldsMap(absl::Span<const Node> nodes) {
  bool found = false;
  ForEachNode(nodes, [&](const Node& node) {
    found = found || node.As<Map>() != nullptr;
  });
  return found;
}

bool HoldsSchedule(absl::Span<const Node> nodes) {
  bool found = false;
  ForEachNode(nodes, [&](const Node& node) {
    for (const Range& range : RangesOf(node)) {
      found = found || range.schedule != RangeSchedule::kByPosition;
    }
  });
  return found;
}

std::vector<ExprId*> MutableRoots(Node& node) {
  std::vector<ExprId*> roots;
  ForEachRoot(node, [&](ExprId& root) { roots.push_back(&root); });
  return roots;
}

std::vector<ExprId> Roots(const Node& node) {
  std::vector<ExprId> roots;
  ForEachRoot(node, [&](ExprId root) { roots.push_back(root); });
  return roots;
}

std::vector<ExprId> Roots(const Tasklet& tasklet) {
  std::vector<ExprId> roots;
  ForEachStoreRoot(tasklet, [&](ExprId root) { roots.push_back(root); });
  return roots;
}

void ForEachNode(Block& block, absl::FunctionRef<void(Node&)> visit) {
  CountVisits(block.size());
  for (Node& node : block) {
    visit(node);
    for (Block* body : Bodies(node)) ForEachNode(*body, visit);
  }
}

void ForEachNode(absl::Span<const Node> nodes,
                 absl::FunctionRef<void(const Node&)> visit) {
  CountVisits(nodes.size());
  for (const Node& node : nodes) {
    visit(node);
    for (const Block* body : Bodies(node)) ForEachNode(*body, visit);
  }
}

}  // namespace mechfuse
