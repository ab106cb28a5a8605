// Lowers a block of equations to code that evaluates them, which a solver can
// repeat as often as it needs.
#ifndef MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DYNAMICS_H_
#define MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DYNAMICS_H_

#include <optional>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/lowering/solvers/jacobian.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// The differential equation of one state: volume * state' = rate.
struct Evolution {
  Memlet state;
  Memlet rate;
  Term level;  // The state as this evaluation found it.
  Sparse volume;
};

// The state's derivative, after an evaluation.
inline Term Slope(const MapBuilder& builder, const Evolution& evolution) {
  const Term rate = builder.Load(evolution.rate);
  return evolution.volume ? rate / *evolution.volume : rate;
}

// A CONSERVE statement. It replaces the equation of the state `replaced`, and
// `defect` is zero when it holds.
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
  // For a kinetic scheme: the containers that carry only mass-action terms, and
  // whether every reaction is at most of first order in the states.
  DataSet mass_action;
  bool is_first_order = true;
  bool has_one_volume = true;
  // Set only if the scheme consists of transitions alone, none under an IF.
  std::optional<std::vector<Transition>> transitions;
};

// Null unless the statement is `x' = ...`.
const nmodl::Assignment* AsDifferentialEquation(
    const nmodl::Statement& statement);

// Lowers a DERIVATIVE or KINETIC block.
Dynamics ReadDynamics(Translator& translator, const nmodl::Block& block);

// A lowered NONLINEAR or LINEAR block. In a LINEAR block the unknowns are new
// locals, which stand for `states` within the equations only.
struct Equations {
  System system;
  std::vector<Memlet> states;
};
Equations ReadEquations(Translator& translator, const nmodl::Block& block);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_SOLVERS_DYNAMICS_H_
