#include "mechfuse/codegen/common/work_bounds.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/work_bounds.h"

namespace mechfuse {
namespace {

// The fixed text at the top of a file; the CPU's holds the vector library.
constexpr Amount kCpuPreludeBytes = 80 << 10;
constexpr Amount kCudaPreludeBytes = 12 << 10;

// An index evaluates an extent or a stride twice, and is then checked, scaled
// and added. The constants are the lines that the emitters frame each item in.
Amount Lines(const Census& c) {
  return c.terms + 4 * c.stores + 6 * c.nodes + 8 * (c.maps + c.ranges) +
         c.names + 2 * c.accesses + c.indices * (2 * c.index_terms + 4);
}

// A line has its indentation, a call, and up to four operands. Those are names,
// or index arithmetic that is named once it passes 48 bytes.
Amount BytesPerLine(const Census& c) {
  return 2 * (c.depth + c.scope + 3) + 48 + 4 * (48 + c.text);
}

// Scheduling and writing each node; for each access, a proof that it is in
// bounds, and for each index, walks of its extent, stride and message.
Work WorkOfEmitting(const Census& c) {
  const Work values{0, BytesFor<std::array<std::string, 6>>(c.node_terms)};
  return Temporary(values + WorkOfWalk(c)) + WorkOfWalk(c) +
         (c.accesses + 4 * c.indices) * WorkOfProof(c);
}

// Its contended sums, and the containers and symbols that it takes.
Work WorkOfKernels(const Census& c) {
  return Temporary(WorkOfRaceTest(c)) + Temporary(WorkOfAccesses(c)) +
         2 * WorkOfWalk(c) + 2 * c.indices * WorkOfProof(c);
}

// Each range looks through its body to see if it may run long or be vectorised.
// So does each branch, to see if it is a guard and what it bounds.
// Finding the locals that vary takes a walk of the map for each, at worst.
Work WorkOfCpuAnalyses(const Census& c) {
  const Work body =
      Temporary(WorkOfAccesses(c)) + WorkOfWalk(c) + c.indices * WorkOfProof(c);
  return 4 * (c.scope + c.depth + 1) * body + 8 * c.ranges * WorkOfProof(c) +
         Work{(c.locals + c.maps) * 2 * c.node_size};
}

// Each loop looks through its body for what to unroll and to reload, and each
// sum through its indices.
Work WorkOfCudaAnalyses(const Census& c) {
  return (2 * c.scope + 1) *
         (Temporary(WorkOfAccesses(c)) + c.indices * WorkOfProof(c));
}

}  // namespace

// The CPU goes through an innermost body three times: for whole vectors, for
// the last and for a fallback. It repeats the first for each interleaved
// vector, and the stages of a math function take the bytes of three lines. Text
// is built in strings that double, and is copied once into the file.
Work WorkOfGeneration(const Census& c, Target target) {
  const bool is_cpu = target == Target::kCpu;
  const Amount copies = is_cpu ? 3 : 1;
  const Amount lines =
      is_cpu ? (kMaxInterleave + 2) * (Lines(c) + 2 * c.terms) : Lines(c);
  const Amount source =
      (is_cpu ? kCpuPreludeBytes : kCudaPreludeBytes) + lines * BytesPerLine(c);
  const Amount faults = BytesFor<std::string>(c.accesses) +
                        c.accesses * 4 * BytesPerLine(c) + c.indices * 256;
  Work work = Work{0, 5 * source + 2 * faults, 5 * source + 2 * faults} +
              WorkOfKernels(c) + copies * WorkOfEmitting(c) +
              (is_cpu ? WorkOfCpuAnalyses(c) : WorkOfCudaAnalyses(c));
  work.retained = 2 * source + faults;
  work.output = source;
  return work;
}

absl::Status CheckGenerationBudget(const Graph& graph, Target target,
                                   const WorkLimits& limits) {
  if (!limits.any()) return absl::OkStatus();
  const Census census = TakeCensus(graph);
  MF_RETURN_IF_ERROR(
      CheckBudget("validation", WorkOfValidation(census), limits));
  const Work work = WorkOfGeneration(census, target) + WorkOfCoverage(census);
  return CheckBudget(absl::StrCat("generating ", Name(target), " code"), work,
                     limits);
}

}  // namespace mechfuse
