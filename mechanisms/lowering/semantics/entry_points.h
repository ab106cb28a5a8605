// The entry points of a mechanism: the pieces of it that a simulator calls,
// such as its currents or its states. neuron.cc and arbor.cc give each its
// meaning. A host runs them from its hooks, or joins them into phases
// (phases.h).
#ifndef MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_ENTRY_POINTS_H_
#define MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_ENTRY_POINTS_H_

#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

enum class EntryPoint {
  kInitial,
  kCurrents,
  kStates,
  kEvent,
  // NEURON's alone.
  kBeforeInitial,
  kAfterInitial,
  kBeforeBreakpoint,
  kAfterSolve,
  kBeforeStep,
  // Of NEURON's variable step (solvers/variable_step.h).
  kDerivatives,
  kCorrection,
  // Of a file with a TABLE (table_timing.h).
  kStartTables,
  kCheckTables,
  kRefillTables,
  // Arbor's alone.
  kFirstInitial,
  kWriteIons,
  kPostEvent,
};

// A state with the entry point's map; nothing if the mechanism has no such
// work.
Block LowerEntryPoint(Instance& instance, EntryPoint entry,
                      const Occasion& occasion);

// Helpers that neuron.cc and arbor.cc share.

// The variables that are summed into the membrane current.
std::vector<const nmodl::Variable*> CurrentsOf(const nmodl::Module& module);

// Adds to a sum over mechanisms, turning a point process's nA or uS into a
// density.
void AddToSum(Translator& translator, const Memlet& sum, Term amount);

// Runs the module's blocks of this kind.
void RunBlocks(Translator& translator, nmodl::BlockKind kind);

// RunSolves runs BREAKPOINT's SOLVE statements, and RunBreakpoint all its
// others.
void RunSolves(Translator& translator);
void RunBreakpoint(Translator& translator,
                   const Translator::Interceptor& interceptor = nullptr);
bool HasSolves(const nmodl::Module& module);
// BREAKPOINT's SOLVE statements. Wherever they stand in it, they run apart from
// the rest, and unconditionally.
nmodl::Body SolvesOf(const nmodl::Module& module);

// Each emits an entry point under one semantics, and returns false if the
// mechanism has nothing to do there.
bool EmitNeuronEntryPoint(Translator& translator, EntryPoint entry);
bool EmitArborEntryPoint(Translator& translator, EntryPoint entry);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SEMANTICS_ENTRY_POINTS_H_
