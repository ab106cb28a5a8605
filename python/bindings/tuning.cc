#include <atomic>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "call.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/gpu_trial.h"
#include "mechfuse/mechanisms/mechanism.h"
#include "mechfuse/mechanisms/nmodl/module.h"
#include "mechfuse/runtime/cuda/device.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/runtime/timing.h"
#include "mechfuse/transforms/analysis/call_counts.h"
#include "mechfuse/transforms/schedule.h"
#include "module.h"
#include "pybind11/stl/filesystem.h"
#include "work.h"

namespace mechfuse::python {
namespace {

Schedule MakeSchedule(const Symbols& parameters,
                      const std::map<Text, Text>& origin) {
  Schedule schedule{.origin = ByName<std::string>(origin)};
  for (const auto& [name, value] : parameters) {
    Check(SetParameter(name, value, schedule));
  }
  return schedule;
}

py::dict OriginOf(const Schedule& schedule) {
  py::dict origin;
  for (const auto& [key, value] : schedule.origin) {
    origin[py::str(key)] = Text(value);
  }
  return origin;
}

py::bytes TextsOf(const Mechanism& mechanism) {
  std::string texts;
  for (const auto& [file, text] : mechanism.module->sources) texts += text;
  return texts;
}

py::tuple DescribeGpu() {
  const cuda::Device device = Check(cuda::Device::Open());
  return py::make_tuple(device.architecture(), device.limits().multiprocessors);
}

py::dict BoundSymbols(const Graph& graph, const Arrays& arrays,
                      const Symbols& symbols) {
  const Binding binding = Check(Bind(graph, ViewArguments(arrays, symbols)));
  py::dict values;
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    values[py::str(graph.symbol(id).name)] = binding.symbols[Index(id)];
  }
  return values;
}

py::tuple CountsOfCall(const Graph& graph, const Arrays& arrays,
                       const Symbols& symbols) {
  const CallCounts counts = CountCall(
      graph, Check(Bind(graph, ViewArguments(arrays, symbols))).symbols);
  double instances = 0;
  for (const KernelCount& kernel : counts.kernels) {
    instances = std::max(instances, kernel.launches * kernel.points);
  }
  py::dict by_name;
  for (const auto& [op, count] : counts.evaluations) {
    by_name[py::cast(Text(TraitsOf(op).name))] = count;
  }
  return py::make_tuple(counts.bytes, counts.operations, instances, by_name);
}

py::tuple DescribeLaunch(const Graph& graph, const Binding& binding,
                         const CudaKernel& kernel, const KernelCount& count) {
  py::list data;
  for (const DataId id : kernel.data) {
    const Layout& layout = binding.layouts[Index(id)];
    data.append(py::make_tuple(graph.data(id).name,
                               NumPyType(graph.data(id).type), layout.strides,
                               layout.span));
  }
  py::list symbols;
  for (const SymbolId id : kernel.symbols) {
    symbols.append(count.symbols[Index(id)]);
  }
  return py::make_tuple(kernel.name, count.limits, data, symbols, kernel.team);
}

py::tuple CudaLaunches(const Graph& graph, const Arrays& arrays,
                       const Symbols& symbols) {
  const Binding binding = Check(Bind(graph, ViewArguments(arrays, symbols)));
  const CudaSource source = Check(GenerateCuda(graph));
  const CallCounts counts = CountCall(graph, binding.symbols);
  py::list launches;
  for (const KernelCount& count : counts.kernels) {
    const auto kernel = absl::c_find_if(
        source.kernels,
        [&](const CudaKernel& one) { return one.node == count.node; });
    if (!kernel->workspace.empty() ||
        kernel->grid_ranges.size() != RangesOf(*kernel->node).size()) {
      Check(absl::UnimplementedError(
          "cannot export the kernel " + kernel->name +
          ": it has a workspace or a sequential range; optimise with "
          "disable=[\"loop-enclosure\", \"workspace-promotion\"], and state no "
          "such range"));
    }
    launches.append(DescribeLaunch(graph, binding, *kernel, count));
  }
  return py::make_tuple(Text(source.text), CudaFlags(), launches);
}

double TimeInPlace(const Program& program, const Arrays& arrays,
                   const Symbols& symbols, const std::vector<Symbols>& calls,
                   int rounds, int threads) {
  const Arguments arguments = ViewArguments(arrays, symbols);
  std::vector<SymbolValues> values;
  for (const Symbols& call : calls) values.push_back(ByName<int64_t>(call));
  std::atomic<bool> stop = false;
  double seconds = 0;
  RunInterruptibly(
      [&]() -> absl::Status {
        MF_ASSIGN_OR_RETURN(seconds,
                            TimeCalls(program, arguments, values, rounds,
                                      {.threads = threads, .stop = &stop}));
        return absl::OkStatus();
      },
      stop);
  return seconds;
}

py::tuple RunTrial(const arbor::GpuTrial& trial,
                   const std::map<std::string, Doubles>& arrays, int rounds) {
  arbor::NamedArrays inputs;
  for (const auto& [name, array] : arrays) {
    inputs[name].assign(array.data(), array.data() + array.size());
  }
  const arbor::TrialResult result =
      Check(WithoutGil([&] { return trial.Run(inputs, rounds); }));
  py::dict outputs;
  for (const auto& [name, values] : result.arrays) {
    outputs[py::str(name)] = Doubles(std::ssize(values), values.data());
  }
  return py::make_tuple(outputs, py::bytes(result.code), result.seconds);
}

}  // namespace

void BindTuning(py::module_& module) {
  py::class_<Schedule>(module, "Schedule")
      .def(py::init(&MakeSchedule))
      .def("parameters", &ParametersOf)
      .def("origin", &OriginOf)
      .def("text",
           [](const Schedule& schedule) { return Text(ToString(schedule)); });
  py::class_<arbor::GpuTrial>(module, "GpuTrial")
      .def(py::init([](const std::vector<Mechanism>& mechanisms,
                       const arbor::CatalogueOptions& options) {
        return Check(WithoutGil(
            [&] { return arbor::GpuTrial::Create(mechanisms, options); }));
      }))
      .def("run", &RunTrial);
  module.def("read_schedule", [](const std::filesystem::path& path) {
    return Check(ParseSchedule(Check(ReadBytes(path)), path.native()));
  });
  module.def("texts_of", &TextsOf);
  module.def("describe_gpu", &DescribeGpu);
  module.def("bound_symbols", &BoundSymbols);
  module.def("count_call", &CountsOfCall);
  module.def("cuda_launches", &CudaLaunches);
  module.def("time_calls", &TimeInPlace);
}

}  // namespace mechfuse::python
