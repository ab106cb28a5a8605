#include "mechfuse/codegen/cpu/exp_ranges.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/codegen/common/speculation.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/interval.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

struct FloatBounds : Interval {
  bool may_be_nan = true;
};

FloatBounds Intersection(FloatBounds a, FloatBounds b) {
  return {{std::max(a.low, b.low), std::min(a.high, b.high)},
          a.may_be_nan && b.may_be_nan};
}

// Of a float operation whose operands lie in `x`.
FloatBounds Result(Op op, DataType type, const std::vector<FloatBounds>& x) {
  if (op == Op::kMulAdd) {
    return Result(Op::kAdd, type, {Result(Op::kMul, type, {x[0], x[1]}), x[2]});
  }
  const std::vector<Interval> operands(x.begin(), x.end());
  const Interval exact = RangeOf(op, operands);
  if (op == Op::kMin || op == Op::kMax) {
    // They give the second operand if the first is NaN.
    return {x[0].may_be_nan ? RangeOf(Op::kSelect, {{}, exact, x[1]}) : exact,
            x[1].may_be_nan};
  }
  if (op == Op::kNeg || op == Op::kAbs) return {exact, x[0].may_be_nan};
  // pow can make a number of a NaN, and a divisor's zero has either sign.
  if (op == Op::kPow || (op == Op::kDiv && x[1].Smallest() == 0)) return {};
  if (op == Op::kSelect) return {exact, x[1].may_be_nan || x[2].may_be_nan};
  const bool keeps_numbers =
      op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kCast;
  return {RoundedOutwards(exact, type),
          !keeps_numbers || absl::c_any_of(x, [](const FloatBounds& operand) {
            return operand.may_be_nan || std::isinf(operand.Largest());
          })};
}

bool IsModerate(const Expr& exponential, const FloatBounds& exponent) {
  const bool is_narrow = exponential.type == DataType::kFloat32;
  if (exponential.op != Op::kExp2) {
    return exponent.Largest() <= (is_narrow ? 85 : 705);
  }
  return !exponent.may_be_nan && exponent.Largest() <= (is_narrow ? 122 : 1017);
}

class Search {
 public:
  explicit Search(const Graph& graph) : graph_(graph), exprs_(graph.exprs()) {}

  void Visit(const Block& block) {
    for (const Node& node : block) {
      if (const auto* tasklet = node.As<Tasklet>()) {
        if (&node != &block.back()) Speculate(*tasklet, *std::next(&node));
        Visit(*tasklet);
      } else if (const auto* branch = node.As<Branch>()) {
        Visit(*branch);
      } else {
        for (const Block* body : Bodies(node)) {
          Forget(*body);
          Visit(*body);
          Forget(*body);
        }
      }
    }
  }

  absl::flat_hash_set<Evaluation> found() && { return std::move(found_); }

 private:
  // Of a value: `time` is that of the last store to anything that it reads. Of
  // a condition's fact: the time at which it was tested.
  struct Dated {
    FloatBounds bounds;
    int64_t time = 0;
  };
  using Values = absl::flat_hash_map<ExprId, Dated>;

  // Each fact that was replaced, as it was before.
  using History = std::vector<std::pair<ExprId, Dated>>;

  void Collect(const Tasklet& tasklet, const Values& values) {
    for (const auto& [id, value] : values) {
      const Expr& expr = exprs_[id];
      if (IsExponential(expr.op) &&
          IsModerate(expr, values.at(expr.operands[0]).bounds)) {
        found_.insert({&tasklet, id});
      }
    }
  }

  // What feeds only results that a failed test discards may assume the test.
  void Speculate(const Tasklet& tasklet, const Node& next) {
    const std::optional<Speculation> speculation =
        SpeculationOf(graph_, tasklet, next);
    if (!speculation) return;
    const History history = Assume(speculation->tests);
    Collect(tasklet, Evaluate(Roots(tasklet)));
    for (const ExprId id : exprs_.PostOrder(speculation->kept)) {
      found_.erase({&tasklet, id});
    }
    Retract(history);
  }

  void Visit(const Tasklet& tasklet) {
    const Values values = Evaluate(Roots(tasklet));
    Collect(tasklet, values);
    ++now_;
    for (const Store& store : tasklet.stores) {
      const bool replaces = store.target.indices.empty() && !store.accumulates;
      stored_[store.target.data] = {
          replaces ? values.at(store.value).bounds : FloatBounds(), now_};
    }
  }

  History Assume(const std::vector<ExprId>& tests) {
    const Values values = Evaluate(tests);
    History replaced;
    const auto learn = [&](ExprId id, FloatBounds bounds) {
      const Dated known = facts_[id];
      replaced.emplace_back(id, known);
      if (known.time == now_) bounds = Intersection(bounds, known.bounds);
      facts_[id] = {Intersection(bounds, values.at(id).bounds), now_};
    };
    for (const ExprId id : tests) {
      const Expr& test = exprs_[id];
      if (!IsOrdering(test.op)) continue;
      const bool rises = test.op == Op::kLt || test.op == Op::kLe;
      const ExprId less = test.operands[rises ? 0 : 1];
      const ExprId more = test.operands[rises ? 1 : 0];
      if (!IsFloat(exprs_[less].type)) continue;
      const double high = values.at(more).bounds.high;
      learn(less, {{-HUGE_VAL, high}, false});
      learn(more, {{values.at(less).bounds.low, HUGE_VAL}, false});
      if (exprs_[less].op == Op::kAbs) {
        learn(exprs_[less].operands[0], {{-high, high}, false});
      }
    }
    return replaced;
  }

  void Retract(const History& history) {
    for (auto fact = history.rbegin(); fact != history.rend(); ++fact) {
      facts_[fact->first] = fact->second;
    }
  }

  void Visit(const Branch& branch) {
    const History history = Assume(Conjuncts(exprs_, branch.condition));
    Visit(branch.then_body);
    Forget(branch.then_body);
    Retract(history);
    Visit(branch.else_body);
    Forget(branch.else_body);
  }

  // For code that may or may not have run.
  void Forget(const Block& block) {
    ++now_;
    for (const DataId data : WrittenData(block)) stored_[data] = {{}, now_};
  }

  Values Evaluate(const std::vector<ExprId>& roots) {
    Values values;
    for (const ExprId id : exprs_.PostOrder(roots)) {
      const Expr& expr = exprs_[id];
      Dated value = expr.op == Op::kLoad ? stored_[expr.data()] : Dated();
      std::vector<FloatBounds> operands;
      for (const ExprId operand : expr.operands) {
        operands.push_back(values[operand].bounds);
        value.time = std::max(value.time, values[operand].time);
      }
      if (IsFloat(expr.type) && expr.op == Op::kConstant) {
        const double x = expr.constant().real();
        if (!std::isnan(x)) value.bounds = {{x, x}, false};
      } else if (IsFloat(expr.type) && expr.op != Op::kLoad) {
        value.bounds = Result(expr.op, expr.type, operands);
      }
      if (const auto fact = facts_.find(id);
          fact != facts_.end() && fact->second.time >= value.time) {
        value.bounds = Intersection(value.bounds, fact->second.bounds);
      }
      values[id] = value;
    }
    return values;
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  int64_t now_ = 0;
  absl::flat_hash_map<DataId, Dated> stored_;
  Values facts_;
  absl::flat_hash_set<Evaluation> found_;
};

}  // namespace

absl::flat_hash_set<Evaluation> ModerateExponentials(const Graph& graph,
                                                     const Block& body) {
  Search search(graph);
  search.Visit(body);
  return std::move(search).found();
}

}  // namespace mechfuse
