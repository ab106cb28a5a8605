// Runs graphs on every back end that the test program has.
#ifndef MECHFUSE_TESTS_CODEGEN_BACKENDS_H_
#define MECHFUSE_TESTS_CODEGEN_BACKENDS_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/testing/sample.h"

namespace mechfuse {

struct Backend {
  // Each array ends at a page that faults, so that a stray lane is fatal.
  absl::Status Run(Sample& sample) const;

  std::string name;
  std::function<absl::Status(const Arguments&)> run;
};

// With a block size and a tiling factor that vary from graph to graph.
absl::StatusOr<Program> CompileForCuda(const Graph& graph,
                                       const std::string& architecture);

// `graph` compiled for each back end. Each test program defines which they are:
// see every_backend.cc and tests/gpu/one_backend.cc.
std::vector<Backend> CompileEverywhere(const Graph& graph);

// Expects them all to give the interpreter's result for each of `calls`.
void ExpectAgreement(const Graph& graph, const std::vector<SymbolValues>& calls,
                     double tolerance = 0);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_CODEGEN_BACKENDS_H_
