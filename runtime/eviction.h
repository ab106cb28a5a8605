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

// Adds a new entry's `bytes` to the cache's running total. Only once that
// passes `limit` is the folder listed. The least recently used entries are then
// removed until a fifth of the limit is free. A file whose name is not of the
// cache's form is never removed.
void MakeRoomFor(const PrivateFolder& folder, const std::string& entry,
                 size_t bytes, double limit);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_EVICTION_H_
