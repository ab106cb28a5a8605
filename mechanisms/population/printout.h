// The text of the calls of printf that instances have noted.
#ifndef MECHFUSE_MECHANISMS_POPULATION_PRINTOUT_H_
#define MECHFUSE_MECHANISMS_POPULATION_PRINTOUT_H_

#include <string>

#include "mechfuse/mechanisms/population/engine.h"

namespace mechfuse {

// Formats the calls, and forgets them.
std::string CollectPrintout(Engine& engine);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_PRINTOUT_H_
