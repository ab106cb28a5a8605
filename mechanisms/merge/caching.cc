#include "mechfuse/mechanisms/merge/caching.h"

#include <algorithm>
#include <utility>

#include "mechfuse/graph/op_traits.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::merge {
namespace {

// if (flag != 1) { check; flag = 1 }
Node Once(Graph& graph, const Memlet& flag, Node check) {
  Branch once{lowering::Unequal({graph.exprs(), graph.Load(flag)}, 1).id()};
  once.then_body.push_back(std::move(check));
  once.then_body.push_back(StoreNode({flag, graph.exprs().Real(1)}));
  return {std::move(once)};
}

// if (!ready || input != seen || ...) { uniform; seen = input; ready = 1 }
Node Cache(Routine& routine, Block uniform) {
  Graph& graph = routine.graph;
  Tasklet remember;
  lowering::Sparse stale;
  const auto watch = [&](absl::string_view name, ExprId value) {
    const DataId seen = AddScalar(graph, name, DataType::kFloat64, nullptr);
    const Term differs = Call(Op::kNe, Term(graph.exprs(), graph.Load(seen)),
                              Term(graph.exprs(), value));
    stale = stale ? lowering::Or(*stale, differs) : differs;
    remember.stores.push_back({{seen}, value});
  };
  watch("cached.is", graph.exprs().Real(1));
  for (const auto& [input, at] : lowering::AnalyzeFlow(graph, uniform).inputs) {
    watch("cached." + WantedName(graph, graph.data(input).name),
          graph.Load(input));
  }
  uniform.push_back({std::move(remember)});
  for (const DataId data : WrittenData(uniform)) routine.cached.insert(data);
  return {Branch{stale->id(), std::move(uniform)}};
}

}  // namespace

bool IsWorthCaching(const Graph& graph, const Block& uniform) {
  return std::any_of(uniform.begin(), uniform.end(), [&](const Node& node) {
    const std::vector<ExprId> terms = graph.exprs().PostOrder(Roots(node));
    return std::any_of(terms.begin(), terms.end(), [&](ExprId id) {
      return IsFunction(graph.exprs()[id].op);
    });
  });
}

void AppendCached(Routine& routine, Block uniform,
                  const std::optional<Memlet>& checked) {
  Node check = Cache(routine, std::move(uniform));
  if (checked) check = Once(routine.graph, *checked, std::move(check));
  routine.code.push_back(std::move(check));
}

}  // namespace mechfuse::merge
