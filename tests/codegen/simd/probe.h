// The interface of a probe: a shared library that exposes each function of the
// vector library, as one compiler builds it for one instruction set.
#ifndef MECHFUSE_TESTS_CODEGEN_SIMD_PROBE_H_
#define MECHFUSE_TESTS_CODEGEN_SIMD_PROBE_H_

#include <stdint.h>

namespace mechfuse {

inline constexpr int kMaxLanes = 8;

// Values are held as Value::bits. Plain scalars use lane 0.
struct Frame {
  int64_t operands[3][kMaxLanes];
  int64_t result[kMaxLanes];
  void* memory;
};

using Kernel = void (*)(Frame&);

struct ProbeEntry {
  const char* name;
  const char* type;  // Of the last operand, or of memory.
  Kernel on_vectors;
  Kernel on_scalars;  // Null if there is no such form.
};

// Calls `add` with `context` and each entry, and returns the number of lanes.
extern "C" int ListProbeEntries(void (*add)(void* context, ProbeEntry),
                                void* context);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_CODEGEN_SIMD_PROBE_H_
