// A mechanism or an ion that has instances in the model: where NEURON keeps its
// variables, and how far the host has got with it.
#ifndef MECHFUSE_MECHANISMS_NEURON_MEMBER_H_
#define MECHFUSE_MECHANISMS_NEURON_MEMBER_H_

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/neuron/inside/simulator.h"
#include "mechfuse/mechanisms/neuron/step_source.h"

namespace mechfuse::nrn {

// An array that NEURON may move, or a scalar that it does not.
struct Address {
  double* const* base = nullptr;  // If null, `fixed` is the address.
  double* fixed = nullptr;
  int64_t offset = 0;
  int64_t stride = 0;  // From one instance to the next.

  double* At(int64_t instance) const {
    return (base != nullptr ? *base : fixed) + offset + instance * stride;
  }
};

// Some of NEURON's numbers, as they were when last noted.
class Watch {
 public:
  // Keeps the noted values, if there are as many addresses as before.
  void Aim(std::vector<Address> addresses);
  void Note();
  bool HasChanged() const {
    for (size_t k = 0; k < values_.size(); ++k) {
      if (*addresses_[k].At(0) != values_[k]) return true;
    }
    return false;
  }

 private:
  std::vector<Address> addresses_;
  std::vector<double> values_;
};

// The host's copies of a mechanism's TABLEs.
//
// NEURON fills a table when a variable under DEPEND has changed, and otherwise
// keeps it, however stale. The copies are filled at the same moments, and are
// then checked against NEURON's hooks.
struct Tables {
  std::map<int, std::vector<double>> arrays;  // By Port::element.
  // `usetable`, and what is under DEPEND: when the copies were last filled, and
  // when NEURON last looked at it.
  Watch filled_for;
  Watch offered;
  Watch inputs;  // All that filling reads, at the last check.
  // Whether NEURON may have filled its tables since the copies were.
  std::atomic<bool> are_outdated = true;
  int refills = 0;  // Since the last initialisation.

  bool AreCurrent() {
    if (filled_for.HasChanged())
      are_outdated.store(true, std::memory_order_relaxed);
    return !are_outdated.load(std::memory_order_relaxed);
  }
};

class Member {
 public:
  Member(Simulator& simulator, int type);

  // Call it after each change of structure, with the list of every thread that
  // has instances.
  void Locate(std::vector<List> lists);

  int type() const { return type_; }
  const TypeInfo& info() const { return info_; }
  const std::vector<List>& lists() const { return lists_; }
  // Null for an ion, and for a mechanism with no NMODL text.
  const StepSource* source() const { return source_ ? &*source_ : nullptr; }
  Ingredient ingredient() const { return {source(), variant}; }

  // For NEURON's present settings.
  Variant WantedVariant() const;
  // -1 if there is none.
  int FindColumn(const std::string& name) const;
  const std::map<std::string, int>& columns() const { return columns_; }
  Address ColumnAt(int column, const List& list, int element = 0) const;
  // The first element of a GLOBAL or of a file's LOCAL, as the list's thread
  // sees it. Null if it cannot be reached.
  double* FindShared(const nmodl::Variable& variable, const List& list) const;
  // The first slot with this meaning, or -1.
  int FindSlot(int meaning) const;

  // Forgets the kernels, and all that was found out about them.
  void Reset();

  Variant variant;
  const fusion::KernelSet* kernels = nullptr;
  // Whether the kernels have passed the check. If not, why it stays NEURON's.
  bool is_verified = false;
  std::string reason;
  bool was_interrupted = false;  // By Ctrl-C, while compiling.
  int failed_checks = 0;
  Tables tables;

 private:
  void FindGlobalsBlock();
  int64_t OffsetAmongLocals(const nmodl::Variable& local) const;
  std::vector<Address> Depends() const;

  Simulator& simulator_;
  const Variables neuron_;
  const int type_;
  TypeInfo info_;
  std::optional<StepSource> source_;
  std::vector<List> lists_;
  std::map<std::string, int> columns_;
  double* uses_tables_ = nullptr;
  // A thread-safe file's written GLOBALs lie in a block for each thread. This
  // is the one that scripts see.
  double* globals_block_ = nullptr;
  int64_t globals_size_ = 0;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_MEMBER_H_
