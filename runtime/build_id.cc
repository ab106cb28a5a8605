#include "mechfuse/runtime/build_id.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

Dl_info own_object;
struct stat own_file;

// Runs as the code is loaded, since an upgrade may replace the file later.
[[gnu::constructor]] void InspectOwnFile() {
  // A program that was started through the PATH has a name, but no path.
  if (dladdr(&own_object, &own_object) != 0 &&
      absl::StrContains(own_object.dli_fname, "/")) {
    stat(own_object.dli_fname, &own_file);
  }
}

}  // namespace

std::string BuildId() {
  if (own_file.st_size == 0) return "";
  return absl::StrCat(own_file.st_size, " ", own_file.st_mtim.tv_sec, ".",
                      own_file.st_mtim.tv_nsec, " ", own_object.dli_fname);
}

}  // namespace mechfuse
