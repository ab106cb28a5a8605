#include "mechfuse/mechanisms/arbor/host/gpu/gpu_launch.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>

namespace mechfuse::arbor {
namespace {

size_t KernelSetOf(const GpuModule& module, const Group& group) {
  size_t kernel_set = 0;
  while (module.kernel_sets.at(kernel_set).group != group) ++kernel_set;
  return kernel_set;
}

// The mechanisms of the jobs that have work in this hook.
Group MembersAtWork(const GpuModule& module, Hook hook,
                    const std::vector<const GpuJob*>& jobs) {
  Group all;
  for (const GpuJob* job : jobs) {
    if (KernelOf(module, hook, *job).ports.empty()) continue;
    const Group before = std::exchange(all, {});
    std::set_union(before.begin(), before.end(), job->group.begin(),
                   job->group.end(), std::back_inserter(all), ByName);
  }
  return all;
}

// Smaller blocks spread few instances over more of the GPU.
CudaTuning ShapeOf(CudaTuning tuning, const cuda::Gpu& device,
                   const std::vector<const GpuJob*>& jobs) {
  constexpr int kWarp = 32;
  const auto blocks = [&] {
    int64_t count = 0;
    for (const GpuJob* job : jobs) {
      count += tuning.BlocksFor(std::ssize(job->cvs));
    }
    return count;
  };
  while (tuning.may_shrink && tuning.block_size_x % (2 * kWarp) == 0 &&
         blocks() < device.limits().multiprocessors) {
    tuning.block_size_x /= 2;
  }
  return tuning;
}

}  // namespace

const GpuKernel& KernelOf(const GpuModule& module, Hook hook,
                          const GpuJob& job) {
  return module.kernel_sets[KernelSetOf(module, job.group)].kernels[hook];
}

cuda::Handle GpuModule::KernelOn(const cuda::Gpu& gpu,
                                 const std::string& name) const {
  if (const auto* image = gpu.BestImage(images)) {
    return gpu.Kernel(*image, name);
  }
  throw std::runtime_error(
      "mechfuse: the catalogue has no code for this GPU; build it with "
      "--cuda-architectures sm_" +
      std::to_string(gpu.architecture()));
}

PackOnGpu::PackOnGpu(const cuda::Gpu& device, const Type& type,
                     const abi::Pack& pack)
    : for_kernels(pack) {
  // Arbor gives a pack without instances no tables.
  if (pack.width > 0) {
    parameters = device.Download(pack.parameters, type.abi.n_parameters);
    state_vars = device.Download(pack.state_vars, type.abi.n_state_vars);
    ion_states = device.Download(pack.ion_states, type.abi.n_ions);
    nodes = device.Download(pack.node_index, pack.width);
  }
  for_kernels.parameters = parameters.data();
  for_kernels.state_vars = state_vars.data();
  for_kernels.ion_states = ion_states.data();
  for_grouping = for_kernels;
  for_grouping.node_index = nodes.data();
}

GpuJob::GpuJob(const cuda::Gpu& device, Group types,
               std::vector<const PackOnGpu*> members,
               const std::vector<InstanceRun>& runs)
    : group(std::move(types)),
      packs(std::move(members)),
      cvs(PositionsOf(runs, 0, packs[0]->nodes.data())),
      firsts(runs.front().firsts) {
  // Members that lie alike share their offsets, which then stay in the cache.
  std::map<std::vector<int>, cuda::Owned> uploaded;
  for (int k = 0; k < std::ssize(packs); ++k) {
    std::vector<int> from_first = PositionsOf(runs, k);
    for (int& instance : from_first) instance -= static_cast<int>(firsts[k]);
    if (from_first.back() + 1 == std::ssize(from_first)) {
      offsets.emplace_back();
      continue;
    }
    cuda::Owned& memory = uploaded[from_first];
    if (memory == nullptr) memory = device.Upload(from_first);
    offsets.push_back(memory);
  }
}

GpuLaunch::GpuLaunch(const cuda::Gpu& device, const GpuModule& module,
                     Hook hook, const std::vector<const GpuJob*>& jobs)
    : device_(device),
      module_(&module),
      hook_(hook),
      shape_(ShapeOf(module.tuning, device, jobs)),
      kind_(TraceKindOf(hook, MembersAtWork(module, hook, jobs), "GPU")) {
  std::vector<std::pair<uint64_t, std::vector<uint64_t>>> records;
  bool is_light = true;
  for (const GpuJob* job : jobs) {
    const size_t kernel_set = KernelSetOf(module, job->group);
    const GpuKernel& kernel = module.kernel_sets[kernel_set].kernels[hook];
    if (kernel.ports.empty()) continue;
    if (kernel.can_fail && fault_ == nullptr) {
      fault_ = device.Zeros(sizeof(int));
    }
    records.emplace_back(blocks_, RecordOf(*job, kernel_set));
    is_light &= kernel.is_light;
    blocks_ += shape_.BlocksFor(std::ssize(job->cvs));
    instances_ += std::ssize(job->cvs);
  }
  if (records.empty()) return;

  std::vector<uint64_t> words(1 + 2 * records.size());
  words[0] = records.size();
  for (size_t k = 0; k < records.size(); ++k) {
    const auto& [first_block, record] = records[k];
    words[1 + 2 * k] = first_block;
    words[2 + 2 * k] = words.size();
    words.insert(words.end(), record.begin(), record.end());
  }
  std::string name = fusion::kHookNames[hook];
  if (words.size() <= module.near_words[hook]) {
    argument_ = std::move(words);
    argument_.resize(module.near_words[hook]);
    if (is_light) name += "_light";
  } else {
    argument_ = {Keep(device.Upload(words))};
    name += "_far";
  }
  function_ = module.KernelOn(device, name);
}

uint64_t GpuLaunch::Keep(const cuda::Owned& memory) {
  return cuda::AddressOf(kept_.emplace_back(memory).get());
}

std::vector<uint64_t> GpuLaunch::RecordOf(const GpuJob& job,
                                          size_t kernel_set) {
  const GpuKernel& kernel = module_->kernel_sets[kernel_set].kernels[hook_];
  std::vector<uint64_t> record(kMemberWords);
  record[kKernelSetWord] = kernel_set;
  record[kCountWord] = job.cvs.size();
  const size_t sets = kernel.has_table_sets ? AddTableSets(job, record) : 1;
  for (const cuda::Owned& offsets : job.offsets) {
    record.push_back(Keep(offsets));
  }
  const auto zeros = [&](size_t count) {
    return Keep(device_.Zeros(count * sizeof(double)));
  };
  const auto word_for = [&](const Port& port) -> uint64_t {
    const abi::Pack& pack = job.packs[port.member]->for_kernels;
    switch (port.source) {
      case Source::kCelsius:
        return cuda::AddressOf(pack.temperature);
      case Source::kTable:
        return zeros(sets * RoomOfTable(port));
      case Source::kTransient:
        return kernel.takes_whole_cvs && hook_ != kEvent
                   ? zeros(job.cvs.size() * (port.index + port.per_instance))
                   : 0;
      case Source::kNoise:
      case Source::kTimeStep:
        return 0;  // They come with each call.
      default:
        return cuda::AddressOf(AddressOf(port, pack, job.firsts[port.member]));
    }
  };
  for (const Port& port : kernel.ports) {
    record.push_back(word_for(port));
  }
  return record;
}

size_t GpuLaunch::AddTableSets(const GpuJob& job,
                               std::vector<uint64_t>& record) {
  const std::vector<double> temperatures =
      device_.Download(job.packs[0]->for_kernels.temperature,
                       *std::max_element(job.cvs.begin(), job.cvs.end()) + 1);
  const double tolerance =
      job.group[0]->library->is_strict() ? 0 : kTemperatureWobble;
  std::map<double, int> set_at;
  std::vector<int> sets;
  std::vector<int> cv_of_set;
  for (const int cv : job.cvs) {
    auto near = set_at.lower_bound(temperatures[cv] - tolerance);
    if (near == set_at.end() || near->first > temperatures[cv] + tolerance) {
      near = set_at.emplace(temperatures[cv], cv_of_set.size()).first;
      cv_of_set.push_back(cv);
    }
    sets.push_back(near->second);
  }
  record[kTableSetsWord] = Keep(device_.Upload(sets));
  record[kTableCvsWord] = Keep(device_.Upload(cv_of_set));
  return cv_of_set.size();
}

void GpuLaunch::Run(const abi::Pack& owner, bool is_first_init,
                    const abi::EventStream& events) {
  GpuCall call{owner.dt,
               SteadyTimeStep(owner.dt),
               is_first_init,
               owner.n_detectors,
               events.begin,
               events.end - events.begin,
               owner.random_numbers,
               static_cast<int*>(fault_.get())};
  const bool is_event = hook_ == kEvent;
  const int64_t blocks =
      is_event ? shape_.BlocksFor(call.event_count) : blocks_;
  if (blocks == 0) return;
  void* arguments[] = {argument_.data(), &call};
  device_.Launch(function_, blocks, shape_.block_size_x, arguments, kind_,
                 is_event ? call.event_count : instances_);
  if (fault_ == nullptr) return;
  const int fault = device_.Download(call.fault, 1).front();
  if (fault == 0) return;
  device_.Clear(fault_, sizeof(int));
  throw std::runtime_error(module_->faults.at(fault - 1));
}

}  // namespace mechfuse::arbor
