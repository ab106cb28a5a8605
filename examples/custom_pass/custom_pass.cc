// A transformation of one's own, run inside the driver: abs(x)*abs(x) => x*x.
// Like the built-in passes, it plans, asks the policy, and then applies.
#include <iostream>
#include <set>
#include <utility>
#include <vector>

#include "mechfuse/graph/builder.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace {

namespace mf = mechfuse;

// A legal rewrite of one node. `proposal` is what the policy sees of it.
struct SquarePlan {
  mf::Proposal proposal;
  std::set<mf::ExprId> squares;
};

// Planning only reads the graph. This rewrite is always legal; a pass that can
// fail to prove its own returns an mf::Decision, with an mf::Refusal in it.
SquarePlan Plan(const mf::Graph& graph, const mf::Node& node) {
  const mf::ExprPool& exprs = graph.exprs();
  SquarePlan plan{{"square without the abs", {node.location}}};
  for (const mf::ExprId id : exprs.PostOrder(mf::Roots(node))) {
    const mf::Expr& term = exprs[id];
    // Equal terms have equal ids.
    if (term.op == mf::Op::kMul && term.operands[0] == term.operands[1] &&
        exprs[term.operands[0]].op == mf::Op::kAbs) {
      plan.squares.insert(id);
      plan.proposal.before.operations += 2;
      plan.proposal.after.operations += 1;
    }
  }
  return plan;
}

// Applying a plan cannot fail.
void Apply(const SquarePlan& plan, mf::ExprPool& exprs, mf::Node& node) {
  exprs.Rewrite(mf::MutableRoots(node), [&](mf::ExprId old, mf::ExprId id) {
    if (!plan.squares.contains(old)) return id;
    const mf::ExprId x = exprs[exprs[id].operands[0]].operands[0];
    return exprs.Make(mf::Op::kMul, {x, x});
  });
}

bool SquareWithoutAbs(mf::Graph& graph, mf::PassContext& context) {
  bool changed = false;
  mf::ForEachNode(graph.body(), [&](mf::Node& node) {
    const SquarePlan plan = Plan(graph, node);
    // Asks the policy, and puts its answer into the report.
    if (plan.squares.empty() || !context.Accepts(plan.proposal)) return;
    Apply(plan, graph.exprs(), node);
    changed = true;
  });
  return changed;
}

// The pattern appears only once the driver has fused the two maps.
absl::StatusOr<mf::Graph> SquaredMagnitudes() {
  mf::GraphBuilder b("squares");
  const mf::Term n = b.Symbol("n");
  const mf::DataId a = b.Argument("a", mf::DataType::kFloat64, {n});
  const mf::DataId t = b.Transient("t", mf::DataType::kFloat64, {n});
  const mf::Term i = b.Iterator("i");
  b.Map({{i, b.Int(0), n}},
        [&] { b.Store(t, {i}, Call(mf::Op::kAbs, b.Load(a, {i}))); });
  b.Map({{i, b.Int(0), n}},
        [&] { b.Store(a, {i}, b.Load(t, {i}) * b.Load(t, {i})); });
  return std::move(b).Build();
}

absl::Status Run() {
  MF_ASSIGN_OR_RETURN(const mf::Graph graph, SquaredMagnitudes());
  std::vector<double> a = {-1, 2, -3};
  const mf::Arguments arguments = {{{"a", {.data = a.data(), .shape = {3}}}}};

  mf::OptimizeOptions options;
  options.extra_passes = {{"square-without-abs", mf::PassKind::kIntrastate,
                           "drops abs from squares", SquareWithoutAbs}};
  options.check = arguments;
  MF_ASSIGN_OR_RETURN(const mf::Optimized best, AutoOptimize(graph, options));
  std::cout << ToString(best.report) << "\n" << ToString(best.graph);

  MF_ASSIGN_OR_RETURN(const mf::Program program, mf::Compile(best.graph));
  MF_RETURN_IF_ERROR(program.Run(arguments));
  std::cout << "a = " << a[0] << " " << a[1] << " " << a[2] << "\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
