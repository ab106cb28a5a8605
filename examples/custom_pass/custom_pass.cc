// A transformation of one's own, run inside the driver: abs(x)*abs(x) => x*x.
#include <iostream>
#include <utility>
#include <vector>

#include "mechfuse/graph/builder.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace {

namespace mf = mechfuse;

bool SquareWithoutAbs(mf::Graph& graph, mf::PassContext& context) {
  mf::ExprPool& exprs = graph.exprs();
  bool changed = false;
  mf::ForEachNode(graph.body(), [&](mf::Node& node) {
    exprs.Rewrite(mf::MutableRoots(node), [&](mf::ExprId, mf::ExprId id) {
      const mf::Expr& product = exprs[id];
      if (product.op != mf::Op::kMul) return id;
      const mf::Expr& factor = exprs[product.operands[0]];
      // Equal terms have equal ids.
      if (factor.op != mf::Op::kAbs ||
          product.operands[0] != product.operands[1]) {
        return id;
      }
      if (!context.Accepts({.description = "square without the abs",
                            .locations = {node.location},
                            .before = {.operations = 2},
                            .after = {.operations = 1}})) {
        return id;
      }
      changed = true;
      return exprs.Make(mf::Op::kMul, {factor.operands[0], factor.operands[0]});
    });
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
