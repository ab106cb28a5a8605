#include "mechfuse/graph/trace/guard_counts.h"

#include <utility>

#include "mechfuse/graph/trace/span.h"

namespace mechfuse::trace {

void GuardTotals::Add(const std::string& line, int64_t count) {
  const std::lock_guard lock(mutex_);
  totals_[line] += count;
}

std::map<std::string, int64_t> GuardTotals::Read(bool clear) {
  const std::lock_guard lock(mutex_);
  return clear ? std::exchange(totals_, {}) : totals_;
}

void GuardCounts::Hear(void* context, int line, int count) {
  GuardCounts& self = *static_cast<GuardCounts*>(context);
  if (line >= std::ssize(self.counts_)) self.Reserve(line + 1);
  __atomic_store_n(&self.has_failures_, true, __ATOMIC_RELAXED);
  __atomic_fetch_add(&self.counts_[line], count, __ATOMIC_RELAXED);
}

int64_t GuardCounts::Move(std::span<const char* const> lines,
                          GuardTotals* totals) {
  has_failures_ = false;
  int64_t all = 0;
  for (size_t k = 0; k < counts_.size(); ++k) {
    const int64_t count = std::exchange(counts_[k], 0);
    if (count == 0) continue;
    all += count;
    if (totals != nullptr) totals->Add(lines[k], count);
    if (IsOn()) const Scope mark(Kind(kGuard, lines[k]), count);
  }
  return all;
}

}  // namespace mechfuse::trace
