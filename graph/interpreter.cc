#include "mechfuse/graph/interpreter.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <random>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/dataflow.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"

namespace mechfuse {
namespace {

// Longer ranges are shuffled in pieces of this size.
constexpr uint64_t kShuffleWindow = 4096;

class Interpreter {
 public:
  Interpreter(const Graph& graph, const Binding& binding,
              const InterpretOptions& options)
      : graph_(graph),
        exprs_(graph.exprs()),
        layouts_(binding.layouts),
        options_(options),
        symbols_(binding.symbols),
        data_(binding.data),
        values_(exprs_.size()),
        random_(options.shuffle_seed.value_or(0)) {}

  absl::Status Run() {
    for (const Storage storage : {Storage::kTransient, Storage::kLocal}) {
      for (const DataId id : graph_.DataIds(storage)) {
        owned_.emplace_back(std::calloc(Bytes(id) + 1, 1), &std::free);
        data_[Index(id)] = owned_.back().get();
        if (data_[Index(id)] == nullptr) {
          return absl::ResourceExhaustedError(
              absl::StrCat("cannot allocate ", Bytes(id), " bytes for '",
                           graph_.data(id).name, "'"));
        }
      }
    }
    return Run(graph_.body());
  }

 private:
  size_t Bytes(DataId id) const {
    return layouts_[Index(id)].span * SizeOf(graph_.data(id).type);
  }

  Value ValueOf(ExprId id) const { return values_[Index(id)]; }

  absl::Status CheckStop() const {
    if (options_.stop == nullptr || !*options_.stop) return absl::OkStatus();
    return absl::CancelledError("the run was stopped");
  }

  absl::StatusOr<int64_t> Offset(DataId data, const ExprList& indices,
                                 const SourceLocation& where) const {
    const Layout& layout = layouts_[Index(data)];
    int64_t offset = 0;
    for (size_t i = 0; i < indices.size(); ++i) {
      const int64_t index = ValueOf(indices[i]).integer();
      if (index < 0 || index >= layout.shape[i]) {
        return absl::OutOfRangeError(ToString(Diagnostic{
            .location = where,
            .message =
                absl::StrCat("index ", index, " is out of bounds for '",
                             graph_.data(data).name, "', whose extent ",
                             "in dimension ", i, " is ", layout.shape[i])}));
      }
      offset += index * layout.strides[i];
    }
    return offset;
  }

  // Computes the expressions that `node` itself evaluates.
  absl::Status EvaluateRoots(const Node& node) {
    const auto [schedule, is_new] = schedules_.try_emplace(&node);
    if (is_new) schedule->second = exprs_.PostOrder(Roots(node));
    for (const ExprId id : schedule->second) {
      const Expr& expr = exprs_[id];
      if (expr.op != Op::kLoad) {
        values_[Index(id)] = Compute(expr);
        continue;
      }
      MF_ASSIGN_OR_RETURN(const int64_t offset,
                          Offset(expr.data(), expr.operands, node.location));
      values_[Index(id)] = ReadElement(data_[Index(expr.data())],
                                       graph_.data(expr.data()).type, offset);
    }
    return absl::OkStatus();
  }

  Value Compute(const Expr& expr) const {
    if (expr.op == Op::kConstant) return expr.constant();
    if (expr.op == Op::kSymbol) {
      return Value::Int(symbols_[Index(expr.symbol())]);
    }
    if (expr.op == Op::kCast) {
      return Convert(ValueOf(expr.operands[0]), expr.type);
    }
    absl::InlinedVector<Value, 3> operands;
    for (const ExprId id : expr.operands) operands.push_back(ValueOf(id));
    return Evaluate(expr.op, operands);
  }

  absl::Status Run(const Block& block) {
    for (const Node& node : block) MF_RETURN_IF_ERROR(Run(node));
    return absl::OkStatus();
  }

  absl::Status Run(const Node& node) {
    MF_RETURN_IF_ERROR(EvaluateRoots(node));
    return std::visit([&](const auto& kind) { return Run(kind, node); },
                      node.kind);
  }

  absl::Status Run(const Tasklet& tasklet, const Node& /*node*/) {
    for (const Store& store : tasklet.stores) {
      const DataId id = store.target.data;
      const DataType type = graph_.data(id).type;
      MF_ASSIGN_OR_RETURN(const int64_t offset,
                          Offset(id, store.target.indices, store.location));
      Value value = ValueOf(store.value);
      if (store.accumulates) {
        value = Evaluate(store.reduction,
                         {ReadElement(data_[Index(id)], type, offset), value});
      }
      WriteElement(data_[Index(id)], type, offset, value);
    }
    return absl::OkStatus();
  }

  absl::Status Run(const Map& map, const Node& /*node*/) {
    std::vector<std::pair<int64_t, int64_t>> box;
    for (const Range& range : map.ranges) {
      box.emplace_back(ValueOf(range.begin).integer(),
                       ValueOf(range.end).integer());
      if (box.back().first >= box.back().second) return absl::OkStatus();
    }
    return RunPoints(map, box, 0);
  }

  absl::Status RunPoints(const Map& map,
                         const std::vector<std::pair<int64_t, int64_t>>& box,
                         size_t dimension) {
    if (dimension == box.size()) {
      for (const DataId local : map.locals) {
        std::memset(data_[Index(local)], 0, Bytes(local));
      }
      return Run(map.body);
    }
    auto [next, end] = box[dimension];
    std::vector<int64_t> points;
    while (next < end) {
      MF_RETURN_IF_ERROR(CheckStop());
      points.clear();
      while (next < end && points.size() < kShuffleWindow) {
        points.push_back(next++);
      }
      if (options_.shuffle_seed) {
        std::shuffle(points.begin(), points.end(), random_);
      }
      for (const int64_t point : points) {
        symbols_[Index(map.ranges[dimension].iterator)] = point;
        MF_RETURN_IF_ERROR(RunPoints(map, box, dimension + 1));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Run(const Loop& loop, const Node& /*node*/) {
    const int64_t end = ValueOf(loop.range.end).integer();
    for (int64_t i = ValueOf(loop.range.begin).integer(); i < end; ++i) {
      MF_RETURN_IF_ERROR(CheckStop());
      symbols_[Index(loop.range.iterator)] = i;
      MF_RETURN_IF_ERROR(Run(loop.body));
    }
    return absl::OkStatus();
  }

  absl::Status Run(const While& loop, const Node& node) {
    while (ValueOf(loop.condition).boolean()) {
      MF_RETURN_IF_ERROR(CheckStop());
      MF_RETURN_IF_ERROR(Run(loop.body));
      MF_RETURN_IF_ERROR(EvaluateRoots(node));
    }
    return absl::OkStatus();
  }

  absl::Status Run(const Branch& branch, const Node& /*node*/) {
    return Run(ValueOf(branch.condition).boolean() ? branch.then_body
                                                   : branch.else_body);
  }

  absl::Status Run(const State& state, const Node& /*node*/) {
    if (!options_.shuffle_seed) return Run(state.body);
    const Dataflow& dataflow =
        dataflows_.try_emplace(&state, graph_, state.body).first->second;
    for (const size_t node :
         dataflow.Order([&](size_t) { return random_(); })) {
      MF_RETURN_IF_ERROR(Run(state.body[node]));
    }
    return absl::OkStatus();
  }

  absl::Status Run(const InterstateEdge& edge, const Node& /*node*/) {
    symbols_[Index(edge.variable)] = ValueOf(edge.value).integer();
    return absl::OkStatus();
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  const std::vector<Layout>& layouts_;
  const InterpretOptions& options_;
  std::vector<int64_t> symbols_;
  std::vector<void*> data_;
  std::vector<std::unique_ptr<void, void (*)(void*)>> owned_;
  std::vector<Value> values_;
  absl::flat_hash_map<const Node*, std::vector<ExprId>> schedules_;
  absl::node_hash_map<const State*, Dataflow> dataflows_;
  std::mt19937_64 random_;
};

}  // namespace

absl::Status Interpret(const Graph& graph, const Arguments& arguments,
                       const InterpretOptions& options) {
  MF_ASSIGN_OR_RETURN(const Binding binding, Bind(graph, arguments));
  return Interpret(graph, binding, options);
}

absl::Status Interpret(const Graph& graph, const Binding& binding,
                       const InterpretOptions& options) {
  static const trace::Kind call("call", "interpreter");
  const trace::Scope traced(call);
  return Interpreter(graph, binding, options).Run();
}

}  // namespace mechfuse
