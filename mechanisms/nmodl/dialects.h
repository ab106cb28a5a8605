// Predicts whether NEURON 9 (nocmodl, then its C++ compiler) and Arbor (modcc)
// would each accept a program, which tells whose meaning its author had in
// mind. The parser and the checker report the differences that only they see.
//
// Two refusals of NEURON 9 are ignored here: characters outside ASCII, which
// only show how a file was saved, and an ion variable in CONSTANT, which older
// releases accepted.
#ifndef MECHFUSE_MECHANISMS_NMODL_DIALECTS_H_
#define MECHFUSE_MECHANISMS_NMODL_DIALECTS_H_

#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"
#include "mechfuse/mechanisms/nmodl/variables.h"

namespace mechfuse::nmodl {

// Tells `reporter` what each simulator would refuse. `program` must have no
// errors.
void JudgeDialects(const Program& program, const VariableTable& variables,
                   Reporter& reporter);

// Judges one mention of `variable` in a block.
void JudgeUse(const Variable& variable, BlockKind block,
              const SourceLocation& location, Reporter& reporter);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_DIALECTS_H_
