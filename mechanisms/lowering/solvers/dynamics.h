// Reads a block of equations into code that a solver can run as often as it
// needs.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DYNAMICS_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DYNAMICS_H_

#include <optional>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/lowering/solvers/jacobian.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// volume * state' = rate.
struct Evolution {
  Memlet state;
  Memlet rate;
  Term level;  // The state as this evaluation found it.
  Sparse volume;
};

// Stands for the equation of one state, and is zero when it holds.
struct Conservation {
  size_t replaced;
  Term defect;
  Term total;
  // The states, if each is counted once; otherwise empty.
  std::vector<size_t> plain_terms;
};

// A reaction, in one direction, that turns one state into another.
struct Transition {
  size_t from;
  size_t to;
  Term rate;
};

struct Dynamics {
  std::string name;  // Of the block.
  Block evaluation;  // Sets the rates.
  std::vector<Evolution> evolutions;
  std::vector<Conservation> conservations;
  // The rates that modcc cannot differentiate, and so takes for constants.
  DataSet rates_without_jacobian;
  // Of a kinetic scheme: the containers through which mass action alone passes,
  // and whether no reaction of a state is of higher order.
  DataSet mass_action;
  bool is_first_order = true;
  bool has_one_volume = true;
  // If the scheme has nothing else, and no condition decides on any of them.
  std::optional<std::vector<Transition>> transitions;
};

// Null unless the statement is `x' = ...`.
const nmodl::Assignment* AsDifferentialEquation(
    const nmodl::Statement& statement);

// A DERIVATIVE or KINETIC block.
Dynamics ReadDynamics(Translator& translator, const nmodl::Block& block);

// A NONLINEAR or LINEAR block. The unknowns of the second are new locals, which
// stand for `states` in the equations only.
struct Equations {
  System system;
  std::vector<Memlet> states;
};
Equations ReadEquations(Translator& translator, const nmodl::Block& block);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DYNAMICS_H_
