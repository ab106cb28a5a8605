// A mechanism or an ion that has instances in the model: where NEURON keeps its
// variables, and how far the host has got with it.
#ifndef MECHFUSE_MECHANISMS_NEURON_MEMBER_H_
#define MECHFUSE_MECHANISMS_NEURON_MEMBER_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/mechanisms/neuron/inside/simulator.h"
#include "mechfuse/mechanisms/neuron/step_source.h"
#include "mechfuse/mechanisms/neuron/tables.h"

namespace mechfuse::nrn {

class Member {
 public:
  Member(Simulator& simulator, int type);

  // Call it after each change of structure, with the list of every thread that
  // has instances.
  void Locate(std::vector<List> lists);

  int type() const { return type_; }
  const TypeInfo& info() const { return info_; }
  const std::vector<List>& lists() const { return lists_; }
  int64_t instances() const;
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
  std::vector<Address> DependsOf(const nmodl::Table& table) const;
  void WatchTables();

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
