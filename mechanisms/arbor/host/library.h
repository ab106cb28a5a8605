// The mechanisms of a catalogue, and the Library that has their kernels.
//
// This folder is the code behind Arbor's hooks (docs/arbor-internals.md). It
// uses only the standard library, because a built catalogue carries a copy.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_LIBRARY_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_LIBRARY_H_

#include <atomic>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/arbor/host/abi.h"
#include "mechfuse/mechanisms/arbor/host/neuron_traits.h"
#include "mechfuse/mechanisms/fusion/host/kernel.h"

namespace mechfuse::arbor {

using fusion::Hook;
using fusion::Integer;
using fusion::Kernel;
using fusion::KernelSet;
using fusion::Port;
using fusion::Source;
using enum fusion::Hook;
using enum fusion::Integer;

class GpuLibrary;
class Library;

// What the hooks must know of a mechanism, beyond what Arbor's ABI says.
struct TypeTraits {
  int state_count = 0;  // The first `state_vars`, which a multiplicity scales.
  // Why a density mechanism must run alone; empty if it may be fused.
  std::string unfusable_reason;
  // Whether it is order-sensitive: it sees, or makes others see, the order in
  // which mechanisms use ions.
  bool orders_ions = false;
  // Whether a result depends on a state being subnormal, and not zero.
  bool needs_subnormals = false;
  // How many of the first `state_vars` modcc's build of the file has too, and
  // how many the checkpoints of earlier releases have. Any next one is unused.
  int modcc_state_count = 0;
  int stored_state_count = 0;
  // Whether its random variable only sets its checkpoints apart (checkpoint.h).
  bool has_idle_noise = false;
  std::optional<NeuronTraits> neuron;  // If it has NEURON's meaning.
};

struct Type : TypeTraits {
  abi::Type abi;
  Library* library;
};

// A mechanism in one cell group.
struct Member {
  const Type* type;
  const abi::Pack* pack;
};

inline bool ByName(const Type* a, const Type* b) {
  return std::string_view(a->abi.name) < b->abi.name;
}

// Mechanisms that run as one kernel, sorted by name. One that is painted twice,
// as `pas` and `pas/e=-60`, is listed twice.
using Group = std::vector<const Type*>;

// What traces call a hook of these: "states hh, pas".
trace::Kind TraceKindOf(Hook hook, const Group& group, std::string detail = "");

// Any thread may call it, and all that it returns lives for ever.
class Library {
 public:
  virtual ~Library() = default;

  virtual bool is_strict() const = 0;
  // The groups that may be fused, given those that occur.
  virtual std::vector<Group> Offer(const std::vector<Group>& occurring) = 0;
  virtual const KernelSet& SetUp(const Type& type) = 0;
  // Null for a group that cannot be compiled; never for a single mechanism.
  virtual std::vector<const KernelSet*> Steps(
      const std::vector<Group>& groups) = 0;
  // Null if it has no code for GPUs.
  virtual GpuLibrary* gpu() { return nullptr; }

  // Before its first use: the target for which its schedule was tuned, if any.
  void set_tuned_for(std::string target) { tuned_for_ = std::move(target); }
  // Warns, once, if a cell group runs on another. Only Arbor knows which it is.
  void NoticeTarget(const std::string& target);

 private:
  std::string tuned_for_;
  std::atomic<bool> has_noticed_ = false;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_LIBRARY_H_
