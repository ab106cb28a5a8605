// The front end's entry points: NMODL text in, a checked module out. Whatever
// goes wrong, a missing file included, is among the module's diagnostics.
#ifndef MECHFUSE_MECHANISMS_NMODL_READER_H_
#define MECHFUSE_MECHANISMS_NMODL_READER_H_

#include <filesystem>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::nmodl {

// INCLUDE looks beside the file that says it.
Module ReadFile(const std::filesystem::path& path);

// Touches no file, so INCLUDE is an error. `file` names the text in messages.
Module ReadText(absl::string_view text, absl::string_view file = "text.mod");

// Reads a module again from its `file` and `sources`, and touches no file.
Module ReadSources(const std::string& file,
                   const std::map<std::string, std::string>& sources);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_READER_H_
