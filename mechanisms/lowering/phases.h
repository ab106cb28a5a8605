// Lowers whole phases: all mechanisms' entry points, in the order in which
// their simulators call them. Both forms of the graph (lower.h) and merged
// files are put together from these.
#ifndef MECHFUSE_MECHANISMS_LOWERING_PHASES_H_
#define MECHFUSE_MECHANISMS_LOWERING_PHASES_H_

#include <vector>

#include "mechfuse/mechanisms/lowering/driver.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"

namespace mechfuse::lowering {

// One map of a phase: a mechanism's entry point or, with no instance, the
// simulator's own work, such as clearing the sums.
struct Piece {
  Block code;
  Instance* instance = nullptr;
  EntryPoint entry = EntryPoint::kInitial;
  // Whether, in a branched cell, its sites write to one place and so take
  // turns.
  bool is_sequential = false;
};
using Pieces = std::vector<Piece>;

Block Joined(const Pieces& pieces);

class Phases {
 public:
  explicit Phases(Driver& driver);

  // The INITIAL blocks, and then NEURON's one evaluation of the currents.
  // NEURON delivers the events that are due at once between the two.
  Pieces InitialValues(Term t);
  Pieces InitialCurrents(Term t);
  Pieces Initialization(Term t);  // Both.
  Pieces Currents(Term t);
  Pieces States(Term t);
  Pieces Events(Term t);

 private:
  using Group = std::vector<Instance*>;

  void Call(const Group& group, EntryPoint entry, Term t, Pieces& pieces);
  void Update(absl::string_view name, absl::FunctionRef<void(MapBuilder&)> emit,
              Pieces& pieces);
  void ClearSums(Pieces& pieces);
  void WriteArborIons(Term t, Pieces& pieces);

  Compartment& compartment_;
  const Ions& ions_;
  Group neuron_;
  Group arbor_;  // Density, point and junction mechanisms.
  Group reversal_;
  Group voltage_;
  Group all_;
  bool may_jump_states_ = true;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_PHASES_H_
