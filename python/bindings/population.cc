// Population is for one thread at a time; the Python class sees to that.
#include "mechfuse/mechanisms/population/population.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "call.h"
#include "mechfuse/mechanisms/population/simulation.h"
#include "module.h"
#include "pybind11/numpy.h"
#include "simulation.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {
namespace {

std::unique_ptr<Population> Create(const std::vector<Mechanism>& mechanisms,
                                   const py::kwargs& given) {
  PopulationOptions options = PopulationOptionsOf(given);
  options.celsius = given["celsius"].cast<double>();
  options.v_init = given["v_init"].cast<double>();
  options.cm = given["cm"].cast<double>();
  options.diam = given["diam"].cast<double>();
  options.area = given["area"].cast<double>();
  return Check(
      WithoutGil([&] { return Population::Create(mechanisms, options); }));
}

py::dict Units(const Population& cells) {
  py::dict units;
  for (const VariableInfo& variable : cells.variables()) {
    units[py::str(variable.name)] =
        py::bytes(variable.unit).attr("decode")("utf-8", "backslashreplace");
  }
  return units;
}

Doubles ViewVariable(const py::object& self, const Text& name) {
  auto& cells = self.cast<Population&>();
  const absl::Span<double> values = Check(cells.View(name));
  std::vector<int64_t> shape;
  if (Check(cells.Describe(name)).per_cell) shape.push_back(cells.size());
  return Doubles(std::move(shape), values.data(), self);
}

void SetCells(Population& cells, const Text& name,
              const py::array_t<int64_t, py::array::c_style>& targets,
              const Doubles& values) {
  Check(cells.SetCells(name,
                       absl::MakeConstSpan(targets.data(), targets.size()),
                       SpanOf(values)));
}

py::tuple Run(Population& cells, int64_t steps,
              const std::vector<Text>& variables, int64_t every,
              std::optional<std::vector<int64_t>> recorded_cells,
              const py::function& on_progress) {
  const RecordOptions record{Strings(variables), every,
                             std::move(recorded_cells)};
  return Record(
      [&](RunControl& control) { return cells.Run(steps, record, &control); },
      on_progress);
}

}  // namespace

void BindPopulation(py::module_& module) {
  BindSimulation(module);
  BindBranchedCells(module);
  module.def("create_population", &Create);
  py::class_<Population>(module, "Population")
      .def("simulation", &Population::simulation,
           py::return_value_policy::reference_internal)
      .def("units", &Units)
      .def("columns", &Population::columns)
      .def("view", &ViewVariable)
      .def("set",
           [](Population& cells, const Text& name, const Doubles& values) {
             Check(cells.Set(name, SpanOf(values)));
           })
      .def("set_cells", &SetCells)
      .def("set_function_table",
           [](Population& cells, const Text& name,
              const std::vector<std::vector<double>>& axes,
              const Doubles& values) {
             Check(cells.SetFunctionTable(name, axes, SpanOf(values)));
           })
      .def("initialize",
           [](Population& cells) {
             RunControl control;
             RunInterruptibly([&] { return cells.Initialize(&control); },
                              control.stop);
           })
      .def(
          "save",
          [](Population& cells) { return py::bytes(Check(cells.SaveState())); })
      .def("restore",
           [](Population& cells, const std::string& saved) {
             Check(cells.RestoreState(saved));
           })
      .def("run", &Run);
}

}  // namespace mechfuse::python
