// Which of a mechanism's variables can be seen from outside a kernel.
//
// A script sees STATEs, RANGE variables and GLOBALs. The others are hidden, and
// a kernel need not store them, unless code that stays NEURON's reads what the
// step has left: a NET_RECEIVE block, say, or a FUNCTION that a script calls.
#ifndef MECHFUSE_MECHANISMS_NEURON_EXPOSURE_H_
#define MECHFUSE_MECHANISMS_NEURON_EXPOSURE_H_

#include <set>
#include <string>

#include "mechfuse/mechanisms/nmodl/reader.h"

namespace mechfuse::nrn {

struct Exposure {
  // Variables that NEURON itself may read before it sets them.
  std::set<std::string> needed;
  // Those, and the ones that matter only if a script calls a block that the
  // mechanism also calls itself.
  std::set<std::string> wanted;
  // Variables to which any block may assign.
  std::set<std::string> assigned;
  // The blocks whose TABLE the check may cause NEURON to fill. Either
  // finitialize is sure to have filled it, or filling reads only what is under
  // DEPEND and writes only the table.
  std::set<std::string> harmless_tables;
  // Whether NET_RECEIVE could tell a tiny result of the step from 0, as it does
  // in `if (g > 0)`.
  bool events_see_subnormals = false;
};

Exposure FindExposure(const nmodl::Step& step);

bool IsVisible(const nmodl::Variable& variable);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_EXPOSURE_H_
