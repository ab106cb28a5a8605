#include "mechfuse/codegen/cpu/generator.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/block_emitter.h"
#include "mechfuse/codegen/common/instruction_cost.h"
#include "mechfuse/codegen/common/kernel_signature.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cpu/guard_counting.h"
#include "mechfuse/codegen/cpu/vector_emitter.h"
#include "mechfuse/codegen/cpu/vector_syntax.h"
#include "mechfuse/graph/analysis/dependence.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

// Threads share a vectorised range in multiples of this many vectors, so that
// each trip is the same however many threads there are.
int VectorsPerShare(const VectorPlan& plan) {
  return std::max(plan.parts, 1) * 2;
}

// The guess for a loop whose length is not known before its map starts.
constexpr absl::string_view kAssumedTrips = "32.0";

// The types are those of entry_point.h.
constexpr absl::string_view kThreadPrelude = R"(
namespace mf {

using RangeBody = int(void* closure, i64 begin, i64 end);
using ParallelFor = int(int threads, i64 begin, i64 end, i64 granule,
                        double work, RangeBody* body, void* closure);

template <typename Body>
int Split(ParallelFor* parallel_for, int threads, i64 begin, i64 end,
          i64 granule, double work, Body body) {
  const auto call = [](void* closure, i64 from, i64 to) {
    return (*static_cast<Body*>(closure))(from, to);
  };
  return parallel_for(threads, begin, end, granule, work, call, &body);
}

}  // namespace mf
)";

constexpr absl::string_view kWorkspacePrelude = R"(
namespace mf {
// The memory of one local of symbolic size, for one thread's part of a map.
struct Workspace {
  ~Workspace() { __builtin_free(memory); }
  // For one of several vectors that run at once. Null if there is no memory.
  template <typename T>
  T* Take(i64 count, bool zeros, int part = 0, int parts = 1) {
    const u64 bytes = u64(count) * sizeof(T) * parts + 64;
    if (bytes > capacity) {
      __builtin_free(memory);
      memory = __builtin_malloc(bytes);
      capacity = memory ? bytes : 0;
    }
    if (!memory) return nullptr;
    T* const first = reinterpret_cast<T*>((u64(memory) | 63) + 1) + part * count;
    if (zeros) __builtin_memset(first, 0, count * sizeof(T));
    return first;
  }
  void* memory = nullptr;
  u64 capacity = 0;
};
}  // namespace mf
)";

// Inside a top-level map.
class KernelEmitter final : public BlockEmitter {
 public:
  KernelEmitter(const BlockEmitter& base, int lanes, const CpuOptions& options)
      : BlockEmitter(base), lanes_(lanes), options_(options) {}

 private:
  void EmitLastRange(const Map& map, const Limits& limits) override {
    if (lanes_ > 1 && CanVectorize(graph(), map, lanes_)) {
      VectorEmitter(*this, PlanVectors(graph(), map, lanes_, options_))
          .EmitLastRange(map, limits);
    } else {
      BlockEmitter::EmitLastRange(map, limits);
    }
  }

  int lanes_;
  CpuOptions options_;
};

// Control flow, and the tasklets outside maps.
class HostEmitter final : public BlockEmitter {
 public:
  HostEmitter(SourceFile& file, CodeWriter& out, int lanes,
              const CpuOptions& options)
      : BlockEmitter(file, out), lanes_(lanes), options_(options) {}

 private:
  void EmitMap(const Node& node, const Map& map) override {
    const std::vector<Limits> limits = EvaluateLimits(node);
    KernelSignature signature =
        KernelSignature::Of(file(), node, limits, scope(), HoldsPieces(node));
    if (!file().is_embedded()) {
      signature.Add("const volatile bool*", "stop", "stop");
    }
    if (HoldsGuard(graph(), map.body)) {
      signature.Add(kListenerType, kListenerName, kListenerName);
    }
    const std::string kernel = DefineKernel(node, map, signature);
    TellWatcher(static_cast<int>(file().kernel_count()) - 1);
    if (!file().is_embedded() &&
        map.ranges.front().schedule != RangeSchedule::kSequential &&
        ContendedData(graph(), map).empty()) {
      const bool splits_vectors =
          limits.size() == 1 && CanVectorize(graph(), map, lanes_);
      const int granule = splits_vectors
                              ? lanes_ * VectorsPerShare(PlanVectors(
                                             graph(), map, lanes_, options_))
                              : 1;
      const std::string work = WorkPerIteration(map, limits);
      signature.arguments[0] = "begin";
      signature.arguments[1] = "end";
      out().Line("status = mf::Split(parallel_for, threads, ", limits[0].begin,
                 ", ", limits[0].end, ", ", granule, ", ", work, ",");
      out().Open("                   [&](i64 begin, i64 end)");
      out().List("return " + kernel, signature.arguments, ";");
      out().Close(");");
    } else {
      // On one thread, so that shared sums are always added in the same order.
      out().List("status = " + kernel, signature.arguments, ";");
    }
    TellWatcher(-1);
    out().Line("if (status != 0) return status;");
  }

  bool HoldsPieces(const Node& node) const {
    bool holds = false;
    ForEachNode({&node, 1}, [&](const Node& inner) {
      const auto* map = inner.As<Map>();
      holds |= map != nullptr && lanes_ > 1 &&
               CanVectorize(graph(), *map, lanes_) &&
               PlanVectors(graph(), *map, lanes_, options_).in_pieces;
    });
    return holds;
  }

  void TellWatcher(int kernel) {
    if (file().is_embedded()) return;
    out().Line("if (watch) watch(watcher, ", kernel, ");");
  }

  // Not inlined, since compilers then forget __restrict__.
  std::string DefineKernel(const Node& node, const Map& map,
                           const KernelSignature& signature) {
    std::string name = file().NewKernelName(node);
    CodeWriter function;
    function.Comment(Caption(node));
    function.OpenFunction("[[gnu::noinline]] static int " + name,
                          signature.parameters);
    for (const std::string& line : signature.declarations) function.Line(line);
    ForEachNode({&node, 1}, [&](const Node& inner) {
      if (inner.As<Map>() == nullptr) return;
      for (const DataId local : inner.As<Map>()->locals) {
        if (!IsInWorkspace(local)) continue;
        function.Line("mf::Workspace ", file().name(local), "room;");
      }
    });
    KernelEmitter({file(), function, scope(), signature.by_value}, lanes_,
                  options_)
        .EmitLoopNest(map, signature.limits);
    function.Line("return 0;");
    function.Close();
    file().AddFunction(function);
    return name;
  }

  // A formula for the instructions of one iteration of the first range.
  std::string WorkPerIteration(const Map& map,
                               absl::Span<const Limits> limits) {
    std::string work = Work(map.body);
    for (const Limits& inner : limits.subspan(1)) {
      work = absl::StrCat(Trips(inner), " * ", Enclosed(work));
    }
    return work;
  }

  std::string Work(const Block& block) {
    int64_t fixed = 1;
    std::string loops;
    for (const Node& node : block) {
      fixed += Instructions(graph(), node);
      for (const Block* body : Bodies(node)) {
        loops += " + ";
        if (node.As<While>() != nullptr) {
          absl::StrAppend(&loops, kAssumedTrips, " * ");
        }
        for (const Range& range : RangesOf(node)) loops += Trips(range) + " * ";
        loops += Enclosed(Work(*body));
      }
    }
    return absl::StrCat(fixed, ".0", loops);
  }

  std::string Trips(const Range& range) {
    if (!IsKnownHere(range.begin) || !IsKnownHere(range.end)) {
      return std::string(kAssumedTrips);
    }
    return Trips(
        Limits{Evaluate(range.begin, {}).text, Evaluate(range.end, {}).text});
  }

  static std::string Trips(const Limits& limits) {
    return absl::StrCat("double(mf::trips(", limits.begin, ", ", limits.end,
                        "))");
  }

  bool IsKnownHere(ExprId bound) const {
    return !graph().exprs().Contains(bound, [&](const Expr& expr) {
      return expr.op == Op::kLoad ||
             (expr.op == Op::kSymbol &&
              !HasValueIn(graph(), scope(), expr.symbol()));
    });
  }

  int lanes_;
  CpuOptions options_;
};

// The body of the function that `entry` has opened.
void WriteEntry(SourceFile& file, InstructionSet set, const CpuOptions& options,
                CodeWriter& entry) {
  file.UnpackArguments(entry);
  HostEmitter(file, entry, Lanes(set), options).EmitBlock(file.graph().body());
  entry.Line("return 0;");
  entry.Close();
  file.AddFunction(entry);
}

absl::Status Check(const Graph& graph, const CpuOptions& options) {
  if (options.interleave < 0 || options.interleave > kMaxInterleave) {
    return absl::InvalidArgumentError(absl::StrCat(
        "interleave is ", options.interleave, ", and must be from 1 to ",
        kMaxInterleave, ", or 0 for the default"));
  }
  return CheckLocalsFit(graph);
}

}  // namespace

absl::StatusOr<GeneratedSource> GenerateCpu(const Graph& graph,
                                            InstructionSet set,
                                            const CpuOptions& options) {
  MF_RETURN_IF_ERROR(Check(graph, options));
  SourceFile file(graph, Target::kCpu);
  CodeWriter entry;
  entry.OpenFunction(
      absl::StrCat(R"(extern "C" [[gnu::visibility("default")]] int )",
                   kEntryPointName),
      {"void* const* data", "const i64* symbols", "const volatile bool* stop",
       "mf::ParallelFor* parallel_for", "int threads",
       "void (*watch)(void*, int)", "void* watcher",
       absl::StrCat(kListenerType, " ", kListenerName)});
  WriteEntry(file, set, options, entry);
  return std::move(file).Finish(
      absl::StrCat("// Compile with ", absl::StrJoin(CpuFlags(set), " "), "\n",
                   CpuPrelude(set), kThreadPrelude));
}

std::string CpuPrelude(InstructionSet set) {
  return absl::StrCat(ScalarPrelude(Target::kCpu), kWorkspacePrelude,
                      GuardCountingPrelude(),
                      Lanes(set) > 1 ? VectorPrelude(set) : "");
}

absl::StatusOr<GeneratedSource> GenerateEmbeddedCpu(const Graph& graph,
                                                    InstructionSet set,
                                                    const CpuOptions& options) {
  MF_RETURN_IF_ERROR(Check(graph, options));
  SourceFile file(graph, Target::kCpu, Linkage::kEmbedded);
  CodeWriter entry;
  entry.OpenFunction("static int Run",
                     {"void* const* data", "const i64* symbols",
                      absl::StrCat(kListenerType, " ", kListenerName)});
  WriteEntry(file, set, options, entry);
  return std::move(file).Finish("");
}

std::vector<std::string> CpuFlags(InstructionSet set) {
  std::vector<std::string> flags = CompilerFlags(set);
  flags.insert(flags.end(), {"-O2", "-fwrapv", "-fno-trapping-math", "-w"});
  // The first two would undo the interleaving; the others only take time.
  if (Lanes(set) > 1) {
    flags.insert(flags.end(),
                 {"-fno-tree-ter", "-fno-schedule-insns2",
                  "-fno-tree-vectorize", "-fno-tree-vrp", "-fno-gcse",
                  "--param=max-dse-active-local-stores=50"});
  }
  return flags;
}

}  // namespace mechfuse
