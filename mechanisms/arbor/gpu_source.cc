#include "mechfuse/mechanisms/arbor/gpu_source.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/codegen/common/scalar_syntax.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cuda/launch.h"
#include "mechfuse/transforms/cost_model.h"

namespace mechfuse::arbor {
namespace {

constexpr absl::string_view kGpuPrelude = R"(
struct Event { unsigned instance; float weight; };
struct Call {
  double dt, steady_dt;
  i64 is_first_init, detectors;
  const Event* events;
  i64 event_count;
  double* const* noise;
  int* fault;
};
template <int kWords> struct Near { u64 word[kWords]; };
struct Far { const u64* __restrict__ word; };

template <typename T>
__device__ __forceinline__ T* array(u64 word) {
  return static_cast<T*>(__cvta_global_to_generic(word));
}

__device__ __forceinline__ i64 offset(u64 word, i64 thread) {
  return word == 0 ? thread : array<const int>(word)[thread];
}

// Gives the position of this block's record, and the thread's first position
// within its job.
template <typename Words>
__device__ __forceinline__ unsigned find_job(const Words& w, i64& thread) {
  unsigned low = 0;
  for (unsigned high = w.word[0]; high - low > 1;) {
    const unsigned middle = (low + high) / 2;
    if (w.word[1 + 2 * middle] <= blockIdx.x) low = middle; else high = middle;
  }
  thread = i64(blockIdx.x - w.word[1 + 2 * low]) * blockDim.x * tiling_factor +
           threadIdx.x;
  return w.word[2 + 2 * low];
}

// Each thread that finds a table stale builds it, and all write the same
// values. What it was built for changes only once the whole of it can be seen.
template <typename T>
__device__ __forceinline__ void publish(T* place, T before, T after) {
  if (after == before) return;
  __threadfence();
  *place = after;
}
)";

constexpr absl::string_view kHostsKernels = R"(
extern "C" __global__ void multiply(double* const* states, int count,
                                    const int* multiplicity, unsigned width) {
  const u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  for (int k = 0; i < width && k < count; ++k) states[k][i] *= multiplicity[i];
}

extern "C" __global__ void nernst(double* reversal, const double* inside,
                                  const double* outside, const double* valence,
                                  const double* celsius, const int* indices,
                                  const int* cvs, double slope, unsigned count) {
  const u64 i = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const int k = indices[i];
  const double kelvin = celsius[cvs[i]] + 273.15;
  reversal[k] = *valence == 0     ? 0
                : inside[k] <= 0  ? 1e6
                : outside[k] <= 0 ? -1e6
                : slope / *valence * kelvin * log(outside[k] / inside[k]);
}
)";

// Writes `run`, which finds a thread's arguments in its job's record, and calls
// the embedded `compute` of one hook with them.
class HookWriter {
 public:
  HookWriter(const GpuKernelGraphs& kernel_set, Hook hook, CodeWriter& out)
      : set_(kernel_set),
        hook_(hook),
        source_(*kernel_set.graphs[hook]),
        graph_(source_.graph),
        slots_(EmbeddedSlots(graph_)),
        out_(out) {}

  GpuKernel Write(bool takes_whole_cvs, std::vector<std::string>& faults) && {
    kernel_.ports = source_.ports;
    if (SlotOf(Source::kNodeIndex) == kernel_.ports.size()) {
      kernel_.ports.push_back({Source::kNodeIndex});
    }
    kernel_.can_fail = !source_.failure_sites.empty();
    kernel_.has_table_sets = SlotOf(Source::kTable) < slots_.size() &&
                             SlotOf(Source::kCelsius) < slots_.size();
    kernel_.takes_whole_cvs = takes_whole_cvs;
    WriteRun(faults);
    return std::move(kernel_);
  }

 private:
  size_t SlotOf(Source source) const {
    return absl::c_find_if(
               kernel_.ports,
               [&](const Port& bound) { return bound.source == source; }) -
           kernel_.ports.begin();
  }

  std::string TypeOf(size_t slot) const {
    return std::string(TypeName(graph_.data(slots_[slot]).type));
  }

  static std::string Word(size_t position) {
    return absl::StrCat("w.word[at + ", position, "]");
  }

  std::string Array(absl::string_view type, size_t slot) const {
    return absl::StrCat("array<", type, ">(",
                        Word(kMemberWords + set_.members + slot), ")");
  }

  // The first thread of a run of equal keys takes all `n` of it.
  void WriteTakingOfRun(absl::string_view key_of_k) {
    out_.Line("const auto key = [&](i64 k) { return ", key_of_k, "; };");
    out_.Line("if (thread > 0 && key(thread - 1) == key(thread)) return;");
    out_.Line("i64 n = 1;");
    out_.Line("while (thread + n < count && key(thread + n) == key(thread)) ",
              "++n;");
  }

  void WriteRun(std::vector<std::string>& faults) {
    const bool is_event = hook_ == kEvent;
    out_.Line("template <typename Words>");
    out_.OpenFunction(
        "__device__ __forceinline__ void run",
        {"const Words& w", "unsigned at", "i64 thread", "const Call& call"});
    out_.Line("const i64 count = ",
              is_event ? "call.event_count" : Word(kCountWord), ";");
    out_.Line("if (thread >= count) return;");
    out_.Line("const int* const nodes = ",
              Array("int", SlotOf(Source::kNodeIndex)), ";");
    if (is_event) {
      WriteTakingOfRun(kernel_.takes_whole_cvs
                           ? "nodes[call.events[k].instance]"
                           : "call.events[k].instance");
      out_.Open("for (i64 k = thread; k < thread + n; ++k)");
      out_.Line("const Event event = call.events[k];");
      WriteCall("i64(event.instance)", "1", faults);
      out_.Close();
    } else if (kernel_.takes_whole_cvs) {
      WriteTakingOfRun("nodes[k]");
      WriteCall("thread", "n", faults);
    } else {
      WriteCall("thread", "1", faults);
    }
    out_.Close();
  }

  void WriteCall(absl::string_view position, absl::string_view count,
                 std::vector<std::string>& faults) {
    for (size_t k = 0; k < set_.members; ++k) {
      out_.Line("const i64 member", k, " = offset(", Word(kMemberWords + k),
                ", ", position, ");");
    }
    out_.Line("const i64 set = ",
              kernel_.has_table_sets
                  ? absl::StrCat("array<int>(", Word(kTableSetsWord), ")[",
                                 position, "]")
                  : "0",
              ";");
    std::vector<std::string> arguments;
    std::vector<std::string> afterwards;
    for (size_t k = 0; k < slots_.size(); ++k) {
      arguments.push_back(absl::StrCat("slot", k));
      WriteSlot(k, arguments.back(), afterwards);
    }
    arguments.insert(arguments.end(), {std::string(count), "call.is_first_init",
                                       "call.detectors", "1L << 40"});
    out_.List("compute", arguments, ";");
    for (const std::string& line : afterwards) out_.Line(line);
    for (const lowering::FailureSite& site : source_.failure_sites) {
      faults.push_back(ToString(site.diagnostic));
      out_.Line("for (i64 i = 0; i < ", count, "; ++i) if (slot",
                source_.SlotOf(site), "[i] == ", site.diagnostic.location.line,
                ") mf::fail(call.fault, ", faults.size(), ");");
    }
  }

  void WriteSlot(size_t slot, const std::string& name,
                 std::vector<std::string>& afterwards) {
    const Port& port = source_.ports[slot];
    const std::string type = TypeOf(slot);
    const std::string array = Array(type, slot);
    const auto point_to = [&](const auto&... place) {
      out_.Line(type, "* const ", name, " = ", place..., ";  // ",
                graph_.data(slots_[slot]).name);
    };
    const auto hold = [&](absl::string_view value, int64_t size = 1) {
      out_.Line(type, " ", name, "[", size, "] = {", value, "};  // ",
                graph_.data(slots_[slot]).name);
    };
    const int64_t size = port.index + port.per_instance;
    switch (port.source) {
      case Source::kNoise:
        return point_to("call.noise[", port.index, "] + member0");
      case Source::kTimeStep:
        return hold("call.dt");
      case Source::kSteadyTimeStep:
        return hold("call.steady_dt");
      case Source::kEventWeight:
        return hold("event.weight");
      case Source::kCelsius:
        return point_to(array, " + ",
                        kernel_.has_table_sets
                            ? "array<int>(" + Word(kTableCvsWord) + ")[set]"
                            : "nodes[member0]");
      case Source::kTransient:
        if (!kernel_.takes_whole_cvs || hook_ == kEvent) return hold("", size);
        point_to(array, " + thread * ", size);
        return out_.Line("for (i64 k = 0; k < n * ", size, "; ++k) ", name,
                         "[k] = 0;");
      case Source::kTable: {
        const std::string table =
            absl::StrCat(array, " + set * ", RoomOfTable(port));
        if (!graph_.data(slots_[slot]).shape.empty()) return point_to(table);
        out_.Line("const ", type, " ", name, "_before = *(", table, ");");
        afterwards.push_back(absl::StrCat("publish(", table, ", ", name,
                                          "_before, *", name, ");"));
        return hold(name + "_before");
      }
      default:
        return point_to(array, TraitsOf(port.source).is_per_instance()
                                   ? absl::StrCat(" + member", port.member)
                                   : "");
    }
  }

  const GpuKernelGraphs& set_;
  const Hook hook_;
  const fusion::KernelGraph& source_;
  const Graph& graph_;
  const std::vector<DataId> slots_;
  CodeWriter& out_;
  GpuKernel kernel_;
};

// Of a launch with one job.
size_t WordsOf(const GpuKernelGraphs& kernel_set, const GpuKernel& kernel) {
  constexpr size_t kDirectory = 3;
  return kDirectory + kMemberWords + kernel_set.members + kernel.ports.size();
}

// Any number of jobs can be of one kernel set, unless it is a set-up or is
// never fused.
bool MayHaveManyJobs(const GpuKernelGraphs& kernel_set, KernelSetKind kind) {
  return kind == KernelSetKind::kStep && !kernel_set.may_repeat;
}

int ResidentWarps(const Graph& graph) {
  return OccupancyOf(CostOf(graph, graph.body())).warps;
}

// A thread's instances lie a block apart, so that a warp's loads coalesce.
std::string Dispatch(absl::string_view name, absl::string_view words,
                     const std::vector<std::string>& cases,
                     const CudaTuning& tuning) {
  CodeWriter out;
  out.Line(R"(extern "C" __global__ void __launch_bounds__()",
           tuning.block_size_x, ", 1)");
  out.Open(name, "(const ", words, " w, const Call call)");
  out.Line("i64 thread;");
  out.Line("const unsigned at = find_job(w, thread);");
  if (tuning.tiling_factor > 1) {
    out.Line("#pragma unroll 1");
    out.Open("for (int k = 0; k < tiling_factor; ++k, thread += blockDim.x)");
  }
  out.Open("switch (w.word[at + ", size_t{kKernelSetWord}, "])");
  for (const std::string& line : cases) out.Line(line);
  out.Close();
  if (tuning.tiling_factor > 1) out.Close();
  out.Close();
  return out.text();
}

// Their text. Describes them in `module`.
absl::StatusOr<std::string> KernelsOfHook(
    const std::vector<const GpuKernelGraphs*>& kernel_sets, KernelSetKind kind,
    Hook hook, GpuModule& module) {
  int fewest_warps = INT_MAX;
  for (const GpuKernelGraphs* set : kernel_sets) {
    if (set->graphs[hook]) {
      fewest_warps =
          std::min(fewest_warps, ResidentWarps(set->graphs[hook]->graph));
    }
  }
  const std::string name = fusion::kHookNames[hook];
  std::string text;
  std::vector<std::string> cases;
  std::vector<std::string> light_cases;
  size_t words = 0;
  bool may_have_many_jobs = false;
  for (size_t k = 0; k < kernel_sets.size(); ++k) {
    const GpuKernelGraphs& set = *kernel_sets[k];
    if (!set.graphs[hook]) continue;
    const Graph& graph = set.graphs[hook]->graph;
    MF_ASSIGN_OR_RETURN(const EmbeddedCuda compute,
                        GenerateEmbeddedCuda(graph));
    GpuKernel& kernel = module.kernel_sets[k].kernels[hook];
    CodeWriter run;
    kernel = HookWriter(set, hook, run)
                 .Write(compute.needs_exclusive_elements, module.faults);
    kernel.is_light = MayHaveManyJobs(set, kind) &&
                      2 * ResidentWarps(graph) >= 3 * fewest_warps;
    absl::StrAppend(&text, "namespace ", name, "_", k, " {\n", compute.text,
                    run.text(), "}\n");
    cases.push_back(absl::StrCat("case ", k, ": ", name, "_", k,
                                 "::run(w, at, thread, call); break;"));
    if (kernel.is_light) light_cases.push_back(cases.back());
    // With room for a group that occurs twice, as with `pas` and `pas/e=-60`.
    words += (MayHaveManyJobs(set, kind) ? 2 : 1) * WordsOf(set, kernel);
    may_have_many_jobs |= MayHaveManyJobs(set, kind);
  }
  if (cases.empty()) return text;
  module.near_words[hook] = std::min(words, kNearWords);
  const std::string near = absl::StrCat("Near<", module.near_words[hook], ">");
  text += Dispatch(name, near, cases, module.tuning);
  if (!light_cases.empty()) {
    text += Dispatch(name + "_light", near, light_cases, module.tuning);
  }
  if (may_have_many_jobs || words > kNearWords) {
    text += Dispatch(name + "_far", "Far", cases, module.tuning);
  }
  return text;
}

}  // namespace

absl::StatusOr<GpuKernelGraphs> OptimizeForGpu(
    absl::Span<const Mechanism> members, KernelSetKind kind, MathMode math,
    const Schedule& schedule, const std::vector<std::string>& disable) {
  if (members.empty()) return absl::InvalidArgumentError("the group is empty");
  MF_ASSIGN_OR_RETURN(
      fusion::KernelGraphs graphs,
      OptimizeKernels(
          members, kind,
          Scheduled(schedule, {.target = Target::kCuda, .math = math}),
          disable));
  return GpuKernelGraphs{std::move(graphs), members.size(),
                         members[0].kind == MechanismKind::kPoint ||
                             members[0].kind == MechanismKind::kJunction};
}

absl::StatusOr<GpuSource> GenerateGpuModule(
    const std::vector<const GpuKernelGraphs*>& kernel_sets, KernelSetKind kind,
    const Schedule& schedule) {
  GpuModule module;
  if (kind == KernelSetKind::kStep) {
    module.tuning = cuda::TuningOf(CompileOptionsFor(schedule));
  }
  const CudaTuning tuning = module.tuning;
  MF_RETURN_IF_ERROR(CheckTuning(tuning));
  module.kernel_sets.resize(kernel_sets.size());
  std::string text =
      absl::StrCat(CudaPrelude(tuning), kGpuPrelude,
                   kind == KernelSetKind::kSetUp ? kHostsKernels : "", "\n");
  for (int hook = 0; hook < kHooks; ++hook) {
    MF_ASSIGN_OR_RETURN(
        const std::string kernels,
        KernelsOfHook(kernel_sets, kind, static_cast<Hook>(hook), module));
    text += kernels;
  }
  return GpuSource{std::move(text), std::move(module)};
}

}  // namespace mechfuse::arbor
