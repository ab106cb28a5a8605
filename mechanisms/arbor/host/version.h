// The releases of Arbor whose ABI is that of abi.h.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_VERSION_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_VERSION_H_

#include <string>

namespace mechfuse::arbor {

// What to tell the user of a release such as "0.10.1"; empty if it is
// supported.
std::string RefusalOfRelease(const std::string& release);

// The release of the Python package that holds the code at `address`, if any.
std::string ReleaseAt(const void* address);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_VERSION_H_
