// A trace while it is recorded, and what becomes of it at the end.
#ifndef MECHFUSE_GRAPH_TRACE_RECORDING_H_
#define MECHFUSE_GRAPH_TRACE_RECORDING_H_

#include <atomic>
#include <chrono>
#include <deque>
#include <string>
#include <vector>

#include "mechfuse/graph/trace/thread_log.h"
#include "mechfuse/graph/trace/trace_file.h"

namespace mechfuse::trace {

struct Recording {
  Recording(const std::string& path, int64_t max_runs)
      : file(path), room(max_runs) {}

  TraceFile file;
  std::atomic<int64_t> room;
  const uint64_t start = Ticks();
  const std::chrono::system_clock::time_point date =
      std::chrono::system_clock::now();
  std::deque<ThreadLog> logs;
};

using Identities = std::vector<const Identity*>;  // By kind.

// Adds it up, and writes it in Chrome's trace format. No thread may still be
// adding to it.
Finished Conclude(Recording& recording, const Identities& kinds,
                  double nanoseconds_per_tick);

}  // namespace mechfuse::trace

#endif  // MECHFUSE_GRAPH_TRACE_RECORDING_H_
