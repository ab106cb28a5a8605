#include "mechfuse/mechanisms/neuron/inside/solver/tree_solve.h"

#include <algorithm>
#include <cstdint>
#include <queue>
#include <utility>

namespace mechfuse::nrn {
namespace {

constexpr int kNodesPerBatch = 512;
// How many rounds pass while a parent waits for its last child, and while a
// node waits for its sibling to update their parent. Both must be at least 1.
constexpr int kParentDelay = 6;
constexpr int kSiblingDelay = 2;

// A node that is not a root, as a task to schedule.
struct Elimination {
  int root = 0;
  // The task that waits for this one: the next lower sibling, else the parent.
  int successor = -1;
  int delay = 0;
  int waits_for = 0;
  int64_t path_to_root = 0;  // The sum of the delays from here on.
  int64_t earliest = 0;
};

// Task k is the node forest.begin + k.
std::vector<Elimination> Eliminations(const Forest& forest,
                                      const int* parents) {
  const int count = forest.end - forest.begin;
  std::vector<Elimination> tasks(count);
  // The highest child so far: of each task, and then of each root.
  std::vector<int> last_child(count + forest.roots_end - forest.roots_begin,
                              -1);
  for (int k = 0; k < count; ++k) {
    Elimination& task = tasks[k];
    const int parent = parents[forest.begin + k];
    const bool below_root = parent < forest.roots_end;
    const int place = below_root ? count + parent - forest.roots_begin
                                 : parent - forest.begin;
    task.root = below_root ? parent : tasks[place].root;
    const int sibling = std::exchange(last_child[place], k);
    if (sibling < 0 && below_root) continue;
    task.successor = sibling >= 0 ? sibling : place;
    task.delay = sibling >= 0 ? kSiblingDelay : kParentDelay;
    task.path_to_root = tasks[task.successor].path_to_root + task.delay;
    ++tasks[task.successor].waits_for;
  }
  return tasks;
}

// List scheduling: in each round, of the tasks whose operands have arrived, the
// two with the longest paths to their roots go first. Starts from `leaves`,
// which wait for nothing, and calls emit(j, k) for each round of their cells.
// A task that finds no partner is paired with itself.
template <typename Emit>
void ScheduleEliminations(std::vector<Elimination>& tasks,
                          const std::vector<int>& leaves, Emit emit) {
  // By the path's length, and by the negative of the earliest round.
  std::priority_queue<std::pair<int64_t, int>> ready;
  std::priority_queue<std::pair<int64_t, int>> pending;
  for (const int k : leaves) ready.emplace(tasks[k].path_to_root, k);
  int64_t now = 0;
  const auto take = [&] {
    const int k = ready.top().second;
    ready.pop();
    const Elimination& task = tasks[k];
    if (task.successor < 0) return k;
    Elimination& next = tasks[task.successor];
    next.earliest = std::max(next.earliest, now + task.delay);
    if (--next.waits_for == 0) pending.emplace(-next.earliest, task.successor);
    return k;
  };
  for (; !ready.empty() || !pending.empty(); ++now) {
    for (; !pending.empty() && -pending.top().first <= now; pending.pop()) {
      const int k = pending.top().second;
      ready.emplace(tasks[k].path_to_root, k);
    }
    if (ready.empty()) continue;
    const int first = take();
    emit(first, ready.empty() ? first : take());
  }
}

// One division of two lanes takes no longer than that of one.
using TwoLanes = double __attribute__((vector_size(16)));

}  // namespace

TreeSolve::TreeSolve(const Forest& forest, const int* parents) {
  std::vector<Elimination> tasks = Eliminations(forest, parents);
  const int cells = forest.roots_end - forest.roots_begin;
  std::vector<int> sizes(cells);
  std::vector<std::vector<int>> leaves(cells);
  for (int k = 0; k < std::ssize(tasks); ++k) {
    const int cell = tasks[k].root - forest.roots_begin;
    ++sizes[cell];
    if (tasks[k].waits_for == 0) leaves[cell].push_back(k);
  }
  const auto link = [&](int k) {
    return Link{forest.begin + k, parents[forest.begin + k]};
  };
  for (int cell = 0; cell < cells;) {
    const int first = cell;
    std::vector<int> starts;
    for (int size = 0; cell < cells && size < kNodesPerBatch; ++cell) {
      size += sizes[cell];
      starts.insert(starts.end(), leaves[cell].begin(), leaves[cell].end());
    }
    ScheduleEliminations(tasks, starts, [&](int j, int k) {
      rounds_.push_back({link(j), link(k)});
    });
    batches_.push_back({forest.roots_begin + first, forest.roots_begin + cell,
                        rounds_.size()});
  }
}

// A link without a partner goes by scalar code, whose result arrives sooner.
void TreeSolve::Solve(const Matrix& matrix) const {
  const auto [a, b, d, rhs] = matrix;
  const Round* first = rounds_.data();
  for (const Batch& batch : batches_) {
    const Round* const end = rounds_.data() + batch.rounds_end;
    for (const Round* round = first; round != end; ++round) {
      const auto [i, p] = (*round)[0];
      const auto [j, q] = (*round)[1];
      if (i == j) {
        const double factor = a[i] / d[i];
        d[p] -= factor * b[i];
        rhs[p] -= factor * rhs[i];
        continue;
      }
      const TwoLanes factor = TwoLanes{a[i], a[j]} / TwoLanes{d[i], d[j]};
      const TwoLanes new_d =
          TwoLanes{d[p], d[q]} - factor * TwoLanes{b[i], b[j]};
      const TwoLanes new_rhs =
          TwoLanes{rhs[p], rhs[q]} - factor * TwoLanes{rhs[i], rhs[j]};
      d[p] = new_d[0];
      d[q] = new_d[1];
      rhs[p] = new_rhs[0];
      rhs[q] = new_rhs[1];
    }
    for (int root = batch.roots_begin; root < batch.roots_end; ++root) {
      rhs[root] /= d[root];
    }
    for (const Round* round = end; round != first;) {
      --round;
      const auto [i, p] = (*round)[0];
      const auto [j, q] = (*round)[1];
      if (i == j) {
        rhs[i] = (rhs[i] - b[i] * rhs[p]) / d[i];
        continue;
      }
      const TwoLanes solution =
          (TwoLanes{rhs[i], rhs[j]} -
           TwoLanes{b[i], b[j]} * TwoLanes{rhs[p], rhs[q]}) /
          TwoLanes{d[i], d[j]};
      rhs[i] = solution[0];
      rhs[j] = solution[1];
    }
    first = end;
  }
}

}  // namespace mechfuse::nrn
