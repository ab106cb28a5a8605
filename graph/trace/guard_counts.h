// Counts how often guards (graph/analysis/guard.h) fail in compiled CPU code,
// by the source line of the formula that is to blame.
#ifndef MECHFUSE_GRAPH_TRACE_GUARD_COUNTS_H_
#define MECHFUSE_GRAPH_TRACE_GUARD_COUNTS_H_

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

namespace mechfuse::trace {

// In traces, a run of this category counts the failures at the line that it
// names.
inline constexpr char kGuard[] = "guard";

// Generated code calls `hear` when `count` points have failed a guard. `line`
// is a position in its list of lines, such as "mod/Ih.mod:34".
struct GuardListener {
  void (*hear)(void* context, int line, int count);
  void* context;
};

// The failures at each line, for a report. Any thread may use it.
class GuardTotals {
 public:
  void Add(const std::string& line, int64_t count);
  std::map<std::string, int64_t> Read(bool clear = false);

 private:
  std::mutex mutex_;
  std::map<std::string, int64_t> totals_;
};

// The failures of one call at a time.
class GuardCounts {
 public:
  // The call's threads may use it at once.
  GuardListener listener() { return {Hear, this}; }

  // After the call: moves its failures to `totals`, unless that is null, and to
  // the traces that are being recorded. Returns their number.
  int64_t Collect(std::span<const char* const> lines, GuardTotals* totals) {
    return has_failures_ ? Move(lines, totals) : 0;
  }

  // Needed only before a call with several threads.
  void Reserve(size_t lines) { counts_.resize(lines); }

 private:
  static void Hear(void* context, int line, int count);
  int64_t Move(std::span<const char* const> lines, GuardTotals* totals);

  bool has_failures_ = false;
  std::vector<int64_t> counts_;
};

}  // namespace mechfuse::trace

#endif  // MECHFUSE_GRAPH_TRACE_GUARD_COUNTS_H_
