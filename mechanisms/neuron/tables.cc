#include "mechfuse/mechanisms/neuron/tables.h"

#include <utility>

namespace mechfuse::nrn {
namespace {

// A TABLE that is filled more often in one run is cheaper left to NEURON.
constexpr int kMaxChecks = 16;

}  // namespace

double* Tables::Array(int id, int64_t size) {
  std::vector<double>& array = arrays_[id];
  array.resize(size);
  return array.data();
}

void Tables::Aim(double* uses_tables,
                 const std::map<int, std::vector<Address>>& depends,
                 bool is_lazy) {
  uses_tables_ = uses_tables;
  is_lazy_ = is_lazy;
  std::vector<Address> all = {{.fixed = uses_tables}};
  for (const auto& [block, addresses] : depends) {
    filled_for_[block].Aim(addresses);
    all.insert(all.end(), addresses.begin(), addresses.end());
  }
  checked_for_.Aim(all);
  offered_.Aim(all);
}

void Tables::AimInputs(std::vector<Address> inputs) {
  inputs_.Aim(std::move(inputs));
}

void Tables::NoteNeuronsCheck() {
  offered_.Note();
  DiscardOutdated();
}

bool Tables::IsCheckDue(bool is_fresh) {
  if (is_fresh) checks_ = 0;
  return !AreCurrent() || (is_fresh && inputs_.HasChanged());
}

// Lazy tables are sure to be filled only after INITIAL.
bool Tables::BeginCheck(bool is_fresh) {
  const bool may_lag =
      is_lazy_ && !is_fresh && uses_tables_ != nullptr && *uses_tables_ != 0;
  if (offered_.HasChanged() || may_lag || ++checks_ > kMaxChecks) return false;
  needs_check_ = false;
  checked_for_.Note();
  inputs_.Note();
  return true;
}

void Tables::Discard() {
  for (const auto& [block, watch] : filled_for_) {
    Array(GridId(block), kGridSize)[kIsFilled] = 0;
  }
}

// NEURON runs a file with lazy tables in one thread only.
void Tables::NoteChange() {
  Doubt();
  if (is_lazy_) DiscardOutdated();
}

void Tables::DiscardOutdated() {
  for (auto& [block, watch] : filled_for_) {
    if (*uses_tables_ == 0 || !watch.HasChanged()) continue;
    watch.Note();
    Array(GridId(block), kGridSize)[kIsFilled] = 0;
    Doubt();
  }
}

}  // namespace mechfuse::nrn
