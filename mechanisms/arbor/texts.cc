#include "mechfuse/mechanisms/arbor/texts.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/embedded_files.h"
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
    if (absl::EndsWith(file.name, ".cc") &&
        absl::StartsWith(file.name, "gpu_") == (target == Target::kCuda)) {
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
        ParseMechanism(file.text, absl::StrCat("<mechfuse>/", file.name),
                       {.semantics = Semantics::kArbor}));
  }
  return mechanisms;
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("\"", absl::CEscape(text), "\"");
}

}  // namespace mechfuse::arbor
