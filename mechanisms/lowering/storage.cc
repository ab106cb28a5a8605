#include "mechfuse/mechanisms/lowering/storage.h"

#include <string>
#include <vector>

#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::lowering {
void RemoveUnusedData(Model& model) {
  Graph& graph = model.graph;
  std::erase_if(model.variables, [&](const ModelVariable& variable) {
    return graph.data(*graph.FindData(variable.data)).storage !=
           Storage::kArgument;
  });
  std::erase_if(model.carried_over, [&](const std::string& name) {
    return graph.data(*graph.FindData(name)).storage != Storage::kArgument;
  });
  mechfuse::RemoveUnusedData(graph);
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
