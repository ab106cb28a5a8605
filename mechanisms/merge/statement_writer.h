// Prints a routine as NMODL statements. A term gets a LOCAL of its own if it is
// shared, long, or a variable of the source. A select becomes an IF, and what
// only one of its arms needs is computed in that arm.
#ifndef MECHFUSE_MECHANISMS_MERGE_STATEMENT_WRITER_H_
#define MECHFUSE_MECHANISMS_MERGE_STATEMENT_WRITER_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/merge/routine.h"

namespace mechfuse::merge {

struct Statements {
  std::vector<std::string> lines;
  std::vector<std::string> locals;
  std::vector<std::string> cached;  // To be declared GLOBAL.
};

// `source` is the code that `routine` was made from. `names` gains all that are
// used.
Statements WriteStatements(const Draft& draft, const Block& source,
                           const Routine& routine, Names& names);

// "na3n.mod:41", safe in a comment or a string.
std::string Cite(const SourceLocation& location);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_STATEMENT_WRITER_H_
