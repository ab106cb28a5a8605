#include "mechfuse/transforms/analysis/call_counts.h"

#include <numeric>
#include <utility>

#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/evaluation.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

class Counter {
 public:
  Counter(const Graph& graph, const std::vector<int64_t>& symbols)
      : graph_(graph), symbols_(symbols.begin(), symbols.end()) {}

  CallCounts Count() && {
    Walk(graph_.body(), 1, /*in_state=*/false);
    return std::move(counts_);
  }

 private:
  void Walk(const Block& block, double times, bool in_state) {
    for (const Node& node : block) {
      KernelCount count{&node, times, 1, {}, symbols_};
      for (const Range& range : RangesOf(node)) Enter(range, count);
      if (count.points == 0 || IsRare(node)) continue;
      if (in_state) counts_.kernels.push_back(count);
      if (const auto* tasklet = node.As<Tasklet>()) Add(*tasklet, times);
      if (const auto* edge = node.As<InterstateEdge>()) {
        symbols_[Index(edge->variable)] = IntegerOf(edge->value);
      }
      for (const Block* body : BodiesTaken(node)) {
        Walk(*body, times * count.points, node.As<State>() != nullptr);
      }
    }
  }

  void Enter(const Range& range, KernelCount& count) {
    const std::optional<int64_t> begin = IntegerOf(range.begin);
    const std::optional<int64_t> end = IntegerOf(range.end);
    count.limits.insert(count.limits.end(), {begin, end});
    symbols_[Index(range.iterator)] = std::nullopt;
    if (!begin || !end) return;
    symbols_[Index(range.iterator)] = std::midpoint(*begin, *end);
    count.points *=
        *end > *begin ? static_cast<double>(*end) - static_cast<double>(*begin)
                      : 0;
  }

  absl::InlinedVector<const Block*, 2> BodiesTaken(const Node& node) const {
    const auto* branch = node.As<Branch>();
    if (branch == nullptr) return Bodies(node);
    const std::optional<int64_t> holds = IntegerOf(branch->condition);
    if (!holds) return Bodies(node);
    return {*holds != 0 ? &branch->then_body : &branch->else_body};
  }

  void Add(const Tasklet& tasklet, double times) {
    for (const Store& store : tasklet.stores) {
      const Data& data = graph_.data(store.target.data);
      counts_.bytes += times * BytesOf(data) * (store.accumulates ? 2 : 1);
      if (store.accumulates) counts_.evaluations[store.reduction] += times;
      if (store.accumulates && IsFloat(data.type)) counts_.operations += times;
    }
    for (const ExprId id : graph_.exprs().PostOrder(Roots(tasklet))) {
      const Expr& expr = graph_.exprs()[id];
      if (!IsLeaf(expr.op)) counts_.evaluations[expr.op] += times;
      if (expr.op == Op::kLoad) {
        counts_.bytes += times * BytesOf(graph_.data(expr.data()));
      } else if (IsComputation(expr.op) && IsFloat(expr.type)) {
        counts_.operations += times * (expr.op == Op::kMulAdd ? 2 : 1);
      }
    }
  }

  static double BytesOf(const Data& data) {
    if (data.storage == Storage::kLocal || data.shape.empty()) return 0;
    return static_cast<double>(SizeOf(data.type));
  }

  // Of an integer or a boolean; nothing if it depends on data.
  std::optional<int64_t> IntegerOf(ExprId root) const {
    const std::optional<Value> value = ValueGiven(
        graph_.exprs(), root, [&](const Expr& input) -> std::optional<Value> {
          if (input.op == Op::kLoad) return std::nullopt;
          const std::optional<int64_t> known = symbols_[Index(input.symbol())];
          return known ? Value::Int(*known) : std::optional<Value>();
        });
    return value ? value->integer() : std::optional<int64_t>();
  }

  const Graph& graph_;
  std::vector<std::optional<int64_t>> symbols_;
  CallCounts counts_;
};

}  // namespace

CallCounts CountCall(const Graph& graph, const std::vector<int64_t>& symbols) {
  return Counter(graph, symbols).Count();
}

}  // namespace mechfuse
