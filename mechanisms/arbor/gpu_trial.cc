#include "mechfuse/mechanisms/arbor/gpu_trial.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/host/gpu/gpu_plan.h"
#include "mechfuse/runtime/cuda/device.h"

namespace mechfuse::arbor {
namespace {

// The packs of a cell group, laid out as by Arbor's GPU back end.
class TrialCells {
 public:
  TrialCells(const cuda::Gpu& device, const NamedArrays& inputs)
      : device_(device), inputs_(inputs), cvs_(inputs.at("v").size()) {
    std::vector<int> numbers(cvs_);
    std::iota(numbers.begin(), numbers.end(), 0);
    shared_.width = cvs_;
    shared_.node_index = shared_.peer_index = shared_.vec_ci = Upload(numbers);
    shared_.dt = Values("dt", 0.025).front();
    shared_.vec_v = Output("v", 0);
    shared_.vec_i = Sum("i");
    shared_.vec_g = Sum("g");
    shared_.temperature = Upload(Values("celsius", 6.3));
    shared_.diam_um = Upload(Values("diam", 10));
    shared_.area_um2 = Upload(Values("area", 1000));
    shared_.weight = Upload(std::vector(cvs_, 1.0));
  }

  abi::Pack PackFor(const LiveType& type, uint32_t id) {
    const Description& description = type.description;
    const auto name_of = [&](const Field& field) {
      return absl::StrCat(description.name, ".", field.name);
    };
    std::vector<double> globals;
    std::vector<double*> parameters;
    std::vector<double*> state_vars;
    std::vector<abi::IonState> ions;
    for (const Field& field : description.globals) {
      globals.push_back(Values(name_of(field), field.default_value).front());
    }
    for (const Field& field : description.parameters) {
      parameters.push_back(Upload(Values(name_of(field), field.default_value)));
    }
    for (const Field& field : description.state_vars) {
      state_vars.push_back(Output(name_of(field), field.default_value));
    }
    for (const IonInfo& ion : type.mechanism.ions) ions.push_back(StateOf(ion));
    std::vector<double*> noises(description.noises.size());
    for (double*& noise : noises) noise = Upload(std::vector(cvs_, 0.5));

    abi::Pack pack = shared_;
    pack.mechanism_id = id;
    pack.globals = Upload(globals);
    pack.parameters = Upload(parameters);
    pack.state_vars = Upload(state_vars);
    pack.ion_states = Upload(ions);
    pack.random_numbers = Upload(noises);
    return pack;
  }

  NamedArrays ReadOutputs() const {
    NamedArrays arrays;
    for (const auto& [name, place] : outputs_) {
      arrays[name] = device_.Download(place, cvs_);
    }
    return arrays;
  }

  void Restore(const NamedArrays& arrays) const {
    for (const auto& [name, place] : outputs_) {
      device_.Call(&cuda::DriverApi::upload_now, cuda::AddressOf(place),
                   arrays.at(name).data(), cvs_ * sizeof(double));
    }
  }

 private:
  std::vector<double> Values(const std::string& name, double otherwise) const {
    const auto given = inputs_.find(name);
    if (given == inputs_.end()) return std::vector(cvs_, otherwise);
    if (given->second.size() == cvs_) return given->second;
    return std::vector(cvs_, given->second.at(0));
  }

  template <typename T>
  T* Upload(const std::vector<T>& values) {
    if (values.empty()) return nullptr;
    return static_cast<T*>(memory_.emplace_back(device_.Upload(values)).get());
  }

  // Mechanisms that ask for the same name share the array.
  double* Shared(const std::string& name, const std::vector<double>& values) {
    double*& place = outputs_[name];
    if (place == nullptr) place = Upload(values);
    return place;
  }

  double* Output(const std::string& name, double otherwise) {
    return Shared(name, Values(name, otherwise));
  }

  // Arbor zeroes the currents before each step.
  double* Sum(const std::string& name) {
    return Shared(name, std::vector(cvs_, 0.0));
  }

  // `inputs` lacks only what no mechanism reads.
  abi::IonState StateOf(const IonInfo& ion) {
    const double charge = ion.valence.value_or(ion.name == "ca" ? 2 : 1);
    return {Sum("i" + ion.name),       Output("e" + ion.name, 0),
            Output(ion.name + "i", 1), Output(ion.name + "o", 1),
            Output(ion.name + "d", 1), Upload(std::vector{charge}),
            shared_.node_index};
  }

  const cuda::Gpu& device_;
  const NamedArrays& inputs_;
  size_t cvs_;
  abi::Pack shared_{};
  std::vector<cuda::Owned> memory_;
  std::map<std::string, double*> outputs_;
};

// Throws std::runtime_error, as the hooks' code does.
TrialResult TakeSteps(const cuda::Gpu& device,
                      const std::vector<const LiveType*>& types,
                      const NamedArrays& inputs, int rounds) {
  TrialCells cells(device, inputs);
  std::deque<PackOnGpu> packs;
  std::vector<const PackOnGpu*> places;
  std::vector<Member> members;
  for (const LiveType* type : types) {
    const abi::Pack arbors = cells.PackFor(*type, members.size());
    const PackOnGpu& pack = packs.emplace_back(device, *type, arbors);
    places.push_back(&pack);
    members.push_back({type, &pack.for_grouping});
    Launches set_up = PlanSetUp(device, *type, pack);
    for (GpuLaunch& launch : set_up[kInit]) {
      launch.Run(arbors, /*is_first_init=*/true);
    }
  }
  StepPlan plan = PlanStep(device, members, places);
  std::vector<std::pair<GpuLaunch*, const abi::Pack*>> step;
  TrialResult result{.seconds = std::numeric_limits<double>::infinity()};
  for (const Hook hook : {kCurrents, kStates, kWriteIons}) {
    for (size_t k = 0; k < packs.size(); ++k) {
      for (GpuLaunch& launch : plan.launches[k][hook]) {
        step.emplace_back(&launch, &packs[k].for_kernels);
        const GpuModule& module = launch.module();
        absl::StrAppend(&result.code, module.tuning.block_size_x, " ",
                        module.tuning.tiling_factor, " ");
        result.code += module.images.front().bytes;
      }
    }
  }

  using Clock = std::chrono::steady_clock;
  const NamedArrays initial = cells.ReadOutputs();
  for (int round = 0; round < rounds; ++round) {
    cells.Restore(initial);
    device.Wait();
    const Clock::time_point start = Clock::now();
    for (const auto& [launch, pack] : step) launch->Run(*pack);
    device.Wait();
    const std::chrono::duration<double> taken = Clock::now() - start;
    result.seconds = std::min(result.seconds, taken.count());
  }
  result.arrays = cells.ReadOutputs();
  return result;
}

}  // namespace

absl::StatusOr<GpuTrial> GpuTrial::Create(
    absl::Span<const Mechanism> mechanisms, const CatalogueOptions& options) {
  MF_ASSIGN_OR_RETURN(const Contents contents,
                      GatherContents(mechanisms, options));
  // A library and its types live for ever: the GPU's modules are kept under the
  // addresses of their images.
  auto* const library = new LiveLibrary(
      options.math, options.disable, InstructionSet::kScalar,
      /*compiler=*/std::nullopt,
      /*groups=*/std::nullopt, options.schedule, options.nvrtc_folders);
  GpuTrial trial;
  for (size_t k = 0; k < contents.mechanisms.size(); ++k) {
    trial.types_.push_back(new LiveType(contents.mechanisms[k],
                                        contents.descriptions[k], *library));
  }
  return trial;
}

absl::StatusOr<TrialResult> GpuTrial::Run(const NamedArrays& inputs,
                                          int rounds) const {
  if (!inputs.contains("v") || inputs.at("v").empty()) {
    return absl::InvalidArgumentError("tuning needs at least one CV; raise n");
  }
  MF_ASSIGN_OR_RETURN(const cuda::Device device, cuda::Device::Open());
  try {
    return TakeSteps(device.gpu(), types_, inputs, rounds);
  } catch (const std::runtime_error& error) {
    return absl::UnavailableError(error.what());
  }
}

}  // namespace mechfuse::arbor
