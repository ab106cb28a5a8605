// What can be read off a file's text for Arbor's sake.
#ifndef MECHFUSE_MECHANISMS_ARBOR_SYNTAX_QUERIES_H_
#define MECHFUSE_MECHANISMS_ARBOR_SYNTAX_QUERIES_H_

#include <optional>
#include <string>

#include "mechfuse/mechanisms/lowering/diagnostics.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::arbor {

// Where `body` itself, not a callee, first names the variable.
std::optional<SourceLocation> FindUse(const nmodl::Body& body,
                                      const std::string& name);

// Refuses, at its line, each thing that the ABI has no means for.
void RefuseInexpressible(const Mechanism& mechanism,
                         lowering::Diagnostics& diagnostics);

// Whether Arbor may let one instance stand for several on one CV. It follows
// modcc's rule, since results and probes depend on the answer.
bool IsLinear(const Mechanism& mechanism);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_SYNTAX_QUERIES_H_
