// The NMODL text of a mechanism that NEURON has loaded, with all that the host
// can tell from the syntax alone. A warm start reads this, and lowers nothing.
#ifndef MECHFUSE_MECHANISMS_NEURON_STEP_SOURCE_H_
#define MECHFUSE_MECHANISMS_NEURON_STEP_SOURCE_H_

#include <compare>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mechfuse/mechanisms/mechanism.h"
#include "mechfuse/mechanisms/neuron/exposure.h"
#include "mechfuse/mechanisms/neuron/inside/simulator.h"

namespace mechfuse::nrn {

// The settings of NEURON's for which a mechanism needs other code.
struct Variant {
  bool is_variable_step = false;
  bool is_second_order = false;
  bool uses_tables = false;

  auto operator<=>(const Variant&) const = default;
};

// How NEURON keeps a variable.
enum class Home {
  kNone,     // A constant, or the simulator's own.
  kColumn,   // One value for each instance.
  kShared,   // A GLOBAL or a file's LOCAL: one value for all.
  kPointer,  // Wherever each instance's slot refers.
};

Home HomeOf(const nmodl::Variable& variable);

struct StepSource {
  // `type` must have a text.
  explicit StepSource(const TypeInfo& type);

  const nmodl::Module& module() const { return *mechanism.module; }
  // Why the mechanism cannot be taken over, as far as its syntax shows.
  absl::Status Refusal(const Variant& variant) const;
  // Whether the variant's kernels stand for this hook, even if by doing
  // nothing.
  bool Covers(const Variant& variant, Hook hook) const;

  std::string text;
  Mechanism mechanism;  // Of the step's blocks alone.
  Exposure exposure;
  // Whether its place in the order of mechanisms can change a result.
  bool keeps_its_turn = true;
  bool heeds_second_order = false;
  bool iterates = false;  // Whether NEURON's solver for it can fail.
  bool has_equations = false;
  bool reads_own_current = false;
  bool has_protect = false;
  bool has_tables = false;
  // A file that is not thread-safe keeps v in a C static. If code outside the
  // step may read that, NEURON's own hook must run the last instance.
  bool leaves_last_instance = false;

 private:
  absl::Status refusal_;
  absl::Status variable_step_refusal_;
};

// One member of a kernel's group.
struct Ingredient {
  const StepSource* source;
  Variant variant;
};

// An error that reads "hh.mod:12: <why>".
absl::Status RefusalAt(const SourceLocation& location, absl::string_view why);
// The first error among these, in that form, or OK.
absl::Status FirstError(const std::vector<Diagnostic>& diagnostics);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_STEP_SOURCE_H_
