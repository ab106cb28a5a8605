#include "mechfuse/mechanisms/neuron/trial_data.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::nrn {
namespace {

using Role = Region::Role;

std::vector<double*> Indexed(double* array, const int* indices, int count) {
  std::vector<double*> places;
  for (int k = 0; k < count; ++k) {
    if (k == 0 || indices[k] != indices[k - 1]) {
      places.push_back(array + indices[k]);
    }
  }
  return places;
}

// The variables to whose columns the member's own kernel stores. A group's must
// do so too.
std::set<std::string> StoredBy(const Member& member, Hook hook) {
  std::set<std::string> names;
  if (member.source() == nullptr) return names;
  const fusion::Kernel& kernel = member.kernels->kernels[hook];
  for (const fusion::Port& port :
       absl::MakeSpan(kernel.ports, kernel.port_count)) {
    if (port.source == fusion::Source::kColumn && port.is_written) {
      names.insert(member.source()->module().variables[port.index].name);
    }
  }
  return names;
}

}  // namespace

absl::StatusOr<TrialData> TrialData::Of(Simulator& simulator, const Unit& unit,
                                        Hook hook, int count) {
  TrialData data;
  const List& list = unit.members.front()->list;
  const ThreadInfo thread = simulator.Thread(list.thread);
  data.regions_ = {{"v", Role::kVoltage, nullptr,
                    Indexed(thread.voltage, list.nodes, count)},
                   {"the current", Role::kSum, nullptr,
                    Indexed(thread.rhs, list.nodes, count)}};
  for (const Placement* placement : unit.members) {
    data.AddColumns(*placement, hook, count);
    data.AddIons(*placement, count);
    MF_RETURN_IF_ERROR(data.AddShared(simulator, *placement, count));
  }
  return data;
}

void TrialData::AddColumns(const Placement& placement, Hook hook, int count) {
  const Member& member = *placement.member;
  const StepSource* source = member.source();
  const std::set<std::string> stored = StoredBy(member, hook);
  for (const auto& [name, column] : member.columns()) {
    Region region{absl::StrCat("'", name, "'"), Role::kValue, &member};
    const nmodl::Variable* variable =
        source != nullptr ? source->module().FindVariable(name) : nullptr;
    if (name == "_g") {
      region = {"the conductance", Role::kSlope, &member};
    } else if (variable != nullptr) {
      if (variable->kind == nmodl::VariableKind::kState) {
        region.role = Role::kState;
      }
      region.is_compared = stored.contains(name) ||
                           source->exposure.needed.contains(name) ||
                           (IsVisible(*variable) && name != "v");
    } else if (source != nullptr && name.starts_with('D')) {
      region.role = Role::kRate;
      region.is_compared = hook == kDerivatives || hook == kCorrection;
    }
    double* first = member.ColumnAt(column, placement.list).At(0);
    for (int k = 0; k < count * member.info().lengths[column]; ++k) {
      region.places.push_back(first + k);
    }
    regions_.push_back(std::move(region));
  }
}

void TrialData::AddIons(const Placement& placement, int count) {
  for (const auto& [name, ion] : placement.ions) {
    const std::pair<std::string, Role> columns[] = {
        {"e" + name, Role::kReversal},
        {name + "i", Role::kConcentration},
        {name + "o", Role::kConcentration},
        {"i" + name, Role::kIonCurrent},
        {"di" + name + "_dv_", Role::kIonSlope}};
    for (int column = 0; column < std::ssize(columns); ++column) {
      const std::string label =
          absl::StrCat("the ion's '", columns[column].first, "'");
      if (absl::c_any_of(regions_, [&](const Region& known) {
            return known.name == label;
          })) {
        continue;
      }
      regions_.push_back(
          {label, columns[column].second, nullptr,
           Indexed(ion.info.columns[column], ion.rows.data(), count)});
    }
  }
}

absl::Status TrialData::AddShared(Simulator& simulator,
                                  const Placement& placement, int count) {
  const Member& member = *placement.member;
  if (member.source() == nullptr) return absl::OkStatus();
  const Exposure& exposure = member.source()->exposure;
  for (const nmodl::Variable& variable : member.source()->module().variables) {
    Region region{absl::StrCat("'", variable.name, "'"), Role::kShared,
                  &member};
    if (HomeOf(variable) == Home::kPointer && variable.used) {
      const int slot =
          simulator.FindPointerSlot(member.type(), variable.name.c_str());
      region.places.resize(count);
      if (slot >= 0) {
        simulator.Resolve(placement.list, slot, 0, count, region.places.data());
      }
      if (absl::c_linear_search(region.places, nullptr)) {
        return absl::UnavailableError(
            absl::StrCat("its POINTER '", variable.name, "' is not set"));
      }
      if (!variable.assigned) continue;
    } else if (HomeOf(variable) == Home::kShared &&
               exposure.assigned.contains(variable.name)) {
      double* first = member.FindShared(variable, placement.list);
      for (int k = 0; first != nullptr && k < variable.length.value_or(1);
           ++k) {
        region.places.push_back(first + k);
      }
      region.is_compared = variable.kind != nmodl::VariableKind::kFileLocal ||
                           exposure.needed.contains(variable.name);
    }
    if (!region.places.empty()) regions_.push_back(std::move(region));
  }
  return absl::OkStatus();
}

TrialData::Values TrialData::Save() const {
  Values values;
  for (const Region& region : regions_) {
    std::vector<double>& saved = values.emplace_back(region.places.size());
    for (size_t k = 0; k < saved.size(); ++k) saved[k] = *region.places[k];
  }
  return values;
}

void TrialData::Restore(const Values& values) const {
  for (size_t r = 0; r < regions_.size(); ++r) {
    for (size_t k = 0; k < values[r].size(); ++k) {
      *regions_[r].places[k] = values[r][k];
    }
  }
}

void TrialData::Disturb(Hook hook, bool is_thorough,
                        std::mt19937& random) const {
  for (const Region& region : regions_) {
    const bool needs_size =
        region.role == Role::kState || region.role == Role::kRate;
    const double least = needs_size ? LeastState(region.owner) : 0;
    for (double* place : region.places) {
      const double u = (static_cast<double>(random()) + 0.5) / 0x1p32;
      double& x = *place;
      switch (region.role) {
        case Role::kVoltage:
          x = -100 + 160 * u;
          break;
        case Role::kState:
          x = (x == 0 ? least : x) * (1 - u / 2);
          break;
        case Role::kRate:
          x = (x == 0 ? least : x) * (0.5 + u);
          break;
        case Role::kValue:
          if (is_thorough) x = x == 0 ? u / 10 : x * (1 + u / 10);
          break;
        case Role::kConcentration:
          x *= 0.5 + u;
          break;
        case Role::kReversal:
          x += 5 * u;
          break;
        case Role::kIonCurrent:
          x = (x == 0 ? -1e-5 : x) * (0.5 + u);
          break;
        case Role::kSum:
        case Role::kSlope:
        case Role::kIonSlope:
          if (hook == kCurrents) x = 0;
          break;
        case Role::kShared:
          break;
      }
    }
  }
}

// A state's unit is not known, so one that is zero takes its size from the
// mechanism's others.
double TrialData::LeastState(const Member* owner) const {
  double least = 0.1;
  for (const Region& region : regions_) {
    const double size = std::abs(*region.places.front());
    if (region.owner == owner && region.role == Role::kState && size > 1e-30) {
      least = std::min(least, size);
    }
  }
  return least;
}

void TrialData::PoolSlopes() const {
  const Region* pool = nullptr;
  for (const Region& region : regions_) {
    if (region.role != Role::kSlope) continue;
    if (pool == nullptr) {
      pool = &region;
      continue;
    }
    for (size_t k = 0; k < region.places.size(); ++k) {
      *pool->places[k] += std::exchange(*region.places[k], 0);
    }
  }
}

}  // namespace mechfuse::nrn
