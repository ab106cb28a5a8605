// Predicts whether NEURON's translator takes a file as thread-safe. It then
// generates other code, which gives other numbers for some files.
#ifndef MECHFUSE_MECHANISMS_NMODL_THREAD_SAFETY_H_
#define MECHFUSE_MECHANISMS_NMODL_THREAD_SAFETY_H_

#include "mechfuse/mechanisms/nmodl/cursor.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::nmodl {

// Sets `is_thread_safe`, and each variable's `is_per_thread`.
void JudgeThreadSafety(const ParseState& parsed, Module& module);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_THREAD_SAFETY_H_
