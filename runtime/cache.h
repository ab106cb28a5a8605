// The cache of compiled code on disk. Whatever is wrong with the cache costs
// time, never a result. It gives out bytes and no paths, so its files may be
// replaced or deleted at any time.
#ifndef MECHFUSE_RUNTIME_CACHE_H_
#define MECHFUSE_RUNTIME_CACHE_H_

#include <filesystem>
#include <optional>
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
  bool is_cached = false;  // If not, the cache could not take it.
};

// Returns what `build` makes of `inputs`, which must list all that affects it.
// Calls `build` only if there is no sound entry, and in only one of the threads
// and processes that ask at once. Ctrl-C ends the wait for another, with
// absl::CancelledError.
//
// An entry that `accept` refuses is built again. If it refuses the new bytes
// too, that is the error, and they are not kept.
absl::StatusOr<Artifact> BuildThroughCache(
    const std::vector<std::string>& inputs, absl::string_view extension,
    absl::FunctionRef<absl::StatusOr<std::string>()> build,
    absl::FunctionRef<absl::Status(const std::string&)> accept =
        [](const std::string&) { return absl::OkStatus(); });

// A small text that the cache keeps under a name.
std::optional<std::string> ReadCacheNote(const std::string& name);
void WriteCacheNote(const std::string& name, absl::string_view text);

// Generated source, with its comment lines left empty. Those cite the user's
// files by path, and moving a file should not cause a miss in the cache.
std::string WithoutCommentLines(absl::string_view source);

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_CACHE_H_
