#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"

#include <array>
#include <optional>
#include <utility>
#include <variant>

#include "mechfuse/mechanisms/lowering/coupling.h"
#include "mechfuse/mechanisms/lowering/translate/unset_locals.h"

namespace mechfuse::lowering {
namespace {

constexpr auto kEntryPointNames = std::to_array<absl::string_view>(
    {"initial", "currents", "states", "event", "before_initial",
     "after_initial", "before_breakpoint", "after_solve", "before_step",
     "start_tables", "check_tables", "refill_tables", "first_initial",
     "write_ions", "post_event"});

bool IsSolve(const nmodl::Statement& statement) {
  return std::holds_alternative<nmodl::Solve>(statement.node);
}

// Wherever in BREAKPOINT they stand, they run on their own and unconditionally.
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

}  // namespace

Block LowerEntryPoint(Instance& instance, EntryPoint entry,
                      const Occasion& occasion) {
  if (instance.diagnostics().halted()) return {};
  // BEFORE and AFTER blocks, TABLEs and the writing of ions have one meaning.
  const bool is_neurons =
      entry >= EntryPoint::kBeforeInitial && entry <= EntryPoint::kRefillTables;
  const bool is_arbors =
      entry == EntryPoint::kWriteIons || (instance.is_arbor() && !is_neurons);
  const auto emit = is_arbors ? EmitArborEntryPoint : EmitNeuronEntryPoint;
  return instance.compartment().MapOverCells(
      instance.mechanism().name, kEntryPointNames[static_cast<size_t>(entry)],
      [&](MapBuilder& builder) {
        builder.set_location(instance.module().program.interface.name.location);
        bool has_work = false;
        std::optional<Translator> translator;
        Block code = builder.Capture([&] {
          has_work =
              emit(translator.emplace(instance, builder, occasion), entry);
        });
        if (has_work) AppendGuarded(*translator, std::move(code));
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
