// What a trace adds up to. It counts every run, also those that did not fit in
// the timeline.
#ifndef MECHFUSE_GRAPH_TRACE_SUMMARY_H_
#define MECHFUSE_GRAPH_TRACE_SUMMARY_H_

#include <cstdint>
#include <string>
#include <vector>

namespace mechfuse::trace {

// The most runs that a timeline keeps, unless told otherwise.
inline constexpr int64_t kDefaultMaxRuns = 250'000;

// The arguments of a Kind.
struct Identity {
  std::string category;
  std::string name;
  std::vector<std::string> members;
  std::string detail;
};

struct Row : Identity {
  int64_t runs = 0;
  double seconds = 0;  // Summed over threads, with what is nested in it.
  int64_t amount = 0;
};

// How often one kernel was the next after another, on a thread or a stream.
struct Edge {
  int from;  // Positions among the rows.
  int to;
  int64_t count;
};

struct Summary {
  std::vector<Row> rows;  // The longest first.
  std::vector<Edge> edges;
  int64_t dropped = 0;  // Runs that the timeline lacks.
};

}  // namespace mechfuse::trace

#endif  // MECHFUSE_GRAPH_TRACE_SUMMARY_H_
