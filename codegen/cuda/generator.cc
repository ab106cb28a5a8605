#include "mechfuse/codegen/cuda/generator.h"

#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/kernel_signature.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cuda/device_emitter.h"
#include "mechfuse/codegen/cuda/kernel_body.h"
#include "mechfuse/codegen/cuda/sums.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

// From CUDA 12.1, a kernel has 32,764 bytes of parameters.
constexpr size_t kMaxParameters = 4095;

// Writes a function for each node of each state.
class Generator {
 public:
  explicit Generator(const Graph& graph) : file_(graph, Target::kCuda) {}

  absl::Status AddFunctions() {
    MF_RETURN_IF_ERROR(CheckLocalsFit(file_.graph()));
    return Visit(file_.graph().body(), {});
  }

  CudaSource Finish(const CudaTuning& tuning) && {
    const std::string prelude =
        absl::StrCat(CudaPrelude(tuning), "\n#define MF_CAN_FAIL ",
                     file_.can_fail() ? "true" : "false", "\n");
    return {std::move(file_).Finish(prelude), std::move(kernels_)};
  }

 private:
  absl::Status Visit(const Block& block, const Scope& scope) {
    for (const Node& node : block) {
      if (node.As<Map>() != nullptr || node.As<Tasklet>() != nullptr) {
        MF_RETURN_IF_ERROR(AddFunction(node, scope));
        continue;
      }
      Scope inner = scope;
      for (const Range& range : RangesOf(node)) inner.push_back(range);
      for (const Block* body : Bodies(node)) {
        MF_RETURN_IF_ERROR(Visit(*body, inner));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddFunction(const Node& node, const Scope& scope) {
    KernelSignature signature = KernelSignature::Of(
        file_, node, std::vector<Limits>(RangesOf(node).size()), scope);
    KernelPlan plan;
    if (const auto* map = node.As<Map>()) {
      plan = PlanKernel(file_.graph(), *map);
    }
    for (const DataId local : plan.workspace) {
      signature.Add(StoredTypeName(file_.graph().data(local)),
                    absl::StrCat("* ", file_.name(local), "room"), "");
    }
    if (signature.parameters.size() >= kMaxParameters) {
      return absl::ResourceExhaustedError(ToString(Diagnostic{
          .location = node.location,
          .message = absl::StrCat(
              "this kernel would take ", signature.parameters.size(),
              " containers and symbols, and CUDA has room for ",
              kMaxParameters - 1, "; join some of them into arrays")}));
    }
    CudaKernel& kernel = kernels_.emplace_back(
        CudaKernel{file_.NewKernelName(node), &node, signature.data,
                   signature.symbols, signature.parameters.size(),
                   plan.workspace, plan.grid_ranges, plan.team});
    CodeWriter out;
    out.Comment(Caption(node));
    std::vector<std::string> parameters = signature.parameters;
    parameters.insert(parameters.begin(), "int* __restrict__ error");
    // Without the 1, ptxas spills a few values to fit one more block in.
    out.Line(R"(extern "C" __global__ void __launch_bounds__()",
             signature.limits.empty() ? "1" : "block_size_x", ", 1)");
    out.OpenFunction(kernel.name, parameters);
    out.Line("if (MF_CAN_FAIL && *error != 0) return;");
    kernel.strides = WriteKernelBody(file_, out, node, scope, signature, plan);
    out.Close();
    file_.AddFunction(out);
    return absl::OkStatus();
  }

  SourceFile file_;
  std::vector<CudaKernel> kernels_;
};

}  // namespace

absl::Status CheckTuning(const CudaTuning& tuning) {
  if (tuning.block_size_x < 32 || tuning.block_size_x > 1024 ||
      tuning.block_size_x % 32 != 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "block_size_x must be a multiple of 32 from 32 to 1024, not ",
        tuning.block_size_x));
  }
  if (tuning.tiling_factor < 1 || tuning.tiling_factor > 64) {
    return absl::InvalidArgumentError(absl::StrCat(
        "tiling_factor must be from 1 to 64, not ", tuning.tiling_factor));
  }
  return absl::OkStatus();
}

absl::StatusOr<CudaSource> GenerateCuda(const Graph& graph,
                                        const CudaTuning& tuning) {
  MF_RETURN_IF_ERROR(CheckTuning(tuning));
  Generator generator(graph);
  MF_RETURN_IF_ERROR(generator.AddFunctions());
  return std::move(generator).Finish(tuning);
}

absl::StatusOr<EmbeddedCuda> GenerateEmbeddedCuda(const Graph& graph) {
  MF_RETURN_IF_ERROR(CheckLocalsFit(graph));
  for (const DataId local : graph.DataIds(Storage::kLocal)) {
    if (LiteralSize(graph, local)) continue;
    return absl::UnimplementedError(
        absl::StrCat("embedded CUDA has no workspace for the local '",
                     graph.data(local).name, "', whose size is symbolic"));
  }
  SourceFile file(graph, Target::kCuda, Linkage::kEmbedded);
  const absl::flat_hash_set<DataId> written = WrittenData(graph.body());
  std::vector<std::string> parameters;
  for (const DataId id : EmbeddedSlots(graph)) {
    parameters.push_back(file.PointerType(id, written.contains(id)) + " " +
                         file.name(id));
  }
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    parameters.push_back("i64 " + file.name(id));
  }
  CodeWriter out;
  out.OpenFunction("__device__ __forceinline__ void compute", parameters);
  file.DeclareScalarTransients(out);
  file.DeclareVariables(out);
  const std::optional<SumMethods> sums = ChooseSumMethods(graph);
  DeviceEmitter(file, out, {}, sums.value_or(SumMethods()))
      .EmitBlock(graph.body());
  out.Close();
  return EmbeddedCuda{out.text(), /*needs_exclusive_elements=*/!sums};
}

}  // namespace mechfuse
