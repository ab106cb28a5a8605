// Any bytes give a module whose messages name its file, and do not depend on
// the kind of line end.
#include <cstdint>
#include <string>

#include "absl/strings/str_replace.h"
#include "mechfuse/mechanisms/nmodl/reader.h"
#include "require.h"

namespace mechfuse::nmodl {
namespace {

std::string Messages(const Module& module) {
  std::string messages;
  for (const Diagnostic& diagnostic : module.diagnostics) {
    Require(diagnostic.location.file == module.file, "a message names its file",
            diagnostic.message);
    messages += ToString(diagnostic) + "\n";
  }
  return messages;
}

void Fuzz(absl::string_view bytes) {
  const std::string messages = Messages(ReadText(bytes));
  if (bytes.find('\r') == absl::string_view::npos) return;
  const std::string with_lf = Messages(
      ReadText(absl::StrReplaceAll(bytes, {{"\r\n", "\n"}, {"\r", "\n"}})));
  Require(with_lf == messages, "line ends make no difference",
          messages + with_lf);
}

}  // namespace
}  // namespace mechfuse::nmodl

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  mechfuse::nmodl::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
