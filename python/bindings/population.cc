// Population is for one thread at a time; the Python class sees to that.
#include "mechfuse/mechanisms/population/population.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "call.h"
#include "mechfuse/graph/status_macros.h"
#include "module.h"
#include "pybind11/numpy.h"
#include "report.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {
namespace {

absl::Span<const double> SpanOf(const Doubles& values) {
  return {values.data(), static_cast<size_t>(values.size())};
}

std::vector<double> VectorOf(const Doubles& values) {
  return {values.data(), values.data() + values.size()};
}

// Hands the memory over to NumPy.
Doubles Adopt(Array values, std::vector<int64_t> shape) {
  auto held = std::make_unique<Array>(std::move(values));
  const py::capsule owner(
      held.get(), [](void* array) { delete static_cast<Array*>(array); });
  return Doubles(std::move(shape), held.release()->data(), owner);
}

absl::StatusOr<Backend> BackendNamed(const std::string& name) {
  if (name == "optimized") return Backend::kOptimized;
  if (name == "unoptimized") return Backend::kUnoptimized;
  if (name == "interpreter") return Backend::kInterpreter;
  return absl::InvalidArgumentError(
      "unknown backend '" + name +
      "'; use optimized, unoptimized or interpreter");
}

std::unique_ptr<Population> Create(const std::vector<Mechanism>& mechanisms,
                                   const py::kwargs& given) {
  const PopulationOptions options{
      .size = given["size"].cast<int64_t>(),
      .celsius = given["celsius"].cast<double>(),
      .dt = given["dt"].cast<double>(),
      .v_init = given["v_init"].cast<double>(),
      .cm = given["cm"].cast<double>(),
      .diam = given["diam"].cast<double>(),
      .area = given["area"].cast<double>(),
      .seed = given["seed"].cast<uint32_t>(),
      .lowering = given["lowering"].cast<LowerOptions>(),
      .backend = Check(BackendNamed(given["backend"].cast<Text>())),
      .math = given["math"].cast<Text>(),
      .instruction_set = given["instruction_set"].cast<Text>(),
      .threads = given["threads"].cast<int>(),
      .target = Check(TargetNamed(given["target"].cast<Text>())),
      .nvrtc_folders =
          Strings(given["nvrtc_folders"].cast<std::vector<Text>>()),
      .schedule = given["schedule"].cast<Schedule>()};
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

void AddClamp(Population& cells, bool holds_voltage, double start,
              double duration, const Doubles& levels) {
  const Clamp clamp{start, duration, VectorOf(levels)};
  Check(holds_voltage ? cells.AddVoltageClamp(clamp)
                      : cells.AddCurrentClamp(clamp));
}

void Connect(Population& cells, const Text& mechanism,
             const std::vector<int64_t>& targets, const Doubles& weights,
             const Doubles& times) {
  std::vector<Connection> connections;
  for (const int64_t cell : targets) {
    connections.push_back(
        {mechanism, cell, VectorOf(weights), VectorOf(times)});
  }
  Check(WithoutGil([&] { return cells.ConnectAll(std::move(connections)); }));
}

void SetCells(Population& cells, const Text& name,
              const py::array_t<int64_t, py::array::c_style>& targets,
              const Doubles& values) {
  Check(cells.SetCells(name,
                       absl::MakeConstSpan(targets.data(), targets.size()),
                       SpanOf(values)));
}

py::list EmittedEvents(const Population& cells) {
  py::list events;
  for (const EmittedEvent& event : cells.emitted_events()) {
    events.append(py::make_tuple(event.mechanism, event.cell, event.time));
  }
  return events;
}

py::tuple Run(Population& cells, int64_t steps,
              const std::vector<Text>& variables, int64_t every,
              std::optional<std::vector<int64_t>> recorded_cells,
              const py::function& on_progress) {
  const RecordOptions record{Strings(variables), every,
                             std::move(recorded_cells)};
  RunControl control;
  Recording recording;
  RunInterruptibly(
      [&]() -> absl::Status {
        MF_ASSIGN_OR_RETURN(recording, cells.Run(steps, record, &control));
        return absl::OkStatus();
      },
      control.stop,
      [&] {
        CallBack(on_progress, py::make_tuple(control.steps_done.load()));
      });
  py::list values;
  for (Array& array : recording.values) {
    values.append(Adopt(std::move(array), {recording.rows, recording.cells}));
  }
  return py::make_tuple(Adopt(std::move(recording.times), {recording.rows}),
                        values);
}

}  // namespace

void BindPopulation(py::module_& module) {
  module.def("create_population", &Create);
  py::class_<Population>(module, "Population")
      .def("time", &Population::time)
      .def("graph",
           [](const Population& cells) { return Graph(cells.graph()); })
      .def("report",
           [](const Population& cells) -> py::object {
             const std::optional<Report>& report = cells.report();
             if (!report) return py::none();
             return ReportFields(*report);
           })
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
      .def("add_clamp", &AddClamp)
      .def("clear_clamps", &Population::ClearClamps)
      .def("connect", &Connect)
      .def("emitted_events", &EmittedEvents)
      .def("take_printout",
           [](Population& cells) { return Text(cells.TakePrintout()); })
      .def("initialize",
           [](Population& cells) {
             RunControl control;
             RunInterruptibly([&] { return cells.Initialize(&control); },
                              control.stop);
           })
      .def("cells_not_finite",
           [](Population& cells, const Text& name) {
             return Check(cells.CellsNotFinite(name));
           })
      .def("is_clamped", &Population::is_clamped)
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
