// The front end's entry points: NMODL text in, a checked module out. Whatever
// goes wrong, a missing file included, is among the module's diagnostics.
#ifndef MECHFUSE_MECHANISMS_NMODL_READER_H_
#define MECHFUSE_MECHANISMS_NMODL_READER_H_

#include <filesystem>
#include <map>
#include <string>

#include "absl/strings/string_view.h"
#include "mechfuse/mechanisms/nmodl/module.h"
#include "mechfuse/mechanisms/nmodl/unparsed.h"

namespace mechfuse::nmodl {

// INCLUDE looks beside the file that says it.
Module ReadFile(const std::filesystem::path& path);

// Touches no file, so INCLUDE is an error. `file` names the text in messages.
Module ReadText(absl::string_view text, absl::string_view file = "text.mod");

// Reads a module again from its `file` and `sources`, and touches no file.
Module ReadSources(const std::string& file,
                   const std::map<std::string, std::string>& sources);

// A file as a host inside NEURON sees it. Such a host takes over only the time
// step, so the other blocks may hold anything that NEURON accepts.
struct Step {
  // Has BREAKPOINT, BEFORE BREAKPOINT, AFTER SOLVE and BEFORE STEP, and the
  // blocks that they call or solve.
  Module module;
  // All blocks, those of the step too. Nothing about them is checked.
  Program whole;
  Unparsed unparsed;
  bool has_protect = false;
};

Step ReadStep(absl::string_view text, absl::string_view file);

// Whether NEURON runs a block of this kind in each time step.
bool IsInStep(BlockKind kind);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_READER_H_
