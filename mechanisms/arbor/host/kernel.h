// The words of fusion/host/kernel.h, in which all of this adapter is written.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_KERNEL_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_KERNEL_H_

#include "mechfuse/mechanisms/fusion/host/kernel.h"

namespace mechfuse::arbor {

using fusion::Binding;
using fusion::Hook;
using fusion::Integer;
using fusion::Kernel;
using fusion::Source;
using fusion::Unit;
using enum fusion::Hook;
using enum fusion::Integer;

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_KERNEL_H_
