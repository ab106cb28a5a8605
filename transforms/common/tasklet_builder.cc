#include "mechfuse/transforms/common/tasklet_builder.h"

#include <algorithm>
#include <utility>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/visits.h"

namespace mechfuse {

bool TaskletBuilder::Append(const Tasklet& next) {
  Node forwarded{next};
  bool known = true;
  graph_.exprs().Rewrite(MutableRoots(forwarded), [&](ExprId, ExprId id) {
    const Expr& expr = graph_.exprs()[id];
    if (expr.op != Op::kLoad) return id;
    const std::optional<ExprId> value = ValueOf(MemletOf(expr));
    known = known && value;
    return value.value_or(id);
  });
  if (!known) return false;
  for (Store& store : forwarded.As<Tasklet>()->stores) Add(std::move(store));
  return true;
}

std::optional<ExprId> TaskletBuilder::ValueOf(const Memlet& memlet) {
  const DataType type = graph_.data(memlet.data).type;
  std::optional<ExprId> value = facts_.zero.contains(memlet.data)
                                    ? graph_.exprs().Constant(Value::Zero(type))
                                    : graph_.Load(memlet);
  const auto positions = stores_by_data_.find(memlet.data);
  if (positions == stores_by_data_.end()) return value;
  for (const size_t position : positions->second) {
    const Store& store = *stores_[position];
    const Answer same = IsSameElement(graph_, store.target, memlet);
    if (same == Answer::kNo) continue;
    // A store to i32 drops bits that its value still has.
    if (same == Answer::kUnknown || type == DataType::kInt32) {
      value = std::nullopt;
    } else if (!store.accumulates) {
      value = store.value;
    } else if (value) {
      value = graph_.exprs().Make(store.reduction, {*value, store.value});
    }
  }
  return value;
}

Tasklet TaskletBuilder::Take() {
  Tasklet tasklet;
  for (std::optional<Store>& store : stores_) {
    if (store) tasklet.stores.push_back(*std::move(store));
  }
  stores_.clear();
  stores_by_data_.clear();
  return tasklet;
}

void TaskletBuilder::Add(Store store) {
  const DataId data = store.target.data;
  std::vector<size_t>& positions = stores_by_data_[data];
  const auto is_same = [&](size_t position) {
    return IsSameElement(graph_, stores_[position]->target, store.target) ==
           Answer::kYes;
  };
  CountVisits(positions.size());
  const auto earlier =
      std::find_if(positions.begin(), positions.end(), is_same);
  if (store.accumulates && !facts_.contended.contains(data)) {
    // A lone addition to an array stays one, since fusion may yet share it.
    if (earlier != positions.end() ||
        graph_.data(data).storage == Storage::kLocal) {
      if (const std::optional<ExprId> old = ValueOf(store.target)) {
        store.value = graph_.exprs().Make(store.reduction, {*old, store.value});
        store.accumulates = false;
      }
    }
  } else if (store.accumulates && facts_.may_reassociate &&
             earlier != positions.end() &&
             std::all_of(earlier, positions.end(), [&](size_t position) {
               return stores_[position]->accumulates &&
                      stores_[position]->reduction == store.reduction;
             })) {
    ExprId& sum = stores_[*earlier]->value;
    sum = graph_.exprs().Make(store.reduction, {sum, store.value});
    return;
  }
  if (!store.accumulates) {
    std::erase_if(positions, [&](size_t position) {
      if (!is_same(position)) return false;
      stores_[position].reset();
      return true;
    });
  }
  positions.push_back(stores_.size());
  stores_.emplace_back(std::move(store));
}

}  // namespace mechfuse
