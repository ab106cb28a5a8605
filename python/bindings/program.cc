#include "mechfuse/runtime/program.h"

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "call.h"
#include "mechfuse/graph/status_macros.h"
#include "module.h"
#include "work.h"
#include "work_limits.h"

namespace mechfuse::python {
namespace {

absl::StatusOr<InstructionSet> ParseInstructionSet(const std::string& name) {
  if (const auto set = InstructionSetNamed(name)) return *set;
  std::string message =
      absl::StrCat("unknown instruction set '", name, "'; choose from");
  for (const InstructionSet set : kInstructionSets) {
    absl::StrAppend(&message, " ", Name(set));
  }
  return absl::InvalidArgumentError(message);
}

CompileOptions MakeCompileOptions(
    const std::optional<Text>& target,
    const std::optional<Text>& instruction_set,
    const std::optional<std::vector<Text>>& cuda_architectures,
    const std::vector<Text>& nvrtc_folders, const LimitFields& limits,
    std::optional<int> block_size_x, int tiling_factor, int interleave) {
  CompileOptions options{.nvrtc_folders = Strings(nvrtc_folders),
                         .limits = LimitsOf(limits),
                         .block_size_x = block_size_x,
                         .tiling_factor = tiling_factor,
                         .interleave = interleave};
  if (target) options.target = Check(TargetNamed(*target));
  if (instruction_set) {
    options.instruction_set = Check(ParseInstructionSet(*instruction_set));
  }
  if (cuda_architectures) {
    options.cuda_architectures = Strings(*cuda_architectures);
  }
  return options;
}

py::dict InstructionSets() {
  py::dict supported;
  for (const InstructionSet set : kInstructionSets) {
    supported[py::cast(Text(Name(set)))] = HostSupports(set);
  }
  return supported;
}

std::optional<Text> InstructionSetName(const Program& program) {
  const std::optional<InstructionSet> set = program.instruction_set();
  return set ? std::optional(Text(Name(*set))) : std::nullopt;
}

py::dict Cubins(const Program& program) {
  py::dict cubins;
  for (const auto& [architecture, cubin] : program.cubins()) {
    cubins[py::str(architecture)] = py::bytes(cubin);
  }
  return cubins;
}

void RunInPlace(const Program& program, const Arrays& arrays,
                const Symbols& symbols, int threads,
                const DeviceArrays& device_arrays) {
  Arguments arguments = ViewArguments(arrays, symbols);
  AddDeviceArrays(device_arrays, arguments);
  // A call on a GPU is prepared by the thread that runs it.
  std::optional<PreparedCall> call;
  if (program.target() == Target::kCpu) {
    Check(WithoutGil([&]() -> absl::Status {
      MF_ASSIGN_OR_RETURN(call, program.Prepare(arguments));
      return call->is_brief() ? call->Run({.threads = threads})
                              : absl::OkStatus();
    }));
    if (call->is_brief()) return;
  }
  std::atomic<bool> stop = false;
  const RunOptions options{.threads = threads, .stop = &stop};
  RunInterruptibly(
      [&] {
        return call ? call->Run(options) : program.Run(arguments, options);
      },
      stop);
}

}  // namespace

void BindProgram(py::module_& module) {
  py::class_<CompileOptions>(module, "CompileOptions")
      .def(py::init(&MakeCompileOptions));
  py::class_<Program>(module, "Program")
      .def("target",
           [](const Program& program) { return Text(Name(program.target())); })
      .def("source",
           [](const Program& program) { return Text(program.source()); })
      .def("instruction_set", &InstructionSetName)
      .def("kernel_names", &Program::kernel_names)
      .def("cubins", &Cubins)
      .def("run", &RunInPlace);
  module.def("instruction_sets", &InstructionSets);
  module.def("compile", [](const Graph& graph, const CompileOptions& options) {
    return Check(WithoutGil([&] { return Compile(graph, options); }));
  });
  module.def(
      "generate_source", [](const Graph& graph, const CompileOptions& options) {
        return Text(
            Check(WithoutGil([&] { return GenerateSource(graph, options); })));
      });
}

}  // namespace mechfuse::python
