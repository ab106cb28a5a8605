// Prints a routine as NMODL statements. A term gets a LOCAL of its own if it is
// shared, long, or a variable of the source. A select becomes an IF, and what
// only one of its arms needs is computed in that arm.
#ifndef MECHFUSE_MECHANISMS_MERGE_STATEMENT_WRITER_H_
#define MECHFUSE_MECHANISMS_MERGE_STATEMENT_WRITER_H_

#include <optional>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/merge/routine.h"

namespace mechfuse::merge {

// The FUNCTION that stands for expm1, which nocmodl cannot call.
inline constexpr char kExpm1Function[] = "exp_minus_one";

struct Statements {
  std::vector<std::string> lines;
  std::vector<std::string> locals;
  std::vector<std::string> cached;  // To be declared GLOBAL.
};

// `source` is the code that `routine` was made from. `names` gains all that are
// used.
Statements WriteStatements(const Draft& draft, const Block& source,
                           const Routine& routine, Names& names);

// A term of the draft, if it can be written without statements.
std::optional<std::string> WriteTerm(const Draft& draft, ExprId term);

// The shortest text that both compilers read back exactly.
std::string WriteNumber(double value);

// "na3n.mod:41", safe in a comment or a string.
std::string Cite(const SourceLocation& location);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_STATEMENT_WRITER_H_
