#include "mechfuse/mechanisms/arbor/embedded_sources.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/embedded_files.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::arbor {
namespace {

constexpr EmbeddedFile kHostFiles[] = {
#include "arbor_host.inc"
};

constexpr EmbeddedFile kBuiltInFiles[] = {
#include "arbor_builtin.inc"
};

}  // namespace

std::string HostText(absl::Span<const absl::string_view> names) {
  return ExpandIncludes(kHostFiles, names);
}

std::vector<absl::string_view> HostSourceNames(Target target) {
  std::vector<absl::string_view> names;
  for (const EmbeddedFile& file : kHostFiles) {
    const bool is_for_gpu = absl::StrContains(file.name, "/gpu/") ||
                            absl::StartsWith(file.name, "runtime/cuda/");
    if (absl::EndsWith(file.name, ".cc") &&
        is_for_gpu == (target == Target::kCuda)) {
      names.push_back(file.name);
    }
  }
  return names;
}

absl::StatusOr<std::vector<Mechanism>> BuiltInMechanisms() {
  std::vector<Mechanism> mechanisms;
  for (const EmbeddedFile& file : kBuiltInFiles) {
    MF_ASSIGN_OR_RETURN(
        mechanisms.emplace_back(),
        ParseMechanism(
            file.text,
            absl::StrCat("<mechfuse>", file.name.substr(file.name.rfind('/'))),
            {.semantics = Semantics::kArbor}));
  }
  return mechanisms;
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("\"", absl::CEscape(text), "\"");
}

}  // namespace mechfuse::arbor
