#include "mechfuse/codegen/cuda.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/block_emitter.h"
#include "mechfuse/codegen/kernel_signature.h"
#include "mechfuse/codegen/scalar_syntax.h"
#include "mechfuse/graph/dependence.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

constexpr absl::string_view kDevicePrelude = R"(
#ifndef block_size_x
#define block_size_x 128
#endif

namespace mf {

// The number of points in a box. It saturates, as no run gets that far.
MF_FUNCTION u64 times(u64 a, u64 b) {
  return a != 0 && b > ~0UL / a ? ~0UL : a * b;
}

__device__ inline u64 first_point() {
  return u64(blockIdx.x) * blockDim.x + threadIdx.x;
}
__device__ inline u64 grid_size() { return u64(gridDim.x) * blockDim.x; }

__device__ inline void fail(int* error, int status) { atomicMax(error, status); }

__device__ inline void atomic_add(double* sum, double a) { atomicAdd(sum, a); }
__device__ inline void atomic_add(float* sum, float a) { atomicAdd(sum, a); }
__device__ inline void atomic_add(i32* sum, i64 a) {
  atomicAdd(reinterpret_cast<unsigned*>(sum), unsigned(a));
}
__device__ inline void atomic_add(i64* sum, i64 a) {
  using Word = unsigned long long;
  atomicAdd(reinterpret_cast<Word*>(sum), Word(a));
}

}  // namespace mf
)";

std::string Trips(const Limits& limits) {
  return absl::StrCat("mf::trips(", limits.begin, ", ", limits.end, ")");
}

std::string PointCount(absl::Span<const Limits> box) {
  if (box.empty()) return "1";
  std::string count = Trips(box.front());
  for (const Limits& limits : box.subspan(1)) {
    count = absl::StrCat("mf::times(", count, ", ", Trips(limits), ")");
  }
  return count;
}

class KernelEmitter final : public BlockEmitter {
 public:
  using BlockEmitter::BlockEmitter;

  void EmitKernelBody(const Node& node, absl::Span<const Limits> limits) {
    if (const auto* map = node.As<Map>()) return EmitGridLoop(*map, limits);
    EmitTasklet(node, *node.As<Tasklet>());
  }

 private:
  // Neighbouring threads take neighbouring points of the last range.
  void EmitGridLoop(const Map& map, absl::Span<const Limits> limits) {
    contended_ = ContendedData(graph(), map);
    out().Line("const u64 points = ", PointCount(limits), ";");
    out().Open(
        "for (u64 point = mf::first_point(); point < points; "
        "point += mf::grid_size())");
    std::string rest = "point";
    for (size_t i = limits.size(); i-- > 0;) {
      const std::string trips = Trips(limits[i]);
      out().Line("const i64 ", file().name(map.ranges[i].iterator), " = i64(",
                 limits[i].begin, " + ", rest, i > 0 ? " % " + trips : "",
                 ");");
      if (i > 0) rest = Let("u64", absl::StrCat(rest, " / ", trips));
    }
    for (const Range& range : map.ranges) EnterRange(range);
    EmitIteration(map);
  }

  void Assign(const Element& element, const Operand& value,
              bool accumulates) override {
    if (!accumulates || !contended_.contains(element.data) ||
        graph().data(element.data).storage == Storage::kLocal) {
      return BlockEmitter::Assign(element, value, accumulates);
    }
    out().Line("mf::atomic_add(", Address(element), ", ", value.text, ");");
  }

  std::string Leave(int status) const override {
    return absl::StrCat("return mf::fail(error, ", status, ");");
  }

  absl::flat_hash_set<DataId> contended_;
};

// Control flow. It cannot touch device memory itself.
class HostEmitter final : public BlockEmitter {
 public:
  using BlockEmitter::BlockEmitter;

 private:
  void EmitTasklet(const Node& node, const Tasklet&) override { Launch(node); }
  void EmitMap(const Node& node, const Map&) override { Launch(node); }

  Operand Load(const Element& element) override {
    return {Let(TypeName(ComputeType(graph().data(element.data).type)),
                absl::StrCat("device.Read(", Address(element), ")"))};
  }

  void Launch(const Node& node) {
    const std::vector<Limits> limits = EvaluateLimits(node);
    auto [parameters, arguments, own_limits, by_value] =
        KernelSignature::Of(file(), node, limits, scope());
    const std::string name = file().NewKernelName(node);
    parameters.insert(parameters.begin(), "int* __restrict__ error");
    arguments.insert(arguments.begin(), {name, PointCount(limits)});

    CodeWriter kernel;
    kernel.Comment(Caption(node));
    kernel.Line(R"(extern "C" __global__ void __launch_bounds__()",
                limits.empty() ? "1" : "block_size_x", ")");
    kernel.OpenFunction(name, parameters);
    KernelEmitter(file(), kernel, scope()).EmitKernelBody(node, own_limits);
    kernel.Close();
    file().AddFunction(kernel);

    out().List("status = device.Launch", arguments, ";");
    out().Line("if (status != 0) return status;");
  }
};

}  // namespace

absl::StatusOr<GeneratedSource> GenerateCuda(const Graph& graph) {
  MF_RETURN_IF_ERROR(CheckLocalsFit(graph));
  SourceFile file(graph, Target::kCuda);
  CodeWriter entry;
  entry.Line("#ifndef __CUDACC_RTC__");
  entry.Line("template <typename Device>");
  entry.OpenFunction(
      absl::StrCat("int ", kEntryPointName),
      {"Device& device", "void* const* data", "const i64* symbols"});
  file.UnpackArguments(entry);
  HostEmitter(file, entry).EmitBlock(graph.body());
  entry.Line("return 0;");
  entry.Close();
  entry.Line("#endif");
  file.AddFunction(entry);
  return std::move(file).Finish(
      absl::StrCat("// Compile with --std=c++17 --fmad=false\n",
                   ScalarPrelude(Target::kCuda), kDevicePrelude));
}

}  // namespace mechfuse
