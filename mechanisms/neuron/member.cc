#include "mechfuse/mechanisms/neuron/member.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace mechfuse::nrn {

Member::Member(Simulator& simulator, int type)
    : simulator_(simulator),
      neuron_(simulator.variables()),
      type_(type),
      info_(simulator.Type(type)) {
  if (info_.text != nullptr) source_.emplace(info_);
  if (!source_ && !info_.is_ion) return;
  for (int column = 0; column < info_.column_count; ++column) {
    columns_[simulator.ColumnName(type, column)] = column;
  }
  if (source_ && source_->has_tables) {
    uses_tables_ = simulator.FindGlobal(type, "usetable");
  }
}

void Member::Locate(std::vector<List> lists) {
  lists_ = std::move(lists);
  if (lists_.empty()) return;
  info_ = simulator_.Type(type_);
  if (!source_ || !source_->module().ok()) return;
  FindGlobalsBlock();
  if (uses_tables_ != nullptr) WatchTables();
}

int64_t Member::instances() const {
  int64_t count = 0;
  for (const List& list : lists_) count += list.count;
  return count;
}

void Member::Reset() {
  kernels = nullptr;
  is_verified = was_interrupted = false;
  reason.clear();
  failed_checks = 0;
  tables.Doubt();
}

Variant Member::WantedVariant() const {
  if (!source_) return {};
  const bool is_variable_step = *neuron_.is_variable_step != 0;
  return {.is_variable_step = is_variable_step,
          .is_second_order = source_->heeds_second_order &&
                             *neuron_.second_order != 0 && !is_variable_step,
          .uses_tables = uses_tables_ != nullptr && *uses_tables_ != 0};
}

int Member::FindColumn(const std::string& name) const {
  const auto found = columns_.find(name);
  return found == columns_.end() ? -1 : found->second;
}

Address Member::ColumnAt(int column, const List& list, int element) const {
  const int64_t length = info_.lengths[column];
  return {.base = info_.columns + column,
          .offset = list.offset * length + element,
          .stride = length};
}

// A thread's last block holds the written GLOBALs, if there are any, and the
// one before those holds the file's LOCALs.
double* Member::FindShared(const nmodl::Variable& variable,
                           const List& list) const {
  if (variable.kind == nmodl::VariableKind::kFileLocal) {
    const int block = info_.block_count - (globals_block_ != nullptr ? 2 : 1);
    double* locals = info_.is_thread_safe && block >= 0
                         ? simulator_.Block(list, block)
                         : nullptr;
    return locals == nullptr ? nullptr : locals + OffsetAmongLocals(variable);
  }
  double* seen = simulator_.FindGlobal(type_, variable.name.c_str());
  const std::less<> before;
  if (globals_block_ == nullptr || before(seen, globals_block_) ||
      !before(seen, globals_block_ + globals_size_)) {
    return seen;
  }
  return simulator_.Block(list, info_.block_count - 1) +
         (seen - globals_block_);
}

int Member::FindSlot(int meaning) const {
  const int* end = info_.slot_meanings + info_.slot_count;
  const int* found = std::find(info_.slot_meanings, end, meaning);
  return found == end ? -1 : static_cast<int>(found - info_.slot_meanings);
}

void Member::FindGlobalsBlock() {
  globals_block_ = nullptr;
  globals_size_ = 0;
  if (!info_.is_thread_safe || info_.block_count == 0) return;
  for (const nmodl::Variable& variable : source_->module().variables) {
    double* seen = HomeOf(variable) == Home::kShared
                       ? simulator_.FindGlobal(type_, variable.name.c_str())
                       : nullptr;
    if (seen == nullptr) continue;
    if (source_->exposure.assigned.contains(variable.name)) {
      globals_size_ += variable.length.value_or(1);
    }
    for (const List& list : lists_) {
      if (simulator_.Block(list, info_.block_count - 1) == seen) {
        globals_block_ = seen;
      }
    }
  }
}

int64_t Member::OffsetAmongLocals(const nmodl::Variable& local) const {
  int64_t offset = 0;
  for (const nmodl::Variable& variable : source_->module().variables) {
    if (&variable == &local) break;
    if (variable.kind == nmodl::VariableKind::kFileLocal) {
      offset += variable.length.value_or(1);
    }
  }
  return offset;
}

void Member::WatchTables() {
  std::map<int, std::vector<Address>> depends;
  const std::vector<nmodl::Block>& blocks = source_->module().program.blocks;
  for (int k = 0; k < std::ssize(blocks); ++k) {
    if (const nmodl::Table* table = TableOf(blocks[k])) {
      depends[k] = DependsOf(*table);
    }
  }
  tables.Aim(uses_tables_, depends, /*is_lazy=*/!info_.is_thread_safe);
}

// NEURON looks at the first instance, in the first thread that has one.
std::vector<Address> Member::DependsOf(const nmodl::Table& table) const {
  const List& list = lists_.front();
  const ThreadInfo thread = simulator_.Thread(list.thread);
  std::vector<Address> addresses;
  for (const nmodl::Identifier& depend : table.depends) {
    const std::string& name = depend.text;
    const nmodl::Variable* variable = source_->module().FindVariable(name);
    double* scalar = name == "celsius" ? neuron_.celsius
                     : name == "dt"    ? thread.dt
                     : name == "t"     ? thread.t
                     : variable != nullptr && HomeOf(*variable) == Home::kShared
                         ? FindShared(*variable, list)
                         : nullptr;
    if (scalar != nullptr) {
      addresses.push_back({.fixed = scalar});
    } else if (const int column = FindColumn(name); column >= 0) {
      addresses.push_back(ColumnAt(column, list));
    }
  }
  return addresses;
}

}  // namespace mechfuse::nrn
