// The cache of compiled code on disk. Whatever is wrong with the cache costs
// time, never a result.
#ifndef MECHFUSE_RUNTIME_CACHE_H_
#define MECHFUSE_RUNTIME_CACHE_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mechfuse {

// $MECHFUSE_CACHE_DIR, $XDG_CACHE_HOME/mechfuse or ~/.cache/mechfuse; empty if
// the environment gives none of them.
std::filesystem::path CacheFolder();

struct Artifact {
  std::string bytes;
  // A file that holds the bytes and then a checksum, which loaders of shared
  // libraries ignore. Empty if the cache could not take it.
  std::filesystem::path path;
};

// Returns what `build` makes of `inputs`, which must list all that affects it.
// Calls `build` only if there is no sound entry, and in only one of the threads
// and processes that ask at once.
absl::StatusOr<Artifact> BuildThroughCache(
    const std::vector<std::string>& inputs, absl::string_view extension,
    absl::FunctionRef<absl::StatusOr<std::string>()> build);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_CACHE_H_
