// The half of Job that finds NEURON's data for each of the kernel's ports.
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/neuron/job.h"

namespace mechfuse::nrn {

using fusion::Source;

namespace {

absl::Status Unreachable(const std::string& name) {
  return absl::FailedPreconditionError(
      absl::StrCat("NEURON keeps its '", name, "' where it cannot be reached"));
}

const nmodl::Variable& VariableOf(const fusion::Port& port,
                                  const Placement& placement) {
  return placement.member->source()->module().variables[port.index];
}

IonColumn IonColumnOf(Source source) {
  switch (source) {
    case Source::kIonReversal:
      return kIonE;
    case Source::kIonInside:
      return kIonIn;
    case Source::kIonOutside:
      return kIonOut;
    case Source::kIonCurrent:
      return kIonI;
    default:
      return kIonDiDv;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Job>> Job::Bind(
    Simulator& simulator, const fusion::Kernel& kernel, Hook hook,
    absl::Span<Placement* const> members) {
  std::vector<std::string> names;
  for (const Placement* placement : members) {
    names.emplace_back(placement->member->info().name);
  }
  const std::string name =
      absl::StrCat(hook == kInit ? "tables" : fusion::kHookNames[hook], " ",
                   absl::StrJoin(names, ", "));
  std::unique_ptr<Job> job(new Job(
      simulator, kernel, {trace::kKernel, name, names}, members.front()->list));
  for (int slot = 0; slot < kernel.port_count; ++slot) {
    MF_RETURN_IF_ERROR(
        job->BindPort(slot, *members[kernel.ports[slot].member]));
  }
  return job;
}

Job::Job(Simulator& simulator, const fusion::Kernel& kernel, trace::Kind kind,
         const List& list)
    : simulator_(simulator),
      kernel_(kernel),
      kind_(kind),
      list_(list),
      data_(kernel.port_count),
      thread_(simulator.Thread(list.thread)),
      pointers_(simulator) {}

absl::Status Job::BindPort(int slot, const Placement& placement) {
  const fusion::Port& port = kernel_.ports[slot];
  Member& member = *placement.member;
  const auto bind_scalar = [&](double* scalar) {
    data_[slot] = scalar;
    scalars_.push_back({slot, {.fixed = scalar}});
  };
  const auto bind_nodes = [&](double* const& array) {
    uses_nodes_ = true;
    BindArray(slot, {.base = &array}, list_.nodes);
  };
  switch (port.source) {
    case Source::kColumn:
      if (member.source() != nullptr) {
        return BindColumn(slot, placement, VariableOf(port, placement).name);
      }
      BindArray(slot, member.ColumnAt(port.index, placement.list));
      break;
    case Source::kRateColumn:
      return BindColumn(slot, placement,
                        "D" + VariableOf(port, placement).name);
    case Source::kSlopeColumn:
      return BindColumn(slot, placement, "_g");
    case Source::kLastVoltage:
      return BindColumn(slot, placement, "v");
    case Source::kGlobal:
    case Source::kLastValue:
    case Source::kLastWritten:
      return BindShared(slot, placement);
    case Source::kPointer:
    case Source::kPointerStore:
    case Source::kPointerSum:
    case Source::kDiameter:
      return BindPointer(slot, placement);
    case Source::kKnownArgument:
    case Source::kKnownValue:
    case Source::kWantedArgument:
      return BindQuestion(slot, placement);
    case Source::kNodeIndex:
      indices_.emplace_back(slot, list_.nodes);
      break;
    case Source::kVoltage:
      bind_nodes(thread_.voltage);
      break;
    case Source::kCurrent:
      bind_nodes(thread_.rhs);
      break;
    case Source::kArea:
      bind_nodes(thread_.area);
      break;
    case Source::kTime:
      data_[slot] = thread_.t;
      break;
    case Source::kTimeStep:
      bind_scalar(thread_.dt);
      break;
    case Source::kCelsius:
      bind_scalar(simulator_.variables().celsius);
      break;
    case Source::kIonValence:
      valence_ = member.info().valence;
      data_[slot] = &valence_;
      break;
    case Source::kFollowsNernst:
      style_changes_ = simulator_.variables().style_changes;
      if (style_changes_ == nullptr) return Unreachable("ion_style");
      follows_nernst_.resize(list_.count);
      moving_.push_back({slot, {.fixed = follows_nernst_.data(), .stride = 1}});
      break;
    case Source::kSharedTable:
      data_[slot] = member.tables.Array(port.element, port.index);
      break;
    case Source::kTransient:
      AddScratch(slot, port.index + port.per_instance * list_.count);
      cleared_.push_back(slot);
      break;
    default:
      return BindIon(slot, placement);
  }
  return absl::OkStatus();
}

absl::Status Job::BindColumn(int slot, const Placement& placement,
                             const std::string& name) {
  const fusion::Port& port = kernel_.ports[slot];
  const Member& member = *placement.member;
  const int column = member.FindColumn(name);
  const bool has_variable =
      port.source == Source::kColumn || port.source == Source::kRateColumn;
  const int length =
      has_variable ? VariableOf(port, placement).length.value_or(1) : 1;
  if (column < 0 || member.info().lengths[column] != length) {
    return Unreachable(name);
  }
  BindArray(slot, member.ColumnAt(column, placement.list, port.element));
  return absl::OkStatus();
}

absl::Status Job::BindShared(int slot, const Placement& placement) {
  const fusion::Port& port = kernel_.ports[slot];
  const nmodl::Variable& variable = VariableOf(port, placement);
  double* first = placement.member->FindShared(variable, placement.list);
  if (first == nullptr) return Unreachable(variable.name);
  double* value = first + port.element;
  if (port.source == Source::kGlobal) {
    data_[slot] = value;
    scalars_.push_back({slot, {.fixed = value}});
  } else {
    shared_.push_back({&AddScratch(slot, list_.count), value,
                       port.source == Source::kLastValue});
  }
  return absl::OkStatus();
}

absl::Status Job::BindIon(int slot, const Placement& placement) {
  const fusion::Port& port = kernel_.ports[slot];
  if (port.source != Source::kIonIndex &&
      TraitsOf(port.source).indexing != fusion::Indexing::kByIon) {
    return absl::InternalError(
        "its kernel has an argument that NEURON's host does not know");
  }
  const nmodl::Variable& variable = VariableOf(port, placement);
  const auto found = placement.ions.find(variable.ion->ion);
  if (found == placement.ions.end()) return Unreachable(variable.name);
  const Placement::Ion& ion = found->second;
  if (port.source == Source::kIonIndex) {
    indices_.emplace_back(slot, ion.rows.data());
  } else {
    BindArray(slot, {.base = ion.info.columns + IonColumnOf(port.source)},
              ion.rows.data());
  }
  return absl::OkStatus();
}

absl::Status Job::BindPointer(int slot, const Placement& placement) {
  const fusion::Port& port = kernel_.ports[slot];
  const Member& member = *placement.member;
  const std::string& name = VariableOf(port, placement).name;
  const int held_in =
      port.source == Source::kDiameter
          ? member.FindSlot(kDiameterSlot)
          : simulator_.FindPointerSlot(member.type(), name.c_str());
  if (held_in < 0) return Unreachable(name);
  data_[slot] = pointers_.Add(port, placement.list, held_in);
  return absl::OkStatus();
}

absl::Status Job::BindQuestion(int slot, const Placement& placement) {
  const fusion::Port& port = kernel_.ports[slot];
  const Member& member = *placement.member;
  const std::string& name =
      member.source()->module().program.blocks[port.index].name.text;
  Question& question = questions_[{port.member, port.element}];
  question.type = member.type();
  question.function = simulator_.FindFunctionTable(member.type(), name.c_str());
  if (question.function == nullptr) return Unreachable(name);
  for (auto* array : {&question.known, &question.values, &question.wanted}) {
    array->resize(list_.count);
  }
  data_[slot] = (port.source == Source::kKnownArgument ? question.known
                 : port.source == Source::kKnownValue  ? question.values
                                                       : question.wanted)
                    .data();
  return absl::OkStatus();
}

void Job::BindArray(int slot, const Address& address, const int* indices) {
  moving_.push_back({slot, address});
  arrays_.emplace_back(moving_.back(), indices);
  if (kernel_.fault_count > 0 && kernel_.ports[slot].is_written) {
    backups_.push_back(
        {slot, address.stride, indices, std::vector<double>(list_.count)});
  }
}

std::vector<double>& Job::AddScratch(int slot, int64_t size) {
  std::vector<double>& scratch = scratch_[slot];
  scratch.resize(size);
  data_[slot] = scratch.data();
  return scratch;
}

}  // namespace mechfuse::nrn
