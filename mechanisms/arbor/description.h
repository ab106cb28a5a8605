// A mechanism as Arbor sees it: its fields, in the order of their arrays.
#ifndef MECHFUSE_MECHANISMS_ARBOR_DESCRIPTION_H_
#define MECHFUSE_MECHANISMS_ARBOR_DESCRIPTION_H_

#include <limits>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/library.h"
#include "mechfuse/mechanisms/fusion/ports.h"
#include "mechfuse/mechanisms/lowering/instance.h"

namespace mechfuse::arbor {

struct Field {
  std::string name;
  std::string unit;
  double default_value = 0;
  // Arbor refuses to set a value outside these.
  nmodl::Bounds bounds = {std::numeric_limits<double>::lowest(),
                          std::numeric_limits<double>::max()};
};

struct Description : TypeTraits {
  std::string name;
  abi::Kind kind = abi::Kind::kDensity;
  bool is_linear = false;
  bool has_post_events = false;
  std::vector<Field> globals;
  std::vector<Field> parameters;
  // The STATEs, the ASSIGNED variables, and what else must last between calls.
  std::vector<Field> state_vars;
  std::vector<std::string> ion_names;
  std::vector<abi::Ion> ions;  // Without their names.
  std::vector<std::string> noises;
};

// Describes `instance`, whose storage is settled, and binds its variables.
Description Describe(const lowering::Instance& instance, int member,
                     fusion::Ports& ports);

// Whether a PARAMETER is one for all instances, and yet is assigned to. Then it
// is a global and also a state variable, which starts as the global.
bool IsWrittenGlobal(const lowering::Instance& instance,
                     const nmodl::Variable& variable);

// The position of a variable's ion among the mechanism's.
int64_t IonNumber(const nmodl::Module& module, const nmodl::Variable& variable);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_DESCRIPTION_H_
