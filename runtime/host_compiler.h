// The system's C++ compiler: the first of $MECHFUSE_CXX, $CXX, c++, g++ and
// clang++.
#ifndef MECHFUSE_RUNTIME_HOST_COMPILER_H_
#define MECHFUSE_RUNTIME_HOST_COMPILER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse {

// Compiles `source` through the cache, and loads it. Only what the source
// marks as visible is exported.
absl::StatusOr<SharedLibrary> CompileAndLoad(
    const std::string& source, const std::vector<std::string>& flags);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_HOST_COMPILER_H_
