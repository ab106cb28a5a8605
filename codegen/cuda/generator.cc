#include "mechfuse/codegen/cuda/generator.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/block_emitter.h"
#include "mechfuse/codegen/common/kernel_signature.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cuda/sums.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

// From CUDA 12.1, a kernel has 32,764 bytes of parameters.
constexpr size_t kMaxParameters = 4095;
// The most copies of a statement that unrolling may ask for.
constexpr uint64_t kMaxUnrolling = 64;
// The most containers whose elements may wait in registers throughout a loop.
constexpr size_t kMaxHeldInputs = 16;

std::string Trips(const Limits& limits) {
  return absl::StrCat("mf::trips(", limits.begin, ", ", limits.end, ")");
}

// All code that runs on a GPU comes from here, in either form.
class DeviceEmitter final : public BlockEmitter {
 public:
  using BlockEmitter::BlockEmitter;

  // The whole of a state's node. Returns whether threads keep partial sums.
  bool EmitKernel(const Node& node, const KernelSignature& signature) {
    const auto* map = node.As<Map>();
    if (map == nullptr) {
      EmitTasklet(node, *node.As<Tasklet>());
      return false;
    }
    sums_ = ChooseSumMethods(graph(), *map);
    const absl::flat_hash_set<DataId> written = WrittenData(map->body);
    for (const DataId id : signature.data) {
      if (!written.contains(id)) inputs_.insert(id);
      const auto sum = sums_.find(id);
      if (sum == sums_.end() || sum->second != SumMethod::kReduction) continue;
      const DataType type = ComputeType(graph().data(id).type);
      // Adding -0 changes nothing, not even the sign of a zero.
      out().Line(TypeName(type), " ", Partial(id),
                 IsFloat(type) ? " = -0.0;" : " = 0;");
      reductions_.push_back(id);
    }
    EmitGrid(*map, signature.limits);
    for (const DataId id : reductions_) {
      out().Line("mf::warp_add(", file().name(id), ", ", Partial(id), ");");
    }
    return !reductions_.empty();
  }

  // The whole graph, for one thread. Other threads add to the `sums` too.
  void EmitGraph(SumMethods sums) {
    sums_ = std::move(sums);
    EmitBlock(graph().body());
  }

 private:
  // Neighbouring threads take neighbouring points of the last range.
  void EmitGrid(const Map& map, absl::Span<const Limits> limits) {
    const size_t rank = limits.size();
    if (rank > 2) OpenOuterRanges(map, limits.first(rank - 2));
    if (rank > 1) {
      OpenAxis("y", Trips(limits[rank - 2]));
      DefineIterator(map.ranges[rank - 2], limits[rank - 2], "y");
    }
    OpenAxis("x", Trips(limits.back()));
    out().Line("#pragma unroll");
    out().Open("for (unsigned tile = 0; tile < tiling_factor; ++tile)");
    out().Line("const u64 point = x + tile * blockDim.x;");
    out().Line("if (point >= x_count) break;");
    DefineIterator(map.ranges.back(), limits.back(), "point");
    EmitBody(map);
    for (size_t loop = 0; loop <= std::min<size_t>(rank, 3); ++loop) {
      out().Close();
    }
  }

  void OpenOuterRanges(const Map& map, absl::Span<const Limits> limits) {
    std::string count = Trips(limits.front());
    for (const Limits& inner : limits.subspan(1)) {
      count = Let("u64",
                  absl::StrCat("mf::times(", count, ", ", Trips(inner), ")"));
    }
    OpenAxis("z", count);
    std::string rest = "z";
    for (size_t i = limits.size() - 1; i > 0; --i) {
      const std::string trips = Trips(limits[i]);
      DefineIterator(map.ranges[i], limits[i],
                     absl::StrCat(rest, " % ", trips));
      rest = Let("u64", absl::StrCat(rest, " / ", trips));
    }
    DefineIterator(map.ranges.front(), limits.front(), rest);
  }

  void OpenAxis(absl::string_view axis, absl::string_view count) {
    out().Line("const u64 ", axis, "_count = ", count, ";");
    out().Open("for (u64 ", axis, " = mf::", axis, "_start(); ", axis, " < ",
               axis, "_count; ", axis, " += mf::", axis, "_reach())");
  }

  void DefineIterator(const Range& range, const Limits& limits,
                      absl::string_view offset) {
    out().Line("const i64 ", file().name(range.iterator), " = i64(",
               limits.begin, " + ", offset, ");");
  }

  void EmitBody(const Map& map) {
    for (const Range& range : map.ranges) EnterRange(range);
    for (const DataId local : map.locals) DeclareLocal(local);
    EmitBlock(map.body);
  }

  // The mark moves a rare side out of the way of the usual one.
  void EmitBranch(const Node& node, const Operand& condition) override {
    if (!IsRare(node)) return BlockEmitter::EmitBranch(node, condition);
    BlockEmitter::EmitBranch(
        node, {absl::StrCat("__builtin_expect(", condition.text, ", false)")});
  }

  void EmitLoop(const Range& range, const Operand& begin, const Operand& end,
                const Block& body) override {
    const uint64_t outer = Unroll(range, body);
    const bool decides = reloaded_.empty();
    if (decides) reloaded_ = InputsToReload(range, body);
    BlockEmitter::EmitLoop(range, begin, end, body);
    if (decides) reloaded_.clear();
    copies_ = outer;
  }

  // Compilers move each load that they can out of a loop, and then spill. It is
  // better that a loop with many reads them from the cache in each trip.
  absl::flat_hash_set<DataId> InputsToReload(const Range& range,
                                             const Block& body) const {
    absl::flat_hash_set<DataId> held;
    for (const Access& access : CollectAccesses(graph(), body)) {
      if (inputs_.contains(access.memlet.data) && !Follows(access, range)) {
        held.insert(access.memlet.data);
      }
    }
    if (held.size() <= kMaxHeldInputs) held.clear();
    return held;
  }

  Operand Load(const Element& element) override {
    if (!reloaded_.contains(element.data)) return BlockEmitter::Load(element);
    return {Let(TypeName(ComputeType(graph().data(element.data).type)),
                absl::StrCat("__ldca(", Address(element), ")"))};
  }

  bool Follows(const Access& access, const Range& range) const {
    return absl::c_any_of(access.memlet.indices, [&](ExprId index) {
      return Mentions(graph(), index, {&range, 1});
    });
  }

  void EmitLastRange(const Map& map, const Limits& limits) override {
    const uint64_t outer = Unroll(map.ranges.back(), map.body);
    BlockEmitter::EmitLastRange(map, limits);
    copies_ = outer;
  }

  // A local array stays in registers only if its indices become constants.
  // Returns what `copies_` was.
  uint64_t Unroll(const Range& range, const Block& body) {
    const std::optional<Value> begin = graph().exprs().AsConstant(range.begin);
    const std::optional<Value> end = graph().exprs().AsConstant(range.end);
    if (!begin || !end || end->integer() <= begin->integer()) return copies_;
    const uint64_t trips = static_cast<uint64_t>(end->integer()) -
                           static_cast<uint64_t>(begin->integer());
    if (trips > kMaxUnrolling / copies_ || !IndexesALocal(range, body)) {
      return copies_;
    }
    out().Line("#pragma unroll");
    return std::exchange(copies_, copies_ * trips);
  }

  bool IndexesALocal(const Range& range, const Block& body) const {
    return absl::c_any_of(
        CollectAccesses(graph(), body), [&](const Access& access) {
          return graph().data(access.memlet.data).storage == Storage::kLocal &&
                 Follows(access, range);
        });
  }

  void Assign(const Element& element, const Operand& value,
              bool accumulates) override {
    const auto sum = sums_.find(element.data);
    if (!accumulates || sum == sums_.end()) {
      return BlockEmitter::Assign(element, value, accumulates);
    }
    if (absl::c_linear_search(reductions_, element.data)) {
      const std::string partial = Partial(element.data);
      return out().Line(partial, " = mf::add(", partial, ", ", value.text,
                        ");");
    }
    out().Line(
        sum->second == SumMethod::kAtomic ? "mf::atomic_add(" : "mf::warp_add(",
        Address(element), ", ", value.text, ");");
  }

  std::string Partial(DataId id) const { return file().name(id) + "partial"; }

  std::string Leave(int status) const override {
    return absl::StrCat("return mf::fail(error, ", status, ");");
  }

  SumMethods sums_;
  std::vector<DataId> reductions_;
  absl::flat_hash_set<DataId> inputs_;  // What the kernel only reads.
  absl::flat_hash_set<DataId> reloaded_;
  uint64_t copies_ = 1;  // That the unrolled loops around this place make.
};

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
    const KernelSignature signature = KernelSignature::Of(
        file_, node, std::vector<Limits>(RangesOf(node).size()), scope);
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
                   signature.symbols, signature.parameters.size()});
    CodeWriter out;
    out.Comment(Caption(node));
    std::vector<std::string> parameters = signature.parameters;
    parameters.insert(parameters.begin(), "int* __restrict__ error");
    // Without the 1, ptxas spills a few values to fit one more block in.
    out.Line(R"(extern "C" __global__ void __launch_bounds__()",
             signature.limits.empty() ? "1" : "block_size_x", ", 1)");
    out.OpenFunction(kernel.name, parameters);
    out.Line("if (MF_CAN_FAIL && *error != 0) return;");
    kernel.reduces =
        DeviceEmitter(file_, out, scope).EmitKernel(node, signature);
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
  DeviceEmitter(file, out).EmitGraph(sums.value_or(SumMethods()));
  out.Close();
  return EmbeddedCuda{out.text(), /*needs_exclusive_elements=*/!sums};
}

}  // namespace mechfuse
