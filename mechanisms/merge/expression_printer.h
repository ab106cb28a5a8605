// Prints numbers and operations as NMODL, with only the brackets that they
// need.
#ifndef MECHFUSE_MECHANISMS_MERGE_EXPRESSION_PRINTER_H_
#define MECHFUSE_MECHANISMS_MERGE_EXPRESSION_PRINTER_H_

#include <optional>
#include <string>

#include "absl/types/span.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// The FUNCTION that stands for expm1, which nocmodl cannot call.
inline constexpr char kExpm1Function[] = "exp_minus_one";

// How tightly a text binds. A sign binds least of the arithmetic, so that it is
// bracketed wherever it follows an operator.
enum class Rank { kLogic, kComparison, kSigned, kSum, kProduct, kAtom };

struct Phrase {
  std::string text;
  Rank rank = Rank::kAtom;
};

// For all operations but kSelect, kNot and those without operands.
Phrase Compose(Op op, absl::Span<const Phrase> operands);

Phrase Literal(Value value);

// A truth value is either a test or, as an atom, the number 1 or 0.
Phrase AsTest(const Phrase& truth);

// A term of the draft, if it can be written without statements.
std::optional<std::string> WriteTerm(const Draft& draft, ExprId term);

// The shortest text that both compilers read back exactly.
std::string WriteNumber(double value);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_EXPRESSION_PRINTER_H_
