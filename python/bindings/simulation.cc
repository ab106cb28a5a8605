// A Simulation is for one thread at a time; the Python class sees to that.
#include "simulation.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/population/printout.h"
#include "mechfuse/mechanisms/population/simulation.h"
#include "pybind11/numpy.h"
#include "report.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {
namespace {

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

// `start` and `duration` have no dimension, or a value for each cell.
void AddClamp(Simulation& cells, bool holds_voltage, const Doubles& start,
              const Doubles& duration, const Doubles& levels, int64_t node) {
  Clamp clamp{.levels = VectorOf(levels), .node = node};
  if (start.size() == 1) {
    clamp.start = *start.data();
  } else {
    clamp.starts = VectorOf(start);
  }
  if (duration.size() == 1) {
    clamp.duration = *duration.data();
  } else {
    clamp.durations = VectorOf(duration);
  }
  if (holds_voltage) {
    Check(cells.protocol().AddVoltageClamp(std::move(clamp)));
  } else {
    Check(cells.protocol().AddCurrentClamp(std::move(clamp)));
  }
}

void Connect(Simulation& cells, const Text& port,
             const std::vector<int64_t>& instances, const Doubles& weights,
             const Doubles& times) {
  std::vector<Connection> connections;
  for (const int64_t instance : instances) {
    connections.push_back({port, instance, VectorOf(weights), VectorOf(times)});
  }
  Check(WithoutGil([&] { return cells.Connect(std::move(connections)); }));
}

py::list EmittedEvents(Simulation& cells) {
  py::list events;
  for (const EmittedEvent& event : cells.events().emitted()) {
    events.append(py::make_tuple(event.mechanism, event.cell, event.time));
  }
  return events;
}

py::list Failures(Simulation& cells) {
  py::list failures;
  for (const CellFailure& failure : Check(cells.Failures())) {
    failures.append(
        py::make_tuple(failure.cell, failure.time, Text(failure.cause)));
  }
  return failures;
}

const Engine& Compiled(Simulation& cells) {
  Check(WithoutGil([&] { return cells.engine().Compile(); }));
  return cells.engine();
}

}  // namespace

PopulationOptions PopulationOptionsOf(const py::dict& given) {
  return {.size = given["size"].cast<int64_t>(),
          .dt = given["dt"].cast<double>(),
          .seed = given["seed"].cast<uint32_t>(),
          .lowering = given["lowering"].cast<LowerOptions>(),
          .backend = Check(BackendNamed(given["backend"].cast<Text>())),
          .math = given["math"].cast<Text>(),
          .instruction_set = given["instruction_set"].cast<Text>(),
          .threads = given["threads"].cast<int>(),
          .target = Check(TargetNamed(given["target"].cast<Text>())),
          .nvrtc_folders =
              Strings(given["nvrtc_folders"].cast<std::vector<Text>>()),
          .schedule = given["schedule"].cast<Schedule>(),
          .isolates_failures = given["isolates_failures"].cast<bool>()};
}

py::tuple Record(absl::FunctionRef<absl::StatusOr<Recording>(RunControl&)> run,
                 const py::function& on_progress) {
  RunControl control;
  Recording recording;
  RunInterruptibly(
      [&]() -> absl::Status {
        MF_ASSIGN_OR_RETURN(recording, run(control));
        return absl::OkStatus();
      },
      control.stop,
      [&] {
        CallBack(on_progress, py::make_tuple(control.steps_done.load()));
      });
  py::list values;
  for (Array& array : recording.values) {
    const int64_t columns =
        array.size() / std::max<int64_t>(recording.times.size(), 1);
    values.append(Adopt(std::move(array), {recording.rows, columns}));
  }
  py::array_t<int64_t> cells(std::ssize(recording.spikes));
  Doubles times(std::ssize(recording.spikes));
  for (size_t k = 0; k < recording.spikes.size(); ++k) {
    cells.mutable_data()[k] = recording.spikes[k].cell;
    times.mutable_data()[k] = recording.spikes[k].time;
  }
  return py::make_tuple(Adopt(std::move(recording.times), {recording.rows}),
                        values, cells, times);
}

void BindSimulation(py::module_& module) {
  py::class_<Simulation>(module, "Simulation")
      .def("time", &Simulation::time)
      .def("initialized", &Simulation::initialized)
      .def("graph",
           [](Simulation& cells) {
             return Graph(Compiled(cells).model().graph);
           })
      .def("guard_failures",
           [](Simulation& cells) {
             return CountsByLine(cells.engine().guards().Failures());
           })
      .def("report",
           [](Simulation& cells) -> py::object {
             const std::optional<Report>& report = Compiled(cells).report();
             if (!report) return py::none();
             return ReportFields(*report);
           })
      .def("add_clamp", &AddClamp)
      .def("add_waveform",
           [](Simulation& cells, const Doubles& samples, double start,
              double dt, int64_t node) {
             Check(cells.protocol().AddWaveform(
                 {start, dt, samples.shape(1), VectorOf(samples), node}));
           })
      .def("clear_clamps", [](Simulation& cells) { cells.protocol().Clear(); })
      .def("is_clamped",
           [](Simulation& cells) { return cells.protocol().is_clamped(); })
      .def("connect", &Connect)
      .def("disconnect", [](Simulation& cells) { cells.events().Disconnect(); })
      .def("emitted_events", &EmittedEvents)
      .def("detect_spikes",
           [](Simulation& cells, const Doubles& thresholds, int64_t node) {
             Check(cells.DetectSpikes(SpanOf(thresholds), node));
           })
      .def("failures", &Failures)
      .def("take_printout",
           [](Simulation& cells) {
             return Text(CollectPrintout(cells.engine()));
           })
      .def("save_moment",
           [](Simulation& cells) {
             return py::bytes(Check(cells.SaveMoment()));
           })
      .def("restore_moment", [](Simulation& cells, const py::bytes& saved) {
        const std::string_view bytes = saved;
        Check(cells.RestoreMoment({bytes.data(), bytes.size()}));
      });
}

}  // namespace mechfuse::python
