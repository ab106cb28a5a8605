#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/run_length.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/compiled_graph.h"
#include "mechfuse/runtime/cuda/call.h"
#include "mechfuse/runtime/divide.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/runtime/thread_pool.h"

namespace mechfuse {
namespace {

// Instructions, of one lane each, that repay the waking of a thread.
constexpr double kMinWorkPerThread = 4e5;
// More parts than threads, so that a thread that is held up delays no other.
constexpr uint64_t kPartsPerThread = 4;
// The expressions of a brief run: a millisecond's, or at worst a tenth of a
// second's.
constexpr double kBriefRun = 1e6;
// Beyond any machine's address space, and far from overflow.
constexpr size_t kMaxWorkspaceBytes = size_t{1} << 56;

// The ParallelFor of entry_point.h.
int SplitRange(int threads, int64_t begin, int64_t end, int64_t granule,
               double work, RangeBody* body, void* closure) {
  if (end <= begin) return kFinished;
  const auto first = static_cast<uint64_t>(begin);
  const uint64_t trips = static_cast<uint64_t>(end) - first;
  const auto useful = static_cast<int>(std::min<double>(
      threads, static_cast<double>(trips) * work / kMinWorkPerThread));
  if (useful <= 1) return body(closure, begin, end);

  const auto unit = static_cast<uint64_t>(granule);
  const uint64_t size =
      unit * DivideRoundingUp(
                 trips, unit * kPartsPerThread * static_cast<uint64_t>(useful));
  std::atomic<int> status = kFinished;
  ForEachInParallel(useful, static_cast<int64_t>(DivideRoundingUp(trips, size)),
                    [&](int64_t part) {
                      if (status != kFinished) return;
                      const uint64_t from = static_cast<uint64_t>(part) * size;
                      const uint64_t to = from + std::min(size, trips - from);
                      const int result =
                          body(closure, static_cast<int64_t>(first + from),
                               static_cast<int64_t>(first + to));
                      if (result != kFinished) status = result;
                    });
  return status;
}

// Clearing them takes time, and they need more stack than a caller may have.
bool HasLocalArrays(const Graph& graph) {
  return absl::c_any_of(graph.DataIds(Storage::kLocal), [&](DataId id) {
    return !graph.data(id).shape.empty();
  });
}

struct Watcher {
  // The Watch of entry_point.h.
  static void Hear(void* watcher, int kernel) {
    auto& [kinds, running] = *static_cast<Watcher*>(watcher);
    running.reset();
    if (kernel >= 0) running.emplace(kinds->kernels[kernel]);
  }

  const ProgramKinds* kinds;
  std::optional<trace::Scope> running;
};

}  // namespace

absl::StatusOr<int> DefaultThreadCount() {
  if (const std::string setting = Setting("MECHFUSE_THREADS");
      !setting.empty()) {
    int count = 0;
    if (absl::SimpleAtoi(setting, &count) && count > 0) return count;
    return absl::InvalidArgumentError(absl::StrCat(
        "MECHFUSE_THREADS is '", setting, "', not a positive whole number"));
  }
  // OpenMP's setting may be a list, and a bad one is for OpenMP to report.
  const std::string open_mp = Setting("OMP_NUM_THREADS");
  if (int count = 0;
      absl::SimpleAtoi(open_mp.substr(0, open_mp.find(',')), &count) &&
      count > 0) {
    return std::min(count, UsableCpus());
  }
  return UsableCpus();
}

struct PreparedCall::Frame {
  ~Frame() {
    if (workspace != nullptr) program->workspaces.Give(std::move(workspace));
  }

  absl::Status BindOnCpu(const Arguments& arguments);
  absl::Status AllocateTransients(const Binding& binding);
  void TakeSymbols(const Binding& binding) {
    for (const SymbolId id : program->symbols) {
      symbols.push_back(binding.symbols[Index(id)]);
    }
  }

  std::shared_ptr<const CompiledGraph> program;
  std::vector<int64_t> symbols;
  std::unique_ptr<cuda::Call> on_gpu;  // The rest is for the CPU.
  std::vector<void*> data;
  std::unique_ptr<Workspace> workspace;
  std::vector<absl::Span<char>> to_zero;
  trace::GuardCounts guard_counts;
  bool is_brief = false;
  int default_threads = 0;  // Found on first use.
};

absl::Status PreparedCall::Frame::BindOnCpu(const Arguments& arguments) {
  std::unique_ptr<LastCall> last = program->last_call.Take();
  if (last == nullptr) {
    last = std::make_unique<LastCall>(LastCall{Binder(program->graph)});
  }
  const absl::Cleanup give_back = [&] {
    program->last_call.Give(std::move(last));
  };
  MF_RETURN_IF_ERROR(last->binder.Bind(arguments));
  const Binding& binding = last->binder.binding();
  if (last->judged_symbols != binding.symbols) {
    last->judged_symbols = binding.symbols;
    last->is_brief = !HasLocalArrays(program->graph) &&
                     EndsWithin(program->graph, binding.symbols, kBriefRun);
  }
  is_brief = last->is_brief;
  TakeSymbols(binding);
  guard_counts.Reserve(program->guard_lines.size());
  data.reserve(program->arguments.size() + program->transients.size());
  for (const DataId id : program->arguments) {
    data.push_back(binding.data[Index(id)]);
  }
  return AllocateTransients(binding);
}

absl::Status PreparedCall::Frame::AllocateTransients(const Binding& binding) {
  const Graph& graph = program->graph;
  const std::vector<DataId>& transients = program->transients;
  if (transients.empty()) return absl::OkStatus();
  std::vector<size_t> offsets = {0};
  for (const DataId id : transients) {
    const size_t elements =
        std::min(static_cast<size_t>(binding.layouts[Index(id)].span),
                 kMaxWorkspaceBytes);
    // An odd number of cache lines, or arrays of 2^k elements would all compete
    // for the same sets of the cache.
    const size_t lines =
        DivideRoundingUp(elements * SizeOf(graph.data(id).type),
                         Workspace::kAlignment) |
        1;
    offsets.push_back(std::min(offsets.back() + lines * Workspace::kAlignment,
                               kMaxWorkspaceBytes));
  }
  if (offsets.back() < kMaxWorkspaceBytes) {
    workspace = program->workspaces.Take(offsets.back());
  }
  if (workspace == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("cannot allocate the transients of '", graph.name(),
                     "', which take at least ", offsets.back(), " bytes"));
  }
  for (size_t i = 0; i < transients.size(); ++i) {
    char* const memory = workspace->memory + offsets[i];
    data.push_back(memory);
    if (program->transients_to_zero.contains(transients[i])) {
      to_zero.emplace_back(memory, offsets[i + 1] - offsets[i]);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<PreparedCall> Program::Prepare(
    const Arguments& arguments) const {
  auto frame = std::make_unique<PreparedCall::Frame>();
  frame->program = compiled_;
  if (target() == Target::kCuda) {
    MF_ASSIGN_OR_RETURN(frame->on_gpu,
                        cuda::Call::Prepare(*compiled_, arguments));
    frame->TakeSymbols(frame->on_gpu->binding());
  } else {
    MF_RETURN_IF_ERROR(frame->BindOnCpu(arguments));
  }
  return PreparedCall(std::move(frame));
}

PreparedCall::PreparedCall(std::unique_ptr<Frame> frame)
    : frame_(std::move(frame)) {}
PreparedCall::PreparedCall(PreparedCall&&) noexcept = default;
PreparedCall& PreparedCall::operator=(PreparedCall&&) noexcept = default;
PreparedCall::~PreparedCall() = default;

bool PreparedCall::is_brief() const { return frame_->is_brief; }

absl::Status PreparedCall::SetSymbol(absl::string_view name, int64_t value) {
  const auto refuse = [&](absl::string_view reason) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot set '", name, "' to ", value, ": ", reason));
  };
  const std::vector<SymbolId>& ids = frame_->program->symbols;
  const auto slot = absl::c_find(ids, frame_->program->graph.FindSymbol(name));
  if (slot == ids.end()) return refuse("the graph takes no such symbol");
  if (frame_->program->layout_symbols.contains(*slot)) {
    return refuse("a shape or a stride uses it, so prepare a new call");
  }
  if (frame_->program->graph.symbol(*slot).fixed_value.value_or(value) !=
      value) {
    return refuse("it is bound to another value");
  }
  if (!frame_->program->graph.symbol(*slot).Allows(value)) {
    return refuse("that is outside its declared range");
  }
  if (value < -kMaxSymbolValue || value > kMaxSymbolValue) {
    return refuse("symbols are at most 2^40 in magnitude");
  }
  frame_->symbols[static_cast<size_t>(slot - ids.begin())] = value;
  frame_->is_brief = false;
  return absl::OkStatus();
}

absl::Status PreparedCall::Run(const RunOptions& options) {
  if (options.threads < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot run on ", options.threads, " threads"));
  }
  const CompiledGraph& program = *frame_->program;
  Watcher watcher{program.kinds.Get(program.graph, program.source)};
  std::optional<trace::Scope> traced;
  if (watcher.kinds != nullptr) traced.emplace(watcher.kinds->call);
  if (frame_->on_gpu != nullptr) {
    return frame_->on_gpu->Run(frame_->symbols, options.stop);
  }
  if (options.threads == 0 && frame_->default_threads == 0) {
    MF_ASSIGN_OR_RETURN(frame_->default_threads, DefaultThreadCount());
  }
  const int threads =
      options.threads > 0 ? options.threads : frame_->default_threads;
  for (const absl::Span<char> bytes : frame_->to_zero) {
    std::memset(bytes.data(), 0, bytes.size());
  }

  // A volatile read is a relaxed load that, unlike __atomic_load, does not keep
  // compilers from optimising the loop around it.
  static_assert(sizeof(std::atomic<bool>) == sizeof(bool));
  static constexpr std::atomic<bool> kNever = false;
  const std::atomic<bool>& stop = options.stop ? *options.stop : kNever;
  const trace::GuardListener listener = frame_->guard_counts.listener();
  const int status =
      stop ? kStopped
           : frame_->program->entry_point(
                 frame_->data.data(), frame_->symbols.data(),
                 reinterpret_cast<const volatile bool*>(&stop), SplitRange,
                 std::min(threads, kMaxThreads),
                 traced ? Watcher::Hear : nullptr, &watcher, &listener);
  frame_->guard_counts.Collect(program.guard_lines, options.guard_failures);
  if (status == kFinished) return absl::OkStatus();
  if (status == kStopped) return absl::CancelledError("the run was stopped");
  if (status == kNoWorkspace) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "cannot allocate the locals of '", program.graph.name(), "'"));
  }
  return absl::OutOfRangeError(
      frame_->program->source.faults[static_cast<size_t>(status) - 1]);
}

}  // namespace mechfuse
