// Records passes, compiles, cache hits, copies and kernel runs, on all threads,
// into a file that Perfetto opens (docs/tracing.md).
//
//   MF_ASSIGN_OR_RETURN(Trace trace, Trace::Start("run.json"));
//   MF_RETURN_IF_ERROR(program.Run(arguments));
//   MF_ASSIGN_OR_RETURN(const trace::Summary summary, trace.Finish());
//   std::cout << ToString(summary);
#ifndef MECHFUSE_RUNTIME_TRACE_H_
#define MECHFUSE_RUNTIME_TRACE_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/graph/trace/summary.h"

namespace mechfuse {

// Traces may nest or overlap. Each takes every run that lies wholly within it.
class Trace {
 public:
  // Claims the file at once. The timeline keeps the first `max_runs` runs.
  static absl::StatusOr<Trace> Start(const std::filesystem::path& path,
                                     int64_t max_runs = trace::kDefaultMaxRuns);

  Trace(Trace&& other) noexcept : number_(std::exchange(other.number_, 0)) {}
  Trace& operator=(Trace&& other) noexcept;
  // Finishes the trace if nobody has, and then tells no one of an error.
  ~Trace();

  // Writes the file. A forked child gets an empty summary, and writes nothing.
  absl::StatusOr<trace::Summary> Finish();

 private:
  explicit Trace(int64_t number) : number_(number) {}

  int64_t number_;
};

namespace trace {

// A table for each category, kernels first.
std::string ToString(const Summary& summary);

// The kernels that ran, with their times and their order, for Graphviz.
std::string ToDot(const Summary& summary);

}  // namespace trace
}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_TRACE_H_
