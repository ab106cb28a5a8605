#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"

#include <array>
#include <optional>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "mechfuse/mechanisms/lowering/coupling.h"
#include "mechfuse/mechanisms/lowering/translate/unset_locals.h"

namespace mechfuse::lowering {
namespace {

struct EntryPointTraits {
  EntryPoint entry;
  absl::string_view name;
  // If set, the entry point has this simulator's meaning in every file.
  // Otherwise the mechanism's own semantics apply.
  std::optional<Semantics> semantics;
};

constexpr auto kEntryPoints = std::to_array<EntryPointTraits>({
    {EntryPoint::kInitial, "initial"},
    {EntryPoint::kCurrents, "currents"},
    {EntryPoint::kStates, "states"},
    {EntryPoint::kEvent, "event"},
    {EntryPoint::kBeforeInitial, "before_initial", Semantics::kNeuron},
    {EntryPoint::kAfterInitial, "after_initial", Semantics::kNeuron},
    {EntryPoint::kBeforeBreakpoint, "before_breakpoint", Semantics::kNeuron},
    {EntryPoint::kAfterSolve, "after_solve", Semantics::kNeuron},
    {EntryPoint::kBeforeStep, "before_step", Semantics::kNeuron},
    {EntryPoint::kDerivatives, "derivatives", Semantics::kNeuron},
    {EntryPoint::kCorrection, "correction", Semantics::kNeuron},
    {EntryPoint::kStartTables, "start_tables", Semantics::kNeuron},
    {EntryPoint::kCheckTables, "check_tables", Semantics::kNeuron},
    {EntryPoint::kRefillTables, "refill_tables", Semantics::kNeuron},
    {EntryPoint::kFirstInitial, "first_initial"},
    {EntryPoint::kWriteIons, "write_ions", Semantics::kArbor},
    {EntryPoint::kPostEvent, "post_event"},
});

bool IsSolve(const nmodl::Statement& statement) {
  return std::holds_alternative<nmodl::Solve>(statement.node);
}

}  // namespace

nmodl::Body SolvesOf(const nmodl::Module& module) {
  nmodl::Body solves;
  if (const auto* block = module.FindBlock(nmodl::BlockKind::kBreakpoint)) {
    nmodl::ForEachStatement(block->body,
                            [&](const nmodl::Statement& statement) {
                              if (IsSolve(statement)) {
                                solves.push_back(statement);
                              }
                            });
  }
  return solves;
}

Block LowerEntryPoint(Instance& instance, EntryPoint entry,
                      const Occasion& occasion) {
  if (instance.diagnostics().halted()) return {};
  const EntryPointTraits& traits = *absl::c_find_if(
      kEntryPoints, [&](const auto& row) { return row.entry == entry; });
  const auto emit = traits.semantics.value_or(instance.mechanism().semantics) ==
                            Semantics::kArbor
                        ? EmitArborEntryPoint
                        : EmitNeuronEntryPoint;
  return instance.MapOverSites(traits.name, [&](MapBuilder& builder) {
    bool has_work = false;
    std::optional<Translator> translator;
    Block code = builder.Capture([&] {
      has_work = emit(translator.emplace(instance, builder, occasion), entry);
      if (instance.last_voltage) {
        builder.Set(*instance.last_voltage,
                    builder.Load(translator->voltage()));
      }
    });
    if (has_work) AppendWithUnsetChecks(*translator, std::move(code));
  });
}

std::vector<const nmodl::Variable*> CurrentsOf(const nmodl::Module& module) {
  std::vector<const nmodl::Variable*> currents;
  for (const nmodl::Variable& variable : module.variables) {
    if (variable.current != nmodl::CurrentRole::kNone ||
        (variable.ion && variable.ion->written &&
         variable.ion->quantity == nmodl::IonQuantity::kCurrent)) {
      currents.push_back(&variable);
    }
  }
  return currents;
}

void AddToSum(Translator& translator, const Memlet& sum, Term amount) {
  translator.builder().Accumulate(
      sum, translator.instance().coupling().AsDensity(translator, amount));
}

void RunBlocks(Translator& translator, nmodl::BlockKind kind) {
  for (const nmodl::Block& block :
       translator.instance().module().program.blocks) {
    if (block.kind == kind) translator.Run(block.body);
  }
}

void RunSolves(Translator& translator) {
  translator.Run(SolvesOf(translator.instance().module()));
}

void RunBreakpoint(Translator& translator,
                   const Translator::Interceptor& interceptor) {
  const nmodl::Block* block =
      translator.instance().module().FindBlock(nmodl::BlockKind::kBreakpoint);
  if (block == nullptr) return;
  translator.Run(block->body, {}, [&](const nmodl::Statement& statement) {
    return IsSolve(statement) || (interceptor && interceptor(statement));
  });
}

bool HasSolves(const nmodl::Module& module) {
  return !SolvesOf(module).empty();
}

}  // namespace mechfuse::lowering
