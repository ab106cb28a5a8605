#include "mechfuse/mechanisms/lowering/storage.h"

#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::lowering {
namespace {

// What some map reads before writing it, and where.
std::map<DataId, SourceLocation> CarriedData(const Graph& graph) {
  std::map<DataId, SourceLocation> carried;
  ForEachNode(graph.body(), [&](const Node& node) {
    if (const auto* map = node.As<Map>()) {
      carried.merge(AnalyzeFlow(graph, map->body).inputs);
    }
  });
  return carried;
}

// The containers that may hold different values in different instances, and
// the shared ones to which each instance would add its own change.
DataSet VaryingData(Compartment& compartment, const DataSet& shared,
                    const std::map<DataId, SourceLocation>& carried) {
  const Graph& graph = compartment.graph();
  DataSet varying;
  for (const DataId data : graph.DataIds(Storage::kArgument)) {
    if (graph.data(data).shape == ExprList{compartment.cells().end} &&
        !shared.contains(data)) {
      varying.insert(data);
    }
  }
  const auto varies = [&](ExprId root) {
    return LoadsAny(graph.exprs(), root,
                    [&](DataId data) { return varying.contains(data); });
  };
  ForEachNode(graph.body(), [&](const Node& node) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      const DataId target = store.target.data;
      if (shared.contains(target) && carried.contains(target) &&
          LoadsAny(graph.exprs(), store.value,
                   [&](DataId data) { return data == target; })) {
        varying.insert(target);
      }
    }
  });
  compartment.model().sweeps = VisitStoresUntilStable(
      graph.exprs(), graph.body(),
      [&](const Store& store, absl::Span<const ExprId> conditions) {
        if (varying.contains(store.target.data)) return false;
        bool differs = varies(store.value);
        for (const ExprId condition : conditions) differs |= varies(condition);
        return differs && varying.insert(store.target.data).second;
      });
  return varying;
}

void WarnOfSharing(Compartment& compartment, std::deque<Instance>& instances,
                   const std::map<DataId, SourceLocation>& carried) {
  DataSet shared;
  for (const Instance& instance : instances) {
    for (const auto& [data, variable] : instance.shared_in_neuron()) {
      shared.insert(data);
    }
  }
  const DataSet varying = VaryingData(compartment, shared, carried);
  for (Instance& instance : instances) {
    for (const auto& [data, variable] : instance.shared_in_neuron()) {
      if (!carried.contains(data) || !varying.contains(data)) continue;
      instance.findings().Warn(
          carried.at(data),
          absl::StrCat("NEURON has one '", variable->name,
                       "' for all instances, so there this may read another "
                       "instance's value; here each instance has its own"),
          "declare it in ASSIGNED or PARAMETER and list it under RANGE");
    }
  }
}

}  // namespace

void SettleStorage(Compartment& compartment, std::deque<Instance>& instances) {
  Graph& graph = compartment.graph();
  const std::map<DataId, SourceLocation> carried = CarriedData(graph);
  WarnOfSharing(compartment, instances, carried);
  for (const Instance& instance : instances) {
    for (const DataId data : instance.private_arrays()) {
      if (carried.contains(data)) continue;
      graph.data(data).storage = Storage::kTransient;
      graph.data(data).default_value.reset();
    }
  }
}

void RemoveUnusedData(Model& model) {
  Graph& graph = model.graph;
  DataSet used;
  for (const Access& access : CollectAccesses(graph, graph.body())) {
    used.insert(access.memlet.data);
  }
  ForEachNode(graph.body(), [&](Node& node) {
    if (auto* map = node.As<Map>()) {
      std::erase_if(map->locals,
                    [&](DataId data) { return !used.contains(data); });
    }
  });
  std::erase_if(model.variables, [&](const ModelVariable& variable) {
    return graph.data(*graph.FindData(variable.data)).storage !=
           Storage::kArgument;
  });
  std::erase_if(model.carried_over, [&](const std::string& name) {
    return graph.data(*graph.FindData(name)).storage != Storage::kArgument;
  });
  for (const Storage storage : {Storage::kTransient, Storage::kLocal}) {
    for (const DataId data : graph.DataIds(storage)) {
      if (!used.contains(data)) graph.RemoveData(data);
    }
  }
}

void DescribeUses(Model& model, const Flow& initialization, const Flow& steps,
                  const Flow& others) {
  for (ModelVariable& variable : model.variables) {
    const DataId data = *model.graph.FindData(variable.data);
    variable.read_by_initialization = initialization.inputs.contains(data);
    variable.read_by_steps =
        steps.inputs.contains(data) || others.inputs.contains(data);
    variable.set_by_initialization =
        initialization.always_written.contains(data) &&
        !variable.read_by_initialization;
    variable.computed =
        !variable.read_by_initialization && !variable.read_by_steps &&
        (initialization.written.contains(data) ||
         steps.written.contains(data) || others.written.contains(data));
  }
  for (const DataId data : model.graph.DataIds(Storage::kArgument)) {
    if (model.graph.data(data).shape.size() == 1 &&
        (initialization.written.contains(data) ||
         steps.written.contains(data) || others.written.contains(data)) &&
        (initialization.inputs.contains(data) ||
         !initialization.always_written.contains(data))) {
      model.carried_over.push_back(model.graph.data(data).name);
    }
  }
}

}  // namespace mechfuse::lowering
