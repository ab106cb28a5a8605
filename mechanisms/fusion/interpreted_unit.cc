#include "mechfuse/mechanisms/fusion/interpreted_unit.h"

#include <stdexcept>
#include <string>
#include <utility>

#include "mechfuse/codegen/common/entry_point.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::fusion {
namespace {

// The host vouches for the arrays, whose extents it does not know.
absl::Status Run(const Graph& graph, void* const* data,
                 const int64_t* integers) {
  mechfuse::Binding call{std::vector<int64_t>(graph.symbol_count()),
                         std::vector<void*>(graph.data_capacity()),
                         std::vector<Layout>(graph.data_capacity())};
  SymbolValues symbols;
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    symbols[graph.symbol(id).name] = call.symbols[Index(id)] = *integers++;
  }
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    call.data[Index(id)] = *data++;
  }
  for (const Storage storage :
       {Storage::kArgument, Storage::kTransient, Storage::kLocal}) {
    for (const DataId id : graph.DataIds(storage)) {
      MF_ASSIGN_OR_RETURN(call.layouts[Index(id)],
                          LayoutOf(graph, id, symbols));
    }
  }
  return Interpret(graph, call);
}

void RunOrThrow(void* const* data, const int64_t* integers, const void* graph) {
  const absl::Status status =
      Run(*static_cast<const Graph*>(graph), data, integers);
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

}  // namespace

InterpretedUnit::InterpretedUnit(UnitGraphs graphs)
    : graphs_(std::move(graphs)) {
  for (int hook = 0; hook < kHooks; ++hook) {
    if (!graphs_[hook]) continue;
    const auto& [graph, bindings, sites, is_dense] = *graphs_[hook];
    for (const lowering::FailureSite& site : sites) {
      messages_.push_back(ToString(site.diagnostic));
      faults_[hook].push_back({graphs_[hook]->SlotOf(site), site.diagnostic.location.line, messages_.back().c_str()});
    }
    unit_.kernels[hook] = {
        RunOrThrow,           &graph,
        bindings.data(),      static_cast<int>(bindings.size()),
        faults_[hook].data(), static_cast<int>(sites.size()),
        is_dense ? 1 : 0};
  }
}

}  // namespace mechfuse::fusion
