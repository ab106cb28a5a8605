// Runs graphs on every back end that this machine can run.
#ifndef MECHFUSE_TESTS_CODEGEN_BACKENDS_H_
#define MECHFUSE_TESTS_CODEGEN_BACKENDS_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/testing/sample.h"

namespace mechfuse {

struct Backend {
  // Each array ends at a page that faults, so that a stray lane is fatal.
  absl::Status Run(Sample& sample) const;

  std::string name;
  std::function<absl::Status(const Arguments&)> run;
};

// `graph` compiled for each of this CPU's instruction sets, for CUDA's test
// double, and for a GPU if there is one.
std::vector<Backend> CompileEverywhere(const Graph& graph);

// Expects them all to give the interpreter's result for each of `calls`.
void ExpectAgreement(const Graph& graph, const std::vector<SymbolValues>& calls,
                     double tolerance = 0);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_CODEGEN_BACKENDS_H_
