// Work limits cross from Python as a tuple, in the order of WorkLimits.
#ifndef MECHFUSE_PYTHON_BINDINGS_WORK_LIMITS_H_
#define MECHFUSE_PYTHON_BINDINGS_WORK_LIMITS_H_

#include <array>
#include <cstdint>
#include <optional>

#include "mechfuse/graph/budget.h"

namespace mechfuse::python {

using LimitFields = std::array<std::optional<uint64_t>, 4>;

inline WorkLimits LimitsOf(const LimitFields& fields) {
  return {fields[0], fields[1], fields[2], fields[3]};
}

}  // namespace mechfuse::python

#endif  // MECHFUSE_PYTHON_BINDINGS_WORK_LIMITS_H_
