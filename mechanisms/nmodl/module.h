// An NMODL file after parsing and name checking; reader.h makes one.
//
// In a module without errors every name resolves: first to the innermost LOCAL,
// loop index or argument, then to the enclosing FUNCTION's result, then to
// `variables`. Calls have the right arity, arrays have an index and scalars do
// not, SOLVE names a block that suits its method, statements stand in blocks
// that allow them, constants are not assigned, and nothing is recursive.
#ifndef MECHFUSE_MECHANISMS_NMODL_MODULE_H_
#define MECHFUSE_MECHANISMS_NMODL_MODULE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/diagnostic.h"
#include "mechfuse/mechanisms/nmodl/ast.h"

namespace mechfuse::nmodl {

enum class VariableKind {
  // Also `m0`, the start of STATE `m`, if used but not declared.
  kParameter,
  // Also a current, or a RANGE or GLOBAL name, that no block declares.
  kAssigned,
  // Has an `ion` if it is a concentration.
  kState,
  // From CONSTANT or UNITS.
  kConstant,
  // LOCAL at the top level.
  kFileLocal,
  kPointer,
  kWhiteNoise,
  // Named by USEION and not a STATE, wherever else it is declared.
  kIon,
  // The simulator's, whether declared or not: v, t, dt, celsius, diam, area,
  // and v_peer in a junction. Always listed. Three more are listed if used and
  // not declared: flag (NET_RECEIVE), f_flux and b_flux (KINETIC).
  kBuiltin,
};

enum class IonQuantity {
  kCurrent,       // ica
  kReversal,      // eca
  kInside,        // cai
  kOutside,       // cao
  kDiffusive,     // cad, in Arbor
  kValence,       // The name in Arbor's `VALENCE zca`.
  kCurrentSlope,  // dica_dv_, in NEURON
};

struct IonRole {
  std::string ion;
  IonQuantity quantity = IonQuantity::kCurrent;
  bool read = false;
  bool written = false;
};

enum class CurrentRole { kNone, kNonspecific, kElectrode };

// What the NEURON block says. If nothing, a PARAMETER is global, and a STATE or
// ASSIGNED is per instance.
enum class Visibility { kUnlisted, kRange, kGlobal };

struct Variable {
  std::string name;
  VariableKind kind = VariableKind::kAssigned;
  SourceLocation location;  // Unknown for an undeclared built-in.
  std::optional<int> length;
  // The default, constant value or START, with all its digits. Kept for ion
  // variables and built-ins too, though the simulators ignore it there.
  std::optional<double> value;
  std::string unit;
  std::optional<Bounds> bounds;
  Visibility visibility = Visibility::kUnlisted;
  std::optional<IonRole> ion;
  CurrentRole current = CurrentRole::kNone;
  std::optional<Section> declared_in;
  bool used = false;      // Some statement names it.
  bool assigned = false;  // Some statement has it left of `=`.
  // Whether this is a PARAMETER, not RANGE, that a thread-safe file assigns to.
  // NEURON keeps a copy of it for each thread, which starts at 0 whatever the
  // default.
  bool is_per_thread = false;
};

// The first reason why each simulator's own compiler would refuse the file, as
// a note; none if it would accept it.
struct Dialects {
  std::optional<Diagnostic> neuron_refusal;
  std::optional<Diagnostic> arbor_refusal;
};

struct Module {
  std::string file;
  Program program;
  // Declared ones in the order of the text, then the others.
  std::vector<Variable> variables;
  Dialects dialects;
  // The same, but only for text that computes something. These decide for which
  // simulator the file was written. A TITLE, a unit or a FUNCTION that is never
  // called does not count.
  Dialects evidence;
  // Whether NEURON's translator takes the file as thread-safe, which decides
  // when its TABLEs are filled and whether CONDUCTANCE counts.
  bool is_thread_safe = true;
  // Whether an error is a fault of the file, and not a feature that we lack.
  bool has_faults = false;
  std::vector<Diagnostic> diagnostics;
  // The file and those it includes, by name, with LF line ends.
  std::map<std::string, std::string> sources;

  // Whether there is no error. If there is one, only `file` and `diagnostics`
  // may be relied on.
  bool ok() const;
  // InvalidArgument with every error in full, or OK.
  absl::Status status() const;

  // These return null if there is none, and search linearly.
  const Variable* FindVariable(absl::string_view name) const;
  const Block* FindBlock(absl::string_view name) const;
  const Block* FindBlock(BlockKind kind) const;  // The first.

  // A diagnostic that shows the source line at `location`.
  Diagnostic Diagnose(Severity severity, const SourceLocation& location,
                      absl::string_view message,
                      absl::string_view hint = "") const;
};

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_MODULE_H_
