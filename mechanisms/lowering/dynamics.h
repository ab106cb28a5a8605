// Reads a block of equations into code that a solver can run as often as it
// needs.
#ifndef MECHFUSE_MECHANISMS_LOWERING_DYNAMICS_H_
#define MECHFUSE_MECHANISMS_LOWERING_DYNAMICS_H_

#include <vector>

#include "mechfuse/mechanisms/lowering/jacobian.h"
#include "mechfuse/mechanisms/lowering/translator.h"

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
};

struct Dynamics {
  Block evaluation;  // Sets the rates.
  std::vector<Evolution> evolutions;
  std::vector<Conservation> conservations;
  // Of a kinetic scheme: the containers through which mass action alone passes,
  // and whether no reaction of a state is of higher order.
  DataSet mass_action;
  bool is_first_order = true;
  bool has_one_volume = true;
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

#endif  // MECHFUSE_MECHANISMS_LOWERING_DYNAMICS_H_
