#include "mechfuse/codegen/cpu/instruction_order.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/codegen/common/instruction_cost.h"
#include "mechfuse/graph/op_traits.h"

namespace mechfuse {
namespace {

ExprList OperandsOf(const Store& store) {
  ExprList operands = store.target.indices;
  operands.push_back(store.value);
  return operands;
}

// How far ahead of the first waiting step another may be taken from. This
// bounds the values that interleaving keeps live, of which each part has its
// own.
size_t WindowFor(int parts) { return parts > 1 ? 64 : 128; }

// The divider takes no new vector for as long as this many instructions take.
constexpr int kDividerTime = 32;

// Of one step. A stage's latency is overstated, which interleaves more of them.
int Cost(Op op) {
  return TraitsOf(op).cost.instructions / (ComesInStages(op) ? kStages : 1);
}
int Delay(Op op) { return ComesInStages(op) ? 50 : TraitsOf(op).cost.latency; }

// List scheduling for a machine that issues in order: the next step is the
// first whose operands are ready or, failing that, the one that waits least.
class ListScheduler {
 public:
  ListScheduler(const ExprPool& exprs, const std::vector<Step>& steps,
                int parts)
      : parts_(parts) {
    absl::flat_hash_map<ExprId, size_t> definition;
    absl::flat_hash_map<DataId, std::vector<size_t>> accesses;
    for (const Step& step : steps) {
      const size_t index = tasks_.size();
      Task& task = tasks_.emplace_back(Task{step});
      for (const ExprId operand :
           step.expr ? exprs[*step.expr].operands : OperandsOf(*step.store)) {
        task.needs.push_back(definition.at(operand));
      }
      if (!step.expr) {
        std::vector<size_t>& earlier = accesses[step.store->target.data];
        task.needs.insert(task.needs.end(), earlier.begin(), earlier.end());
        earlier = {index};
        continue;
      }
      const Expr& expr = exprs[*step.expr];
      if (expr.op == Op::kLoad) accesses[expr.data()].push_back(index);
      task.op = expr.op;
      task.on_demand =
          IsLeaf(expr.op) && absl::c_all_of(expr.operands, [&](ExprId id) {
            return exprs[id].op == Op::kConstant || exprs[id].op == Op::kSymbol;
          });
      for (int k = 1; k < kStages && ComesInStages(expr.op); ++k) {
        tasks_.back().step.is_partial = true;
        tasks_.push_back({step, {tasks_.size() - 1}, expr.op});
      }
      definition[*step.expr] = tasks_.size() - 1;
    }
  }

  std::vector<Step> Run() && {
    std::vector<size_t> window;
    for (size_t next = 0; next < tasks_.size() || !window.empty();) {
      for (; next < tasks_.size() &&
             (window.empty() || next < window.front() + WindowFor(parts_));
           ++next) {
        if (!tasks_[next].on_demand) window.push_back(next);
      }
      const auto best = absl::c_min_element(
          window, [&](size_t a, size_t b) { return Start(a) < Start(b); });
      clock_ = Start(*best);
      Issue(tasks_[*best]);
      window.erase(best);
    }
    return std::move(order_);
  }

 private:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  struct Task {
    Step step;
    absl::InlinedVector<size_t, 3> needs;
    Op op = Op::kLoad;  // A store costs as a load does.
    // Leaves and plain loads wait for their first use, as they only fill
    // registers.
    bool on_demand = false;
    int64_t finish = kNever;
  };

  int64_t Start(size_t index) const {
    int64_t start = clock_;
    if (tasks_[index].op == Op::kDiv) start = std::max(start, divider_free_);
    for (const size_t need : tasks_[index].needs) {
      if (!tasks_[need].on_demand) start = std::max(start, tasks_[need].finish);
    }
    return start;
  }

  void Issue(Task& task) {
    for (const size_t need : task.needs) {
      if (tasks_[need].finish == kNever) Issue(tasks_[need]);
    }
    order_.push_back(task.step);
    task.finish = clock_ + Delay(task.op);
    if (task.op == Op::kDiv) {
      divider_free_ = clock_ + int64_t{parts_} * kDividerTime;
      task.finish += int64_t{parts_ - 1} * kDividerTime;
    }
    if (!task.on_demand) clock_ += int64_t{parts_} * Cost(task.op);
  }

  int parts_;
  std::vector<Task> tasks_;
  std::vector<Step> order_;
  int64_t clock_ = 0;
  int64_t divider_free_ = 0;
};

// Post-order, but for a last store that only sums up or tests what the others
// compute, as a guard's does. Left to the end it would keep all of that live,
// so each of its operations follows the last value that it needs.
std::vector<ExprId> OrderOfValues(const ExprPool& exprs,
                                  const Tasklet& tasklet) {
  std::vector<ExprId> roots;
  size_t early_roots = 0;
  for (const Store& store : tasklet.stores) {
    early_roots = roots.size();
    for (const ExprId operand : OperandsOf(store)) roots.push_back(operand);
  }
  std::vector<ExprId> all = exprs.PostOrder(roots);
  const size_t early = exprs.PostOrder({roots.data(), early_roots}).size();

  absl::flat_hash_map<ExprId, size_t> turn;  // None for what can wait.
  std::vector<std::vector<ExprId>> followers(early);
  for (size_t k = 0; k < all.size(); ++k) {
    const Expr& expr = exprs[all[k]];
    if (k < early) {
      if (!IsLeaf(expr.op)) turn[all[k]] = k;
      continue;
    }
    if (expr.op == Op::kDiv || IsFunction(expr.op)) return all;
    for (const ExprId operand : expr.operands) {
      if (!turn.contains(operand)) continue;
      const size_t after = turn[operand];
      turn[all[k]] = std::max(turn[all[k]], after);
    }
    if (turn.contains(all[k])) followers[turn[all[k]]].push_back(all[k]);
  }
  std::vector<ExprId> sequence;
  for (size_t k = 0; k < early; ++k) {
    sequence.push_back(all[k]);
    sequence.insert(sequence.end(), followers[k].begin(), followers[k].end());
  }
  sequence.insert(sequence.end(), roots.begin(), roots.end());
  return exprs.PostOrder(sequence);
}

}  // namespace

std::vector<Step> DepthFirst(const ExprPool& exprs, const Tasklet& tasklet) {
  const std::vector<ExprId> order = OrderOfValues(exprs, tasklet);
  absl::flat_hash_map<ExprId, size_t> position;
  absl::flat_hash_map<DataId, size_t> last_access;
  for (size_t i = 0; i < order.size(); ++i) {
    position[order[i]] = i;
    const Expr& expr = exprs[order[i]];
    if (expr.op == Op::kLoad) last_access[expr.data()] = i;
  }

  std::vector<Step> steps;
  std::vector<std::vector<const Store*>> stores_after(order.size());
  size_t next = 0;
  for (const Store& store : tasklet.stores) {
    size_t computed = 0;
    for (const ExprId operand : OperandsOf(store)) {
      computed = std::max(computed, position[operand]);
    }
    size_t& slot = last_access[store.target.data];
    slot = std::max(slot, computed);
    if (slot < next) {
      steps.push_back({&store});
      continue;
    }
    stores_after[slot].push_back(&store);
    for (; next <= computed; ++next) {
      steps.push_back({&store, order[next]});
      for (const Store* due : stores_after[next]) steps.push_back({due});
    }
  }
  return steps;
}

std::vector<Step> Interleaved(const ExprPool& exprs, const Tasklet& tasklet,
                              int parts) {
  return ListScheduler(exprs, DepthFirst(exprs, tasklet), parts).Run();
}

}  // namespace mechfuse
