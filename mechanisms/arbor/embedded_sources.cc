#include "mechfuse/mechanisms/arbor/embedded_sources.h"

#include "absl/strings/str_cat.h"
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

absl::Span<const EmbeddedFile> HostFiles() { return kHostFiles; }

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

}  // namespace mechfuse::arbor
