#include "mechfuse/graph/analysis/run_length.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <vector>

#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/evaluation.h"

namespace mechfuse {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

class RunLength {
 public:
  RunLength(const Graph& graph, absl::Span<const int64_t> symbols, double limit)
      : graph_(graph), symbols_(symbols), left_(limit) {}

  // Takes `times` runs of the block from what is left.
  bool Spend(const Block& block, double times) {
    for (const Node& node : block) {
      if (node.As<While>() != nullptr) return false;
      left_ -= times * static_cast<double>(
                           1 + graph_.exprs().PostOrder(Roots(node)).size());
      const size_t depth = scope_.size();
      double inner = times;
      for (const Range& range : RangesOf(node)) {
        // An empty range inside a long one still leaves the long one to run.
        inner *= std::max(1.0, MostTrips(range));
        scope_.push_back(range);
      }
      left_ -= inner;
      if (left_ < 0) return false;
      for (const Block* body : Bodies(node)) {
        if (!Spend(*body, inner)) return false;
      }
      scope_.resize(depth);
    }
    return true;
  }

 private:
  double MostTrips(const Range& range) const {
    const std::optional<Affine> extent =
        Affine::Of(graph_.exprs(), range.end)
            .Plus(Affine::Of(graph_.exprs(), range.begin), -1);
    if (!extent) return kEndless;
    double most = ValueOf(*extent);
    if (most < kEndless) return most;
    for (const Affine& bound : Bounds(graph_, *extent, Side::kUpper, scope_)) {
      most = std::min(most, ValueOf(bound));
    }
    return most;
  }

  // Endless unless the argument symbols decide it.
  double ValueOf(const Affine& form) const {
    const auto input = [&](const Expr& leaf) -> std::optional<Value> {
      if (leaf.op != Op::kSymbol ||
          graph_.symbol(leaf.symbol()).kind != SymbolKind::kArgument) {
        return std::nullopt;
      }
      return Value::Int(symbols_[Index(leaf.symbol())]);
    };
    auto total = static_cast<double>(form.constant);
    for (const auto& [atom, coefficient] : form.summands) {
      const std::optional<Value> value =
          ValueGiven(graph_.exprs(), atom, input);
      if (!value) return kEndless;
      total += static_cast<double>(coefficient) *
               static_cast<double>(value->integer());
    }
    return total;
  }

  const Graph& graph_;
  const absl::Span<const int64_t> symbols_;
  double left_;
  std::vector<Range> scope_;
};

}  // namespace

bool EndsWithin(const Graph& graph, absl::Span<const int64_t> symbols,
                double limit) {
  return RunLength(graph, symbols, limit).Spend(graph.body(), 1);
}

}  // namespace mechfuse
