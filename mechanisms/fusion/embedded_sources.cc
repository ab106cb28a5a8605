#include "mechfuse/mechanisms/fusion/embedded_sources.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace mechfuse::fusion {
namespace {

constexpr EmbeddedFile kHostFiles[] = {
#include "fusion_host.inc"
};

std::vector<EmbeddedFile> FilesWith(absl::Span<const EmbeddedFile> own) {
  std::vector<EmbeddedFile> files(own.begin(), own.end());
  files.insert(files.end(), std::begin(kHostFiles), std::end(kHostFiles));
  return files;
}

}  // namespace

std::string HostText(absl::Span<const absl::string_view> names,
                     absl::Span<const EmbeddedFile> own) {
  return ExpandIncludes(FilesWith(own), names);
}

std::string HostSources(Target target, absl::Span<const EmbeddedFile> own) {
  std::vector<absl::string_view> names;
  for (const EmbeddedFile& file : FilesWith(own)) {
    const bool is_for_gpu = absl::StrContains(file.name, "/gpu/") ||
                            absl::StartsWith(file.name, "runtime/cuda/");
    if (absl::EndsWith(file.name, ".cc") &&
        is_for_gpu == (target == Target::kCuda)) {
      names.push_back(file.name);
    }
  }
  return HostText(names, own);
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("\"", absl::CEscape(text), "\"");
}

}  // namespace mechfuse::fusion
