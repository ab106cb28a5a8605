#include "mechfuse/mechanisms/lowering/work_bounds.h"

#include <algorithm>
#include <memory>

#include "mechfuse/graph/census.h"
#include "mechfuse/graph/visits.h"
#include "mechfuse/graph/work_bounds.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse {

struct LoweringCensus {
  struct Trial {
    Census graph;
    Amount visits;
  };

  std::optional<Trial> with_tables;
  std::optional<Trial> without_tables;
};

namespace {

using Trial = LoweringCensus::Trial;

// An upper bound on what lowering among other mechanisms adds for each ion (its
// reset, Nernst potential and conductance), and on what the stand-alone form
// adds.
constexpr Census kFixture = {.nodes = 24,
                             .stores = 16,
                             .terms = 120,
                             .names = 32,
                             .accesses = 48,
                             .indices = 64,
                             .text = 32,
                             .pooled = 64};

absl::StatusOr<lowering::Model> Try(const Mechanism& mechanism, bool use_tables,
                                    std::vector<Diagnostic>* diagnostics,
                                    std::optional<Trial>& trial) {
  const uint64_t before = VisitsSoFar();
  absl::StatusOr<lowering::Model> model =
      lowering::LowerModel({mechanism}, {.use_tables = use_tables},
                           lowering::Form::kHostDriven, diagnostics);
  const uint64_t visits = VisitsSoFar() - before;
  if (model.ok()) trial = Trial{TakeCensus(model->graph), visits};
  return model;
}

}  // namespace

absl::StatusOr<lowering::Model> LowerAndTakeCensus(
    Mechanism& mechanism, std::vector<Diagnostic>& diagnostics) {
  const auto census = std::make_shared<LoweringCensus>();
  absl::StatusOr<lowering::Model> model =
      Try(mechanism, true, &diagnostics, census->with_tables);
  const auto& blocks = mechanism.module->program.blocks;
  if (model.ok() &&
      std::any_of(blocks.begin(), blocks.end(), lowering::HasTable)) {
    // If it fails, so will lowering it that way, and with the reason.
    Try(mechanism, false, nullptr, census->without_tables)
        .status()
        .IgnoreError();
  } else {
    census->without_tables = census->with_tables;
  }
  mechanism.census = census;
  return model;
}

std::optional<Work> WorkOfLowering(absl::Span<const Mechanism> mechanisms,
                                   const LowerOptions& options) {
  Census all = kFixture;
  Amount visits;
  for (const Mechanism& mechanism : mechanisms) {
    if (mechanism.census == nullptr) return std::nullopt;
    const std::optional<Trial>& trial = options.use_tables
                                            ? mechanism.census->with_tables
                                            : mechanism.census->without_tables;
    if (!trial) return std::nullopt;
    Census own = trial->graph;
    own.text += mechanism.name.size();  // It may have been renamed.
    for (const IonInfo& ion : mechanism.ions) {
      own = own + kFixture;
      own.text += ion.name.size();
    }
    all = all + own;
    visits += trial->visits;
  }
  // While it is built, parts of the graph are held twice. Four walks find what
  // is carried and what is used, in either form.
  const Work graph = WorkOfGraph(all);
  return graph + Temporary(graph + WorkOfAccesses(all)) + 4 * WorkOfWalk(all) +
         Work{visits};
}

}  // namespace mechfuse
