// The functions that a file may call without defining them. A FUNCTION or
// PROCEDURE of the same name takes precedence.
#ifndef MECHFUSE_MECHANISMS_NMODL_BUILTINS_H_
#define MECHFUSE_MECHANISMS_NMODL_BUILTINS_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace mechfuse::nmodl {

enum class BuiltinKind {
  kMath,    // Pure: exp, pow, exprelr, ... INT rounds toward zero.
  kEvent,   // net_send, net_move, net_event, state_discontinuity, at_time.
  kRandom,  // normrand, exprand, scop_random, set_seed, ...
  kOutput,  // printf: a string, then any number of values.
  kHost,    // Another service of NEURON's, such as nrn_ghk or nrn_pointing.
};

struct Builtin {
  absl::string_view name;
  BuiltinKind kind;
  int arity;  // The least, for printf.
  bool in_neuron;
  bool in_arbor;
};

absl::Span<const Builtin> Builtins();

// Null if there is none.
const Builtin* FindBuiltin(absl::string_view name);

// Whether NEURON has such a function, though it is not among the built-ins.
bool IsUnsupportedFunction(absl::string_view name);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_BUILTINS_H_
