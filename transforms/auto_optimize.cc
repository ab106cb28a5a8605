#include "mechfuse/transforms/auto_optimize.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/work_bounds.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

absl::StatusOr<Pass> FindPass(const std::string& name,
                              const std::vector<Pass>& known) {
  std::vector<std::string> names;
  for (const Pass& pass : known) {
    if (pass.name == name) return pass;
    names.push_back(pass.name);
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "there is no pass '", name, "'; ",
      DidYouMean(name, names, "choose from " + absl::StrJoin(names, ", "))));
}

absl::StatusOr<Pipeline> Assemble(const OptimizeOptions& options) {
  Pipeline pipeline = DefaultPipeline();
  std::vector<Pass> known = BuiltInPasses();
  for (const Pass& pass : options.extra_passes) {
    if (FindPass(pass.name, known).ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("two passes are named '", pass.name, "'"));
    }
    known.push_back(pass);
    pipeline.rounds.front().push_back({pass.name, {pass}});
  }
  if (options.passes) {
    Round chosen;
    // Constants that were asked for are bound whichever passes run.
    if (!options.settings.constants.empty()) {
      chosen.push_back({"constants", {ConstantBinding()}});
    }
    for (const std::string& name : *options.passes) {
      MF_ASSIGN_OR_RETURN(const Pass pass, FindPass(name, known));
      chosen.push_back({name, {pass}});
    }
    pipeline = {{std::move(chosen)}, /*repeat=*/false};
  }
  for (const std::string& name : options.disable) {
    MF_RETURN_IF_ERROR(FindPass(name, known).status());
    for (Round& round : pipeline.rounds) {
      for (Stage& stage : round) {
        std::erase_if(stage.passes,
                      [&](const Pass& pass) { return pass.name == name; });
      }
    }
  }
  return pipeline;
}

}  // namespace

Pipeline DefaultPipeline() {
  const Stage clean = {
      "clean", {RegisterPromotion(), ConstantFolding(), DeadCodeElimination()}};
  const Round producers = {
      {"control", {ConstantBinding(), Simplify(), StateFusion()}},
      // Before fusion, so that dead work neither forbids nor weighs on it.
      clean,
      {"loops", {LoopParallelization()}},
      {"fuse",
       {MapCollapsing(), MapFusion(), CopyRemoval(), MapPromotion(),
        TrivialMapElimination()}},
  };
  // After promotion, whose producers this would tie together.
  const Round neighbours = {
      {"fuse", {Recomputation(), ParallelMapFusion(), MapFusion()}},
      clean,
  };
  // After recomputation, which cannot take a producer that is split.
  const Round rims = {{"fuse", {RangeSplitting(), MapFusion()}}, clean};
  // Once the loop's body has become one map.
  const Round steps = {
      {"block", {TimeBlocking(), DoubleBuffering()}},
      {"clean", {RegisterPromotion(), DeadCodeElimination()}},
  };
  // Once no flat maps are left to fuse. A nest fuses only row by row.
  const Round sums = {
      {"nest", {IterationOrder(), ReductionNesting()}},
      {"fuse", {MapFusion(), RowFusion()}},
      clean,
  };
  // A stated schedule ends all fusion, and is the last word on a nest's shape.
  const Round nests = {
      {"enclose", {LoopEnclosure()}},
      {"shape",
       {TileFusion(), LaneChoice(), OperandPacking(), RegisterTiling(),
        ReductionSplitting(), RecurrenceForwarding(), WorkspacePromotion()}},
      clean,
  };
  const Round arithmetic = {
      {"algebra",
       {FastMath(), ConstantFolding(), CommonSubexpressionElimination(),
        SelectSinking()}},
  };
  // After what needs no guard, against which its gain is measured, and before
  // hoisting, for which it groups terms.
  const Round rates = {{"guard", {GuardedAlgebra()}}};
  const Round schedule = {
      {"gpu", {TaskletGrouping()}},
      // Out of loops first, so that a term moves only once.
      {"hoist from loops", {LoopHoisting()}},
      // Blocking depends on the order, and ends the chance of further fusion.
      {"schedule",
       {UniformHoisting(), IterationOrder(), TransientStrides(), LoopBlocking(),
        ScanTiling()}},
      // Last, as it hides the products that the others look for.
      {"finish", {Contraction()}},
  };
  return {{producers, neighbours, rims, steps, sums, steps, nests, arithmetic,
           rates, schedule}};
}

std::vector<Pass> BuiltInPasses() {
  std::vector<Pass> passes;
  for (const Round& round : DefaultPipeline().rounds) {
    for (const Stage& stage : round) {
      for (const Pass& pass : stage.passes) {
        if (std::none_of(passes.begin(), passes.end(), [&](const Pass& seen) {
              return seen.name == pass.name;
            })) {
          passes.push_back(pass);
        }
      }
    }
  }
  return passes;
}

absl::StatusOr<Optimized> AutoOptimize(const Graph& graph,
                                       const OptimizeOptions& options) {
  MF_ASSIGN_OR_RETURN(const Pipeline pipeline, Assemble(options));
  if (options.limits.any()) {
    MF_RETURN_IF_ERROR(CheckBudget(
        "copying the graph", WorkOfGraph(TakeCensus(graph)), options.limits));
  }
  return RunPipeline(graph, pipeline, options);
}

}  // namespace mechfuse
