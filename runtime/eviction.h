// Keeps the cache within its size. An entry's time of modification is that of
// its last use.
#ifndef MECHFUSE_RUNTIME_EVICTION_H_
#define MECHFUSE_RUNTIME_EVICTION_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"
#include "mechfuse/runtime/private_folder.h"

namespace mechfuse {

// In bytes: $MECHFUSE_CACHE_MB megabytes, or else 1,000.
absl::StatusOr<double> CacheLimit();

// Counts a new entry. Once the count passes `limit`, lists the folder and
// removes the other entries, longest unused first, until a fifth is free. So
// most calls take constant time. No file is removed that the cache did not
// name.
void MakeRoomFor(const PrivateFolder& folder, const std::string& entry,
                 size_t bytes, double limit);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_EVICTION_H_
