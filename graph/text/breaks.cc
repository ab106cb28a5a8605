#include "mechfuse/graph/text/breaks.h"

#include <utility>

namespace mechfuse {

LoopExit::LoopExit(Graph& graph, Map* map)
    : graph_(&graph), map_(map), done_(NewInteger("done")) {}

LoopExit::Integer LoopExit::NewInteger(absl::string_view name) const {
  if (map_ == nullptr) return graph_->AddSymbol(name, SymbolKind::kVariable);
  return map_->locals.emplace_back(
      graph_->AddData({std::string(name), DataType::kInt64, Storage::kLocal}));
}

ExprId LoopExit::ValueOf(Integer integer) const {
  return map_ == nullptr ? graph_->exprs().Symbol(std::get<SymbolId>(integer))
                         : graph_->Load(std::get<DataId>(integer));
}

Node LoopExit::Set(Integer integer, ExprId value) const {
  if (map_ != nullptr) return StoreNode({{std::get<DataId>(integer)}, value});
  return {InterstateEdge{std::get<SymbolId>(integer), value}};
}

Node LoopExit::Break() const { return Set(done_, graph_->exprs().Int(1)); }

ExprId LoopExit::GoesOn() const {
  ExprPool& exprs = graph_->exprs();
  return exprs.Make(Op::kEq, {ValueOf(done_), exprs.Int(0)});
}

bool LoopExit::IsBreak(const Node& node) const {
  if (const auto* edge = node.As<InterstateEdge>()) {
    return done_ == Integer(edge->variable);
  }
  const auto* tasklet = node.As<Tasklet>();
  return tasklet != nullptr && tasklet->stores.size() == 1 &&
         done_ == Integer(tasklet->stores[0].target.data);
}

bool LoopExit::SkipAfterBreaks(Block& block) const {
  Block result;
  Block* open = &result;
  bool has_break = false;
  for (Node& node : block) {
    if (open == nullptr) {
      result.push_back({Branch{GoesOn()}, node.location});
      open = &result.back().As<Branch>()->then_body;
    }
    bool breaks = IsBreak(node);
    if (node.As<Branch>() != nullptr) {
      for (Block* side : Bodies(node)) {
        breaks = SkipAfterBreaks(*side) || breaks;
      }
    }
    open->push_back(std::move(node));
    if (breaks) open = nullptr;
    has_break = has_break || breaks;
  }
  block = std::move(result);
  return has_break;
}

While LoopExit::FromRange(Loop loop, Block& before) const {
  ExprPool& exprs = graph_->exprs();
  const std::string name = graph_->symbol(loop.range.iterator).name;
  const Integer counter = NewInteger(name + ".now");
  const Integer end = NewInteger(name + ".end");
  before.push_back(Set(counter, loop.range.begin));
  before.push_back(Set(end, loop.range.end));
  const ExprId iterator = exprs.Symbol(loop.range.iterator);
  const ExprId now = ValueOf(counter);
  ForEachNode(loop.body, [&](Node& node) {
    exprs.Rewrite(MutableRoots(node), [&](ExprId original, ExprId rebuilt) {
      return original == iterator ? now : rebuilt;
    });
  });
  loop.body.push_back(Set(counter, exprs.Make(Op::kAdd, {now, exprs.Int(1)})));
  SkipAfterBreaks(loop.body);
  const ExprId within = exprs.Make(Op::kLt, {now, ValueOf(end)});
  return {exprs.Make(Op::kAnd, {GoesOn(), within}), std::move(loop.body)};
}

void LoopExit::RewriteLastLoop(Block& block) const {
  Node node = std::move(block.back());
  const size_t first = block.size() - 1;
  block.back() = Set(done_, graph_->exprs().Int(0));
  if (auto* loop = node.As<Loop>()) {
    node.kind = FromRange(std::move(*loop), block);
  } else {
    // The condition may load what is out of bounds once the loop has ended.
    auto& [condition, body] = *node.As<While>();
    SkipAfterBreaks(body);
    Node test{Branch{condition, std::move(body), {Break()}}, node.location};
    node.kind = While{GoesOn(), {std::move(test)}};
  }
  for (size_t i = first; i < block.size(); ++i) {
    block[i].location = node.location;
  }
  block.push_back(std::move(node));
}

}  // namespace mechfuse
