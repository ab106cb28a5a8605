// A compiled hook of one mechanism or of a group, with the list of the
// simulator's arrays that it takes. Generated code defines these as constants.
//
// This folder runs inside a simulator. Libraries that mechfuse builds carry a
// copy of it, so it uses only the standard library.
#ifndef MECHFUSE_MECHANISMS_FUSION_HOST_KERNEL_H_
#define MECHFUSE_MECHANISMS_FUSION_HOST_KERNEL_H_

#include <stdint.h>

namespace mechfuse::fusion {

// Where an argument of a kernel comes from.
enum class Source : uint8_t {
  kParameter,
  kState,
  kWeight,  // The factor from an instance's current to its compartment's.
  kNoise,
  kNodeIndex,
  kPeerIndex,  // The node at the other end of a gap junction.
  kIonIndex,
  kVoltage,
  kCurrent,
  kConductance,
  kDiameter,
  kArea,
  kCellIndex,
  kTimeSinceSpike,
  kIonCurrent,
  kIonReversal,
  kIonInside,
  kIonOutside,
  kIonDiffusive,
  kGlobal,
  kIonValence,
  kCelsius,
  kEvenWeight,  // One weight for all instances of the call.
  kTimeStep,
  kSteadyTimeStep,  // Rounded, so that its last bits are the same in each step.
  kEventWeight,
  kTable,      // The thread's own: zero at first, and then as a call left it.
  kTransient,  // The thread's own: zero at each call.

  // NEURON's alone. Unless noted, Port::index is a position among the variables
  // of the mechanism's file.
  kColumn,
  kRateColumn,   // The derivative of a state.
  kSlopeColumn,  // The conductance, which waits there for the matrix.
  kLastVoltage,  // The column that holds the mechanism's copy of v.
  kIonSlope,     // The sum of dI/dv.
  kTime,
  kFollowsNernst,  // For each instance of an ion, 1 or 0.
  // Scratch for a GLOBAL that instances overwrite in turn: all of them, or only
  // some. The host keeps the last value.
  kLastValue,
  kLastWritten,
  // Scratch for a POINTER: its targets' values, which the kernel may change;
  // values to store there; and amounts to add there.
  kPointer,
  kPointerStore,
  kPointerSum,
  kSharedTable,  // Port::index doubles, for all threads. `element` says which.
  // A call of a FUNCTION_TABLE, which only NEURON can evaluate: the argument
  // that the host has a value for, that value, and the argument that the kernel
  // needs. Port::index is the block's position, and `element` counts the calls.
  kKnownArgument,
  kKnownValue,
  kWantedArgument,
};

// How an instance finds its element of an argument.
enum class Indexing : uint8_t {
  kByInstance,  // Doubles, from the first instance that the call covers.
  kIsIndex,     // Likewise, but 32-bit indices for the next two.
  kByNode,      // Doubles, through kNodeIndex.
  kByIon,       // Doubles, through the ion's kIonIndex.
  kNone,        // A scalar, or an array that the kernel indexes in its own way.
};

struct SourceTraits {
  Indexing indexing = Indexing::kNone;
  bool moves = false;  // Its address must be found anew for each call.

  constexpr bool is_per_instance() const {
    return indexing == Indexing::kByInstance || indexing == Indexing::kIsIndex;
  }
};

constexpr SourceTraits TraitsOf(Source source) {
  using enum Source;
  // There is no default, so that the compiler asks about a new source.
  // clang-format off
  switch (source) {
    case kParameter: case kState: case kWeight: case kColumn: case kRateColumn:
    case kSlopeColumn: case kLastVoltage: case kFollowsNernst: case kLastValue:
    case kLastWritten: case kPointer: case kPointerStore: case kPointerSum:
    case kKnownArgument: case kKnownValue: case kWantedArgument:
      return {Indexing::kByInstance};
    case kNoise:
      return {Indexing::kByInstance, /*moves=*/true};
    case kNodeIndex: case kPeerIndex: case kIonIndex:
      return {Indexing::kIsIndex};
    case kVoltage: case kCurrent: case kConductance: case kDiameter: case kArea:
      return {Indexing::kByNode};
    case kIonCurrent: case kIonReversal: case kIonInside: case kIonOutside:
    case kIonDiffusive: case kIonSlope:
      return {Indexing::kByIon};
    case kSteadyTimeStep: case kEventWeight: case kTable: case kTransient:
      return {Indexing::kNone, /*moves=*/true};
    case kCellIndex: case kTimeSinceSpike: case kGlobal: case kIonValence:
    case kCelsius: case kEvenWeight: case kTimeStep: case kTime:
    case kSharedTable:
      break;
  }
  // clang-format on
  return {};
}

// One argument of a kernel.
struct Port {
  Source source;
  int member = 0;  // Whose it is: a position in the kernel's group.
  // Which parameter, state, ion and so on. For the thread's memory, the size is
  // `index + n * per_instance` doubles.
  int64_t index = 0;
  int64_t per_instance = 0;
  bool is_written = false;
  int element = 0;  // Of an array variable.

  bool operator==(const Port&) const = default;
};

// How a kernel reports that a solver or loop failed. It has an array of flags,
// one double for each instance, which start as 0. An instance that fails leaves
// the source line in its flag. Returns the first that has, or else `count`.
inline int64_t FirstFailedInstance(const double* flags, int64_t count) {
  int64_t instance = 0;
  while (instance < count && flags[instance] == 0) ++instance;
  return instance;
}

// A lowering::FailureSite, compiled: the message for `line` in the flags that
// are the argument at `slot`.
struct Fault {
  int slot;
  int line;
  const char* message;
};

// The integer arguments of every kernel.
enum Integer { kCount, kIsFirstInit, kDetectors, kExtent, kIntegers };

class PlainKernel;

struct Kernel {
  // Null if the hook has nothing to do. `listener` is a trace::GuardListener.
  void (*run)(void* const* data, const int64_t* integers, const void* context,
              const void* listener);
  const void* context;
  const Port* ports;
  int port_count;
  const Fault* faults;
  int fault_count;
  // If not 0, the kernel is dense, and its vectors have this many lanes. A
  // dense kernel takes no indices: even an array that the simulator has by
  // node, such as the voltage, must come with one element for each instance.
  int dense_lanes = 0;
  // Whether no result can suffer if subnormal numbers are flushed to zero. Only
  // kernels for NEURON say so.
  bool may_flush = false;
  // What its guards blame their failures on.
  const char* const* guard_lines = nullptr;
  int guard_line_count = 0;
  PlainKernel* plain = nullptr;  // Null if there is no way to compile one.
};

enum Hook {
  kInit,
  kEvent,
  kPostEvent,
  kWriteIons,
  kCurrents,
  kStates,
  // NEURON's alone.
  kDerivatives,
  kCorrection,
  kBeforeBreakpoint,
  kAfterSolve,
  kBeforeStep,
  kHooks,
};

inline constexpr const char* kHookNames[kHooks] = {
    "init",        "event",      "post_event",
    "write_ions",  "currents",   "states",
    "derivatives", "correction", "before_breakpoint",
    "after_solve", "before_step"};

// The kernels that are compiled together. In Arbor a mechanism's set-up has
// kInit, kEvent, kPostEvent and kWriteIons. The step of a mechanism or of a
// group has kWriteIons, kCurrents and kStates. Inside NEURON there are only
// steps, whose kInit fills the TABLEs.
struct KernelSet {
  Kernel kernels[kHooks];
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_HOST_KERNEL_H_
