#include "mechfuse/mechanisms/arbor/host/job.h"

#include <cmath>
#include <functional>
#include <map>
#include <stdexcept>
#include <utility>

#include "mechfuse/mechanisms/arbor/host/record.h"
#include "mechfuse/mechanisms/fusion/host/flush_to_zero.h"

namespace mechfuse::arbor {
namespace {

// Arbor's dt is a difference of two times. Tables take it to this many parts
// of a millisecond, so that they are not built again in each step.
constexpr double kTimeResolution = 1e10;
constexpr size_t kMaxTablesPerThread = 256;
// For fewer instances, changing the processor's mode takes as long as the
// kernel.
constexpr int64_t kMinFlushed = 4;
constexpr int64_t kAnyExtent = int64_t{1} << 40;

// A kernel checks its tables against the scalars they were built from, so any
// key is right; one that tells those scalars apart saves rebuilding them.
std::vector<double>& TablesOf(const Kernel* kernel, size_t key) {
  thread_local std::map<std::pair<const Kernel*, size_t>, std::vector<double>>
      tables;
  if (tables.size() > kMaxTablesPerThread) tables.clear();
  return tables[{kernel, key}];
}

}  // namespace

double SteadyTimeStep(double dt) {
  return std::round(dt * kTimeResolution) / kTimeResolution;
}

void* AddressOf(const Port& port, const abi::Pack& pack, int64_t first) {
  const int64_t k = port.index;
  switch (port.source) {
    case Source::kParameter:
      return pack.parameters[k] + first;
    case Source::kState:
      return pack.state_vars[k] + first;
    case Source::kWeight:
    case Source::kEvenWeight:
      return pack.weight + first;
    case Source::kNoise:
      return pack.random_numbers[k] + first;
    case Source::kNodeIndex:
      return pack.node_index + first;
    case Source::kPeerIndex:
      return pack.peer_index + first;
    case Source::kIonIndex:
      return pack.ion_states[k].index + first;
    case Source::kVoltage:
      return pack.vec_v;
    case Source::kCurrent:
      return pack.vec_i;
    case Source::kConductance:
      return pack.vec_g;
    case Source::kDiameter:
      return pack.diam_um;
    case Source::kArea:
      return pack.area_um2;
    case Source::kCellIndex:
      return pack.vec_ci;
    case Source::kTimeSinceSpike:
      return pack.time_since_spike;
    case Source::kIonCurrent:
      return pack.ion_states[k].current_density;
    case Source::kIonReversal:
      return pack.ion_states[k].reversal_potential;
    case Source::kIonInside:
      return pack.ion_states[k].internal_concentration;
    case Source::kIonOutside:
      return pack.ion_states[k].external_concentration;
    case Source::kIonDiffusive:
      return pack.ion_states[k].diffusive_concentration;
    case Source::kGlobal:
      return pack.globals + k;
    case Source::kIonValence:
      return pack.ion_states[k].ionic_charge;
    case Source::kCelsius:
      return pack.temperature + pack.node_index[first];
    case Source::kTimeStep:
      return const_cast<double*>(&pack.dt);
    default:
      return nullptr;
  }
}

Job::Job(const Kernel& kernel, const abi::Pack& owner, bool is_strict,
         trace::Kind kind)
    : kernel_(&kernel),
      watch_(kernel, GuardFailures()),
      owner_(&owner),
      is_strict_(is_strict),
      kind_(kind) {
  for (int slot = 0; slot < kernel.port_count; ++slot) {
    if (TraitsOf(kernel.ports[slot].source).moves) {
      changing_slots_.push_back(slot);
    }
  }
}

void Job::Add(const Packs& members, const std::vector<InstanceRun>& runs) {
  for (const Batch& batch : BatchesOf(*kernel_, members, runs, is_strict_)) {
    Call& call = calls_.emplace_back();
    call.count = CountOf(batch);
    instances_ += call.count;
    Bind(members.data(), batch.front().firsts.data(), call);
    if (kernel_->dense_lanes > 0) {
      call.staging = Staging(*kernel_, members, batch, call.data.data());
    }
  }
}

void Job::Bind(const abi::Pack* const* members, const int64_t* firsts,
               Call& call) const {
  call.first = firsts[0];
  call.table_key = 0;
  call.data.resize(kernel_->port_count);
  for (int slot = 0; slot < kernel_->port_count; ++slot) {
    const Port& port = kernel_->ports[slot];
    call.data[slot] =
        AddressOf(port, *members[port.member], firsts[port.member]);
    if (port.source == Source::kGlobal || port.source == Source::kCelsius) {
      const double value = *static_cast<double*>(call.data[slot]);
      call.table_key = 31 * call.table_key + std::hash<double>()(value);
    }
  }
}

void Job::BindChanging(Call& call, double* scalars) const {
  thread_local std::vector<double> transients;
  const auto carve = [&](Source source, auto&& allocate) {
    const auto size_of = [&](int slot) {
      const Port& port = kernel_->ports[slot];
      return port.source == source ? port.index + call.count * port.per_instance
                                   : 0;
    };
    size_t total = 0;
    for (const int slot : changing_slots_) total += size_of(slot);
    if (total == 0) return;
    double* next = allocate(total);
    for (const int slot : changing_slots_) {
      if (size_of(slot) > 0) call.data[slot] = next;
      next += size_of(slot);
    }
  };
  carve(Source::kTransient, [&](size_t size) {
    transients.assign(size, 0);
    return transients.data();
  });
  carve(Source::kTable, [&](size_t size) {
    std::vector<double>& tables = TablesOf(kernel_, call.table_key);
    tables.resize(size);
    return tables.data();
  });
  for (const int slot : changing_slots_) {
    const Port& port = kernel_->ports[slot];
    if (port.source == Source::kNoise) {
      call.data[slot] = AddressOf(port, *owner_, call.first);
    } else if (port.source == Source::kEventWeight) {
      call.data[slot] = &scalars[0];
    } else if (port.source == Source::kSteadyTimeStep) {
      scalars[1] = SteadyTimeStep(owner_->dt);
      call.data[slot] = &scalars[1];
    }
  }
}

void Job::Execute(Call& call, bool is_first_init, double event_weight) {
  double scalars[] = {event_weight, 0};
  if (!changing_slots_.empty()) BindChanging(call, scalars);
  const int64_t integers[kIntegers] = {call.count, is_first_init,
                                       owner_->n_detectors, kAnyExtent};
  if (!call.staging.empty()) call.staging.CopyIn(call.data.data());
  watch_.Run(call.data.data(), integers);
  if (!call.staging.empty()) call.staging.CopyOut(call.data.data());
  for (int k = 0; k < kernel_->fault_count; ++k) {
    const fusion::Fault& fault = kernel_->faults[k];
    const auto* flags = static_cast<double*>(call.data[fault.slot]);
    const int64_t failed = fusion::FirstFailedInstance(flags, call.count);
    if (failed < call.count && flags[failed] == fault.line) {
      throw std::runtime_error(fault.message);
    }
  }
}

void Job::Run(bool is_first_init) {
  {
    const trace::Scope traced(kind_, instances_);
    const fusion::FlushToZero flush(flushes_ && instances_ >= kMinFlushed);
    for (Call& call : calls_) Execute(call, is_first_init, 0);
  }
  watch_.EndStep(instances_);
}

void Job::Deliver(const abi::EventStream& events) {
  if (events.begin == events.end) return;
  const trace::Scope traced(kind_, events.end - events.begin);
  calls_.resize(1);
  Call& call = calls_.front();
  call.count = 1;
  for (const abi::Event* event = events.begin; event < events.end; ++event) {
    const int64_t instance = event->mech_index;
    Bind(&owner_, &instance, call);
    Execute(call, false, event->weight);
  }
}

}  // namespace mechfuse::arbor
