// The parts from which each form of the graph puts its phases together.
#ifndef MECHFUSE_MECHANISMS_LOWERING_ASSEMBLY_H_
#define MECHFUSE_MECHANISMS_LOWERING_ASSEMBLY_H_

#include <vector>

#include "mechfuse/mechanisms/lowering/driver.h"

namespace mechfuse::lowering {

Term AddArgumentSymbol(Graph& graph, absl::string_view name);

Block InTurn(std::initializer_list<Block> blocks);

// A state that sets scalars of the clock.
Block SetClock(absl::string_view name,
               absl::Span<const MapBuilder::Update> updates);

// Advances `t` by two half steps, so that it rounds as NEURON's does.
struct Tick {
  Tick(Compartment& compartment, bool keeps_start);

  Block code;
  Term midpoint;
  Term start;  // Of the step, if that is kept.
};

// `fills` fill the TABLEs of a mechanism. `refresh` does that, ahead of any
// phase, if it is initialisation or what they read has changed.
struct TableCode {
  Block fills;
  Block refresh;
};
TableCode LowerTables(Instance& instance, Term phase);

// Initialisation from its two parts. The host can run them apart if NEURON's
// events may be due between them (Model::start_part).
Block PausedForEvents(Compartment& compartment, Block values, Block currents);

// Runs the one of `cases` that `phase` picks.
Block ChosenBy(Term phase, std::vector<Block> cases);
// Likewise, and notes what all but initialisation write in Model::moving.
Block ChosenBy(Term phase, std::vector<Block> cases, Model& model);

// Makes the arrays that record calls of printf arguments. Otherwise they stay
// transients that nothing reads, so the optimiser removes them.
void KeepPrintedValues(Model& model);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_ASSEMBLY_H_
