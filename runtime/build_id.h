// Tells one build of mechfuse from another, for keys of the cache.
#ifndef MECHFUSE_RUNTIME_BUILD_ID_H_
#define MECHFUSE_RUNTIME_BUILD_ID_H_

#include <string>

namespace mechfuse {

// The size, time and path of the library or program that holds this code; empty
// if that file cannot be found.
std::string BuildId();

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_BUILD_ID_H_
