// Tells one build of mechfuse from another, for keys of the cache.
#ifndef MECHFUSE_RUNTIME_BUILD_ID_H_
#define MECHFUSE_RUNTIME_BUILD_ID_H_

#include <string>

namespace mechfuse {

// The linker's hash of the file that holds this code; empty if it wrote none.
std::string BuildId();

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_BUILD_ID_H_
