#include "mechfuse/runtime/cuda/control_flow.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/evaluation.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::cuda {
namespace {

// A batch ends with the trip of a loop in which it reaches this size. Steps
// that repeat thus give batches that repeat.
constexpr size_t kBatchSize = 32;
// How far the host runs ahead of the GPU, and so how late it may see a failed
// check or act on a stop.
constexpr size_t kMaxLaunchesAhead = 512;
// A kernel takes fewer threads if their locals would need more than this.
constexpr uint64_t kWorkspaceBytes = uint64_t{1} << 30;

class Walker {
 public:
  explicit Walker(RunContext context) : run_(std::move(context)) {}

  absl::Status Run() {
    if (can_fail()) {
      MF_RETURN_IF_ERROR(stream().Zero(error_word(), sizeof(int)));
    }
    MF_RETURN_IF_ERROR(EndTrip());
    MF_RETURN_IF_ERROR(Walk(run_.program.graph.body()));
    return can_fail() ? CatchUp() : Send();
  }

 private:
  absl::Status Walk(const Block& block) {
    for (const Node& node : block) {
      MF_RETURN_IF_ERROR(std::visit(
          Overloaded{[&](const Tasklet&) { return Enqueue(node); },
                     [&](const Map&) { return Enqueue(node); },
                     [&](const State& state) { return Walk(state.body); },
                     [&](const auto& control) { return Follow(control); }},
          node.kind));
    }
    return absl::OkStatus();
  }

  absl::Status Follow(const Loop& loop) {
    MF_ASSIGN_OR_RETURN(const Value begin, ValueOf(loop.range.begin));
    MF_ASSIGN_OR_RETURN(const Value end, ValueOf(loop.range.end));
    for (int64_t trip = begin.integer(); trip < end.integer(); ++trip) {
      run_.symbols[Index(loop.range.iterator)] = trip;
      MF_RETURN_IF_ERROR(Walk(loop.body));
      MF_RETURN_IF_ERROR(EndTrip());
    }
    return absl::OkStatus();
  }

  absl::Status Follow(const While& loop) {
    while (true) {
      MF_ASSIGN_OR_RETURN(const Value goes_on, ValueOf(loop.condition));
      if (!goes_on.boolean()) return absl::OkStatus();
      MF_RETURN_IF_ERROR(Walk(loop.body));
      MF_RETURN_IF_ERROR(EndTrip());
    }
  }

  absl::Status Follow(const Branch& branch) {
    MF_ASSIGN_OR_RETURN(const Value holds, ValueOf(branch.condition));
    return Walk(holds.boolean() ? branch.then_body : branch.else_body);
  }

  absl::Status Follow(const InterstateEdge& edge) {
    MF_ASSIGN_OR_RETURN(const Value value, ValueOf(edge.value));
    run_.symbols[Index(edge.variable)] = value.integer();
    return absl::OkStatus();
  }

  absl::Status Enqueue(const Node& node) {
    const Module::Kernel& kernel = run_.module.KernelOf(node);
    Launch launch{.function = kernel.function, .arguments = {error_word()}};
    absl::InlinedVector<uint64_t, 4> extents;
    for (const Range& range : RangesOf(node)) {
      MF_ASSIGN_OR_RETURN(const Value begin, ValueOf(range.begin));
      MF_ASSIGN_OR_RETURN(const Value end, ValueOf(range.end));
      if (end.integer() <= begin.integer()) return absl::OkStatus();
      const auto first = static_cast<uint64_t>(begin.integer());
      const auto last = static_cast<uint64_t>(end.integer());
      launch.arguments.insert(launch.arguments.end(), {first, last});
      extents.push_back(last - first);
    }
    for (const DataId id : kernel.description->data) {
      launch.arguments.push_back(run_.data[Index(id)]);
    }
    for (const SymbolId id : kernel.description->symbols) {
      launch.arguments.push_back(run_.symbols[Index(id)]);
    }
    MF_RETURN_IF_ERROR(Arrange(*kernel.description, extents, launch));
    if (kinds_ != nullptr) {
      launch.kind =
          &kinds_
               ->kernels[kernel.description - run_.program.cuda.kernels.data()];
    }
    batch_.push_back(std::move(launch));
    for (const DataId id : kernel.written) scalars_.erase(id);
    return absl::OkStatus();
  }

  // Chooses the grid and the kernel's form, and adds its workspace.
  absl::Status Arrange(const CudaKernel& kernel,
                       absl::Span<const uint64_t> extents, Launch& launch) {
    const Device& device = run_.module.device();
    absl::InlinedVector<uint64_t, 4> on_grid;
    for (const size_t i : kernel.grid_ranges) on_grid.push_back(extents[i]);
    launch.shape = ShapeFor(on_grid, run_.program.cuda.tuning, device.limits(),
                            kernel.team);
    const auto is_large = [&](DataId id) {
      return run_.layouts[Index(id)].span > kMaxCompactSpan;
    };
    if ((!launch.shape.covers && !kernel.strides) ||
        absl::c_any_of(kernel.data, is_large)) {
      MF_ASSIGN_OR_RETURN(const std::shared_ptr<Module> general,
                          ModuleOn(device, run_.program, Form::kGeneral));
      launch.function = general->KernelOf(*kernel.node).function;
    }
    if (!kernel.strides) return absl::OkStatus();
    uint64_t bytes_per_team = 1;
    for (const DataId local : kernel.workspace) {
      bytes_per_team += BytesOf(local);
    }
    LimitGrid(launch.shape, device.limits(),
              kWorkspaceBytes / bytes_per_team * kernel.team);
    for (const DataId local : kernel.workspace) {
      const uint64_t bytes =
          BytesOf(local) * (launch.shape.threads() / kernel.team);
      Memory& memory = run_.workspace.arrays[Index(local)];
      if (memory.bytes() < bytes) {
        MF_RETURN_IF_ERROR(CatchUp());
        memory = {};
        MF_ASSIGN_OR_RETURN(memory, Memory::Allocate(device, bytes));
      }
      launch.arguments.push_back(memory.address());
    }
    return absl::OkStatus();
  }

  uint64_t BytesOf(DataId id) const {
    return run_.layouts[Index(id)].span *
           SizeOf(run_.program.graph.data(id).type);
  }

  absl::Status EndTrip() {
    if (batch_.size() >= kBatchSize) MF_RETURN_IF_ERROR(Send());
    if (ahead_ >= kMaxLaunchesAhead) MF_RETURN_IF_ERROR(CatchUp());
    if (run_.stop != nullptr && *run_.stop) {
      return absl::CancelledError("the run was stopped");
    }
    return absl::OkStatus();
  }

  absl::Status Send() {
    ahead_ += batch_.size();
    return run_.workspace.queue.Send(std::exchange(batch_, {}));
  }

  // Waits for all launches so far, and reports a check that failed in them.
  absl::Status CatchUp() {
    MF_RETURN_IF_ERROR(Send());
    if (std::exchange(ahead_, 0) == 0) return absl::OkStatus();
    int status = kFinished;
    MF_RETURN_IF_ERROR(
        stream().Fetch(&status, error_word(), can_fail() ? sizeof(int) : 0));
    if (status == kFinished) return absl::OkStatus();
    const std::vector<std::string>& faults = run_.program.source.faults;
    if (status < 0 || status > std::ssize(faults)) {
      return absl::InternalError(
          absl::StrCat("a kernel left the unknown status ", status));
    }
    return absl::OutOfRangeError(faults[status - 1]);
  }

  // Control flow reads scalars only (adr/0002), each once until it changes.
  absl::StatusOr<Value> Read(DataId id) {
    if (!scalars_.contains(id)) {
      MF_RETURN_IF_ERROR(CatchUp());
      const DataType type = run_.program.graph.data(id).type;
      int64_t word = 0;
      MF_RETURN_IF_ERROR(
          stream().Fetch(&word, run_.data[Index(id)], SizeOf(type)));
      scalars_[id] = ReadElement(&word, type, 0);
    }
    return scalars_[id];
  }

  absl::StatusOr<Value> ValueOf(ExprId root) {
    const ExprPool& exprs = run_.program.graph.exprs();
    std::vector<ExprId>& order = orders_[root];
    if (order.empty()) order = exprs.PostOrder({root});
    for (const ExprId id : order) {
      const Expr& expr = exprs[id];
      absl::InlinedVector<Value, 3> operands;
      for (const ExprId operand : expr.operands) {
        operands.push_back(values_[operand]);
      }
      Value value;
      if (expr.op == Op::kSymbol) {
        value = Value::Int(run_.symbols[Index(expr.symbol())]);
      } else if (expr.op == Op::kLoad) {
        MF_ASSIGN_OR_RETURN(value, Read(expr.data()));
      } else {
        value = ValueFrom(expr, operands);
      }
      values_[id] = value;
    }
    return values_[root];
  }

  bool can_fail() const { return !run_.program.source.faults.empty(); }
  Address error_word() const { return run_.workspace.error_word.address(); }
  const Stream& stream() const { return run_.workspace.queue.stream(); }

  RunContext run_;
  const ProgramKinds* kinds_ =
      run_.program.kinds.Get(run_.program.graph, run_.program.source);
  std::vector<Launch> batch_;
  size_t ahead_ = 0;  // Launches sent since the last wait.
  absl::flat_hash_map<DataId, Value> scalars_;
  absl::flat_hash_map<ExprId, std::vector<ExprId>> orders_;
  absl::flat_hash_map<ExprId, Value> values_;
};

}  // namespace

absl::Status RunControlFlow(RunContext context) {
  return Walker(std::move(context)).Run();
}

}  // namespace mechfuse::cuda
