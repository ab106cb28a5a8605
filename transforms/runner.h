// Runs passes in order, and watches them. After every change it validates the
// graph and checks that its opaque calls are intact; it can also dump the graph
// and check its results. A fault names the pass that ran last.
#ifndef MECHFUSE_TRANSFORMS_RUNNER_H_
#define MECHFUSE_TRANSFORMS_RUNNER_H_

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/pass.h"
#include "mechfuse/transforms/report.h"

namespace mechfuse {

// Passes of one kind.
struct Stage {
  std::string name;
  std::vector<Pass> passes;
};

// Its stages repeat, in order, until none changes the graph.
using Round = std::vector<Stage>;

struct Pipeline {
  std::vector<Round> rounds;
  // Whether the rounds, too, repeat until nothing changes, so that a second run
  // finds nothing to do. Otherwise each pass runs just once.
  bool repeat = true;
};

// Files are named 000-input.sdfg, 001-<pass>.sdfg and so on, and passes.html
// shows them all. Those of an earlier dump in the same folder are removed.
struct DumpOptions {
  std::filesystem::path folder;  // Empty for no dumps.
  bool only_changes = false;
  bool graphviz = false;  // A .dot file beside each graph.
  bool timings = false;   // timings.tsv, with a row per run of a pass.
  // The code that the page shows for the result; see GenerateSource.
  std::function<absl::StatusOr<std::string>(const Graph&)> generate;
  // The files that the graph was read from, which a dump must leave alone.
  std::vector<std::filesystem::path> inputs;
};

struct RunnerOptions {
  PassSettings settings;
  DumpOptions dump;
  // Checking mode: interprets the graph on copies of these after every change,
  // and fails at the first pass that alters the results by more than rounding,
  // or that changes the graph and returns false.
  std::optional<Arguments> check;
  // On each run of a pass and each validation (adr/0007). A step that might
  // exceed them is an absl::ResourceExhaustedError or, if it is a pass and
  // `skip_over_budget` is set, a skip in the report.
  WorkLimits limits;
  bool skip_over_budget = false;
};

struct Optimized {
  Graph graph;
  Report report;
};

absl::StatusOr<Optimized> RunPipeline(Graph graph, const Pipeline& pipeline,
                                      const RunnerOptions& options = {});

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_RUNNER_H_
