#include "mechfuse/graph/graph.h"

#include <atomic>
#include <string>
#include <tuple>
#include <vector>

#include "call.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/dot.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "module.h"
#include "work.h"

namespace mechfuse::python {
namespace {

py::list DescribeArguments(const Graph& graph) {
  const auto written = WrittenData(graph.body());
  py::list arguments;
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    const Data& data = graph.data(id);
    py::list shape;
    for (const ExprId extent : data.shape) {
      shape.append(ToString(graph, extent));
    }
    arguments.append(py::make_tuple(data.name, NumPyType(data.type),
                                    py::tuple(shape), written.contains(id),
                                    data.default_value, data.unique));
  }
  return arguments;
}

std::vector<std::string> SymbolNames(const Graph& graph) {
  std::vector<std::string> names;
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    names.push_back(graph.symbol(id).name);
  }
  return names;
}

py::list Layouts(const Graph& graph, const Symbols& symbols) {
  const SymbolValues values = ByName<int64_t>(symbols);
  py::list layouts;
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    const Layout layout = Check(LayoutOf(graph, id, values));
    layouts.append(py::make_tuple(layout.shape, layout.strides, layout.span,
                                  layout.least));
  }
  return layouts;
}

void InterpretInPlace(const Graph& graph, const Arrays& arrays,
                      const Symbols& symbols) {
  const Arguments arguments = ViewArguments(arrays, symbols);
  std::atomic<bool> stop = false;
  RunInterruptibly([&] { return Interpret(graph, arguments, {.stop = &stop}); },
                   stop);
}

// The text form keeps only part of each location, so a pickle carries them too.
using LocationFields = std::tuple<Text, int, int, bool>;

std::vector<SourceLocation*> LocationsIn(Graph& graph) {
  std::vector<SourceLocation*> locations;
  ForEachNode(graph.body(), [&](Node& node) {
    locations.push_back(&node.location);
    if (Tasklet* const tasklet = node.As<Tasklet>()) {
      for (Store& store : tasklet->stores) locations.push_back(&store.location);
    }
  });
  return locations;
}

std::vector<LocationFields> SaveLocations(Graph& graph) {
  std::vector<LocationFields> saved;
  for (const SourceLocation* at : LocationsIn(graph)) {
    saved.emplace_back(at->file, at->line, at->column, at->in_graph_text);
  }
  return saved;
}

Graph RestoreGraph(const Text& text, const std::vector<LocationFields>& saved) {
  Graph graph = Check(WithoutGil([&] { return ParseGraph(text); }));
  const std::vector<SourceLocation*> locations = LocationsIn(graph);
  for (size_t k = 0; k < saved.size(); ++k) {
    const auto& [file, line, column, in_graph_text] = saved[k];
    *locations.at(k) = {file, line, column, in_graph_text};
  }
  return graph;
}

}  // namespace

void BindGraph(py::module_& module) {
  const py::call_guard<GilRelease> without_gil;
  py::class_<Graph>(module, "Graph")
      .def("name", &Graph::name)
      .def("target",
           [](const Graph& graph) { return Text(Name(graph.target())); })
      .def(
          "text", [](const Graph& graph) { return Text(ToString(graph)); },
          without_gil)
      .def(
          "dot", [](const Graph& graph) { return Text(ToDot(graph)); },
          without_gil)
      .def("locations", &SaveLocations)
      .def("arguments", &DescribeArguments)
      .def("symbols", &SymbolNames)
      .def("layouts", &Layouts)
      .def("interpret", &InterpretInPlace);
  module.def("parse_graph", [](const Text& text, const Text& file) {
    return Check(WithoutGil([&] { return ParseGraph(text, file); }));
  });
  module.def("restore_graph", &RestoreGraph);
  module.def("did_you_mean",
             [](const Text& name, const std::vector<Text>& known,
                const Text& otherwise) {
               return Text(DidYouMean(name, Strings(known), otherwise));
             });
}

}  // namespace mechfuse::python
