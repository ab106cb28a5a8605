#include "mechfuse/runtime/program.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mechfuse/codegen/common/work_bounds.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/runtime/compiled_graph.h"
#include "mechfuse/runtime/cuda/nvrtc.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/runtime/instruction_setting.h"
#include "mechfuse/transforms/schedule.h"

namespace mechfuse {
namespace {

absl::flat_hash_set<SymbolId> LayoutSymbols(const Graph& graph) {
  std::vector<ExprId> roots;
  for (size_t i = 0; i < graph.data_capacity(); ++i) {
    if (!graph.HasData(static_cast<DataId>(i))) continue;
    const Data& data = graph.data(static_cast<DataId>(i));
    for (const ExprList* sizes :
         {&data.shape, &data.strides, &data.value_range}) {
      roots.insert(roots.end(), sizes->begin(), sizes->end());
    }
  }
  absl::flat_hash_set<SymbolId> symbols;
  for (const ExprId id : graph.exprs().PostOrder(roots)) {
    const Expr& expr = graph.exprs()[id];
    if (expr.op == Op::kSymbol) symbols.insert(expr.symbol());
  }
  return symbols;
}

absl::Status CompileForCpu(const CompileOptions& options,
                           CompiledGraph& compiled) {
  MF_ASSIGN_OR_RETURN(const InstructionSet set,
                      InstructionSetToRun(options.instruction_set));
  compiled.instruction_set = set;
  MF_ASSIGN_OR_RETURN(compiled.source,
                      GenerateCpu(compiled.graph, set, {options.interleave}));
  MF_ASSIGN_OR_RETURN(
      compiled.library,
      CompileAndLoad(compiled.source.text, CpuFlags(set), kEntryPointName));
  for (const std::string& line : compiled.source.guard_lines) {
    compiled.guard_lines.push_back(line.c_str());
  }
  compiled.entry_point = compiled.library->Find<EntryPoint>(kEntryPointName);
  return absl::OkStatus();
}

absl::Status CompileForCuda(const CompileOptions& options,
                            CompiledGraph& compiled) {
  if (options.cuda_architectures.empty()) {
    return absl::InvalidArgumentError(
        "no CUDA architecture to compile for; name one, such as sm_80");
  }
  const Graph& graph = compiled.graph;
  cuda::Executable& executable = compiled.cuda;
  executable.tuning = cuda::TuningOf(options);
  MF_ASSIGN_OR_RETURN(CudaSource source,
                      GenerateCuda(graph, executable.tuning));
  executable.kernels = std::move(source.kernels);
  compiled.source = std::move(source);
  for (const Access& access : CollectAccesses(graph, graph.body())) {
    executable.accessed.insert(access.memlet.data);
  }
  executable.written = WrittenData(graph.body());
  executable.nvrtc_folders = options.nvrtc_folders;
  MF_ASSIGN_OR_RETURN(const cuda::Release release,
                      NvrtcRelease(options.nvrtc_folders));
  for (const std::string& architecture : options.cuda_architectures) {
    // CompileToCubin refuses a name that is no architecture.
    if (int number = 0; absl::SimpleAtoi(
            absl::StripPrefix(absl::StripSuffix(architecture, "a"), "sm_"),
            &number)) {
      MF_RETURN_IF_ERROR(cuda::CheckRoomForParameters(
          executable.kernels, "NVRTC", release, number));
    }
    MF_ASSIGN_OR_RETURN(compiled.cubins[architecture],
                        CompileToCubin(kCompactPrefix + compiled.source.text,
                                       architecture, options.nvrtc_folders));
  }
  return absl::OkStatus();
}

}  // namespace

CompileOptions CompileOptionsFor(const Schedule& schedule) {
  CompileOptions options{.tiling_factor = schedule.tiling_factor,
                         .interleave = schedule.interleave};
  if (schedule.block_size_x != 0) options.block_size_x = schedule.block_size_x;
  return options;
}

Program::Program(std::shared_ptr<const CompiledGraph> compiled)
    : compiled_(std::move(compiled)) {}

const Graph& Program::graph() const { return compiled_->graph; }
Target Program::target() const { return compiled_->target; }
const std::string& Program::source() const { return compiled_->source.text; }

std::optional<InstructionSet> Program::instruction_set() const {
  return compiled_->instruction_set;
}

const std::vector<std::string>& Program::kernel_names() const {
  return compiled_->source.kernel_names;
}

const std::map<std::string, std::string>& Program::cubins() const {
  return compiled_->cubins;
}

absl::Status Program::Run(const Arguments& arguments,
                          const RunOptions& options) const {
  MF_ASSIGN_OR_RETURN(PreparedCall call, Prepare(arguments));
  return call.Run(options);
}

absl::StatusOr<Program> Compile(const Graph& graph,
                                const CompileOptions& options) {
  const trace::Scope traced(trace::Kind("prepare", graph.name()));
  MF_RETURN_IF_ERROR(CheckGenerationBudget(
      graph, options.target.value_or(graph.target()), options.limits));
  MF_RETURN_IF_ERROR(Validate(graph));
  auto compiled = std::make_shared<CompiledGraph>();
  compiled->graph = graph;
  compiled->target = options.target.value_or(graph.target());
  MF_RETURN_IF_ERROR(compiled->target == Target::kCpu
                         ? CompileForCpu(options, *compiled)
                         : CompileForCuda(options, *compiled));
  compiled->arguments = graph.DataIds(Storage::kArgument);
  compiled->transients = graph.DataIds(Storage::kTransient);
  compiled->symbols = graph.SymbolIds(SymbolKind::kArgument);
  compiled->transients_to_zero = TransientsToZero(compiled->graph);
  compiled->layout_symbols = LayoutSymbols(compiled->graph);
  return Program(std::move(compiled));
}

absl::StatusOr<std::string> GenerateSource(const Graph& graph,
                                           const CompileOptions& options) {
  MF_RETURN_IF_ERROR(CheckGenerationBudget(
      graph, options.target.value_or(graph.target()), options.limits));
  MF_RETURN_IF_ERROR(Validate(graph));
  GeneratedSource source;
  if (options.target.value_or(graph.target()) == Target::kCuda) {
    MF_ASSIGN_OR_RETURN(source, GenerateCuda(graph, cuda::TuningOf(options)));
  } else {
    MF_ASSIGN_OR_RETURN(const InstructionSet set,
                        ChooseInstructionSet(options.instruction_set));
    MF_ASSIGN_OR_RETURN(source, GenerateCpu(graph, set, {options.interleave}));
  }
  return std::move(source.text);
}

}  // namespace mechfuse
