#include "mechfuse/transforms/auto_optimize.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/work_bounds.h"
#include "mechfuse/transforms/interstate/constant_binding.h"
#include "mechfuse/transforms/interstate/loop_hoisting.h"
#include "mechfuse/transforms/interstate/simplify.h"
#include "mechfuse/transforms/interstate/state_fusion.h"
#include "mechfuse/transforms/interstate/time_blocking.h"
#include "mechfuse/transforms/intrastate/common_subexpressions.h"
#include "mechfuse/transforms/intrastate/constant_folding.h"
#include "mechfuse/transforms/intrastate/contraction.h"
#include "mechfuse/transforms/intrastate/copy_removal.h"
#include "mechfuse/transforms/intrastate/dead_code.h"
#include "mechfuse/transforms/intrastate/fast_math.h"
#include "mechfuse/transforms/intrastate/guarded_algebra.h"
#include "mechfuse/transforms/intrastate/hoisting.h"
#include "mechfuse/transforms/intrastate/layout.h"
#include "mechfuse/transforms/intrastate/loop_blocking.h"
#include "mechfuse/transforms/intrastate/loop_forwarding.h"
#include "mechfuse/transforms/intrastate/map_collapsing.h"
#include "mechfuse/transforms/intrastate/map_fusion.h"
#include "mechfuse/transforms/intrastate/map_promotion.h"
#include "mechfuse/transforms/intrastate/privatization.h"
#include "mechfuse/transforms/intrastate/range_splitting.h"
#include "mechfuse/transforms/intrastate/select_sinking.h"
#include "mechfuse/transforms/intrastate/store_forwarding.h"
#include "mechfuse/transforms/intrastate/tasklet_grouping.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

constexpr PassKind kIntra = PassKind::kIntrastate;
constexpr PassKind kInter = PassKind::kInterstate;

bool PromoteToRegisters(Graph& graph, PassContext& context) {
  bool changed = PrivatizeTransients(graph, context);
  changed = ForwardAcrossLoops(graph, context) || changed;
  return ForwardStores(graph, context) || changed;
}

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
      chosen.push_back({"constants", {known.front()}});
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
  const Pass bind{"constant-binding", kInter,
                  "binds arguments to given constants", BindConstants,
                  WorkOfBindingConstants};
  const Pass simplify{"simplify", kInter, "removes idle control flow", Simplify,
                      WorkOfPruning};
  const Pass states{"state-fusion", kInter, "joins consecutive states",
                    FuseStates, WorkOfStateFusion};
  const Pass registers{"register-promotion", kIntra,
                       "keeps data in registers instead of arrays",
                       PromoteToRegisters, WorkOfRegisterPromotion};
  const Pass fold{"constant-folding", kIntra,
                  "evaluates constants and exact identities", FoldConstants,
                  WorkOfFolding};
  const Pass dead{"dead-code-elimination", kIntra,
                  "removes what no result depends on", EliminateDeadCode,
                  WorkOfDeadCodeElimination};
  const Pass maps{"map-fusion", kIntra, "fuses producers into their consumers",
                  FuseMaps, WorkOfMapFusion};
  const Pass copies{"copy-removal", kIntra, "removes copies and their buffers",
                    RemoveCopies, WorkOfCopyRemoval};
  const Pass promote{"map-promotion", kIntra,
                     "recomputes a producer of fewer dimensions", PromoteMaps,
                     WorkOfMapPromotion};
  const Pass trivial{"trivial-map-elimination", kIntra,
                     "removes maps and kernels of one point",
                     EliminateTrivialMaps, WorkOfTrivialMapElimination};
  const Pass parallel{"parallel-map-fusion", kIntra,
                      "fuses independent maps over the same points",
                      FuseParallelMaps, WorkOfParallelMapFusion};
  const Pass split{"range-splitting", kIntra,
                   "fuses maps over the points that they share", SplitRanges,
                   WorkOfRangeSplitting};
  const Pass time{"time-blocking", kInter, "moves a time loop into its map",
                  BlockTimeLoops, WorkOfTimeBlocking};
  const Pass algebra{"fast-math", kIntra,
                     "trades divisions and powers for products",
                     SimplifyAlgebra, WorkOfAlgebra};
  const Pass common{"common-subexpression-elimination", kIntra,
                    "shares terms that differ in operand order",
                    EliminateCommonSubexpressions, WorkOfFolding};
  const Pass sink{"select-sinking", kIntra,
                  "does the work of both sides of a select once", SinkSelects,
                  WorkOfSelectSinking};
  const Pass guarded{"guarded-algebra", kIntra,
                     "shares exponentials and divisions, under a guard",
                     GuardAlgebra, WorkOfGuardedAlgebra};
  const Pass loops{"loop-hoisting", kInter,
                   "moves invariant terms out of loops of states",
                   HoistFromLoops, WorkOfHoisting};
  const Pass hoist{"uniform-hoisting", kIntra,
                   "moves uniform terms out of maps and their loops",
                   HoistUniformTerms, WorkOfHoisting};
  const Pass order{"iteration-order", kIntra,
                   "puts the contiguous dimension last", OrderIterations,
                   WorkOfIterationOrder};
  const Pass strides{"transient-strides", kIntra,
                     "lays transients out to suit their maps",
                     ChooseTransientStrides, WorkOfTransientStrides};
  const Pass block{"loop-blocking", kIntra,
                   "hoists what does not depend on one dimension", BlockLoops,
                   WorkOfLoopBlocking};
  const Pass recompute{"recomputation", kIntra,
                       "computes a cheap transient at each of its reads",
                       RecomputeTransients, WorkOfRecomputation};
  const Pass tile{"scan-tiling", kIntra,
                  "runs a scan for a tile of columns at once", TileScans,
                  WorkOfScanTiling};
  const Pass contract{"contraction", kIntra, "forms fused multiply-adds",
                      ContractProducts, WorkOfAlgebra};
  const Pass collapse{"map-collapsing", kIntra,
                      "gives a GPU's threads the ranges of nested maps",
                      CollapseMaps, WorkOfMapCollapsing};
  const Pass group{"tasklet-grouping", kIntra,
                   "gives a GPU's one-thread work one launch", GroupTasklets,
                   WorkOfTaskletGrouping};

  const Round producers = {
      {"control", {bind, simplify, states}},
      // Before fusion, so that dead work neither forbids nor weighs on it.
      {"clean", {registers, fold, dead}},
      {"fuse", {maps, copies, promote, trivial}},
  };
  // After promotion, whose producers this would tie together.
  const Round neighbours = {
      {"fuse", {recompute, parallel, maps, split}},
      {"clean", {registers, fold, dead}},
  };
  // Once the loop's body has become one map.
  const Round steps = {{"block", {time}}, {"clean", {registers, dead}}};
  const Round arithmetic = {{"algebra", {algebra, fold, common, sink}}};
  // After what needs no guard, against which its gain is measured, and before
  // hoisting, for which it groups terms.
  const Round rates = {{"guard", {guarded}}};
  const Round schedule = {
      // Before hoisting, which would put terms between the maps of a nest.
      {"gpu", {collapse, group}},
      // Out of loops first, so that a term moves only once.
      {"hoist from loops", {loops}},
      // Blocking depends on the order, and ends the chance of further fusion.
      {"schedule", {hoist, order, strides, block, tile}},
      // Last, as it hides the products that the others look for.
      {"finish", {contract}},
  };
  return {{producers, neighbours, steps, arithmetic, rates, schedule}};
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
