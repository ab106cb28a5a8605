// Writes each instruction set's library text to NAME.h and its compiler flags
// to NAME.flags, in the current folder, for the probes to be built from.
#include <fstream>
#include <string>

#include "mechfuse/codegen/cpu/vector_syntax.h"
#include "mechfuse/codegen/instruction_set.h"

int main() {
  for (const mechfuse::InstructionSet set : mechfuse::kInstructionSets) {
    const std::string name(Name(set));
    std::ofstream text(name + ".h");
    text << SimdLibraryText(set);
    std::ofstream flags(name + ".flags");
    for (const std::string& flag : CompilerFlags(set)) flags << flag << '\n';
    if (!text.flush() || !flags.flush()) return 1;
  }
  return 0;
}
