// The code with which a failed guard (graph/analysis/guard.h) tells the
// trace::GuardListener of its kernel which formulas are to blame.
#ifndef MECHFUSE_CODEGEN_CPU_GUARD_COUNTING_H_
#define MECHFUSE_CODEGEN_CPU_GUARD_COUNTING_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "mechfuse/codegen/common/source_file.h"

namespace mechfuse {

// Goes after the scalar prelude.
std::string GuardCountingPrelude();

// A function that holds a guard needs this parameter.
inline constexpr char kListenerType[] = "const mf::Listener*";
inline constexpr char kListenerName[] = "listener";

// The statement that counts the failures of `node`, ahead of its body. Empty
// if it is no guard. `lanes` has a bit for each lane that has failed, and
// `value_of` gives a float64 local as a value of `type`.
std::string CountingOf(SourceFile& file, const Node& node,
                       absl::string_view type, absl::string_view lanes,
                       absl::FunctionRef<std::string(DataId)> value_of);

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_GUARD_COUNTING_H_
