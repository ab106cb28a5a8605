// The functions of hooks.h that Arbor's GPU back end calls.
#include <deque>
#include <memory>
#include <utility>

#include "mechfuse/mechanisms/arbor/host/gpu/gpu_plan.h"
#include "mechfuse/mechanisms/arbor/host/hooks.h"
#include "mechfuse/mechanisms/arbor/host/record.h"
#include "mechfuse/mechanisms/arbor/host/registry.h"

namespace mechfuse::arbor {

// What a Link holds for a pack on a GPU.
struct GpuLink {
  GpuLink(const Type& type, const abi::Pack& arbors)
      : device(cuda::Gpu::Current()), pack(device, type, arbors) {}

  cuda::Gpu device;
  PackOnGpu pack;
  Launches launches;
  cuda::Handle multiply = nullptr;  // Set once it is set up.
  bool is_planned = false;
};

namespace {

// The module of each set-up has the host's own kernels too (gpu_source.cc).
cuda::Handle SetUpKernel(const cuda::Gpu& gpu, const Type& type,
                         const char* name) {
  return type.library->gpu()
      ->SetUp(type, gpu.architecture())
      .KernelOn(gpu, name);
}

// Launches one of those on `count` threads, which is also its last argument.
template <typename... Arguments>
void LaunchOver(const cuda::Gpu& gpu, cuda::Handle kernel, unsigned count,
                const trace::Kind& kind, Arguments... arguments) {
  void* pointers[] = {static_cast<void*>(&arguments)..., &count};
  const CudaTuning tuning;
  gpu.Launch(kernel, tuning.BlocksFor(count), tuning.block_size_x, pointers,
             kind, count);
}

class GpuBackEnd final : public BackEnd {
 public:
  explicit GpuBackEnd(const cuda::Gpu& device) : device_(device) {}

  std::vector<double> Read(const double* from, size_t count) const override {
    return device_.Download(from, count);
  }
  std::vector<int> Read(const int* from, size_t count) const override {
    return device_.Download(from, count);
  }

  std::function<void()> Nernst(NernstSites sites) const override {
    const cuda::Handle function =
        SetUpKernel(device_, *sites.user.type, "nernst");
    return [device = device_, function, ion = sites.ion,
            celsius = sites.user.pack->temperature,
            indices = device_.Upload(sites.indices),
            cvs = device_.Upload(sites.cvs),
            count = static_cast<unsigned>(sites.cvs.size()),
            kind = trace::Kind(trace::kKernel, "reversal potentials", {},
                               "GPU")]() {
      LaunchOver(device, function, count, kind, ion.reversal_potential,
                 ion.internal_concentration, ion.external_concentration,
                 ion.ionic_charge, celsius, indices.get(), cvs.get(),
                 kThermalSlope);
    };
  }

 private:
  cuda::Gpu device_;
};

void InitializeLink(Link& link, abi::Pack& pack) {
  link.cell_group->Restart();
  if (pack.width == 0) return;
  RequireDistinctIons(link.member);
  GpuLink& gpu = *link.gpu;
  const Type& type = *link.member.type;
  if (gpu.multiply == nullptr) {
    gpu.launches = PlanSetUp(gpu.device, type, gpu.pack);
    gpu.multiply = SetUpKernel(gpu.device, type, "multiply");
  }
  const bool is_first = link.cell_group->BeginInit(link);
  for (GpuLaunch& launch : gpu.launches[kInit]) launch.Run(pack, is_first);
  if (pack.multiplicity == nullptr) return;
  LaunchOver(gpu.device, gpu.multiply, pack.width,
             TraceKindOf(kInit, {&type}, "GPU, multiplicities"),
             pack.state_vars, type.state_count, pack.multiplicity);
}

// Changes nothing unless it succeeds.
void PlanOnGpu(CellGroup& cell_group) {
  cell_group.Close();
  std::deque<Link>& links = cell_group.links();
  std::vector<Member> members;
  std::vector<const PackOnGpu*> packs;
  for (const Link& link : links) {
    members.push_back(link.member);
    packs.push_back(&link.gpu->pack);
  }
  StepPlan plan = PlanStep(links.front().gpu->device, members, packs);
  for (size_t k = 0; k < links.size(); ++k) {
    for (const Hook hook : {kWriteIons, kCurrents, kStates}) {
      links[k].gpu->launches[hook] = std::move(plan.launches[k][hook]);
    }
    links[k].gpu->is_planned = true;
  }
  Record(plan.grouping, members);
}

template <Hook kHook>
void RunOnGpu(abi::Pack* pack) {
  Link& link = LinkOf(pack);
  if (NeedsPlan(kHook) && !link.gpu->is_planned) PlanOnGpu(*link.cell_group);
  try {
    link.cell_group->Begin(link, kHook);
    for (GpuLaunch& launch : link.gpu->launches[kHook]) launch.Run(*pack);
  } catch (...) {
    link.cell_group->Close();  // This may be between Arbor's two inits.
    throw;
  }
}

void DeliverOnGpu(abi::Pack* pack, abi::EventStream* events) {
  Link& link = LinkOf(pack);
  link.cell_group->Begin(link, kEvent);
  for (GpuLaunch& launch : link.gpu->launches[kEvent]) {
    launch.Run(*pack, false, *events);
  }
}

}  // namespace

void InitializeOnGpu(const Type& type, abi::Pack* pack) {
  try {
    if (pack->link[0] == nullptr) {
      auto gpu = std::make_shared<GpuLink>(type, *pack);
      Link& link = Register({&type, &gpu->pack.for_grouping}, pack);
      link.cell_group->neuron_rules().set_back_end(
          std::make_unique<GpuBackEnd>(gpu->device));
      link.gpu = std::move(gpu);
      pack->link[0] = &link;
    } else {
      LinkOf(pack).cell_group->Close();
    }
    InitializeLink(LinkOf(pack), *pack);
  } catch (...) {
    // Arbor drops the simulation, and another may get its addresses.
    CloseCellGroupOf(pack->vec_v);
    throw;
  }
}

abi::Interface GpuInterface(abi::Method* initialize) {
  return {abi::Backend::kGpu,
          1,
          1,
          initialize,
          RunOnGpu<kCurrents>,
          DeliverOnGpu,
          RunOnGpu<kStates>,
          RunOnGpu<kWriteIons>,
          RunOnGpu<kPostEvent>};
}

}  // namespace mechfuse::arbor
