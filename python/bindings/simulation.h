// What the bindings of single compartments and of branched cells share.
#ifndef MECHFUSE_PYTHON_BINDINGS_SIMULATION_H_
#define MECHFUSE_PYTHON_BINDINGS_SIMULATION_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "call.h"
#include "mechfuse/mechanisms/population/population.h"
#include "module.h"

namespace mechfuse::python {

inline absl::Span<const double> SpanOf(const Doubles& values) {
  return {values.data(), static_cast<size_t>(values.size())};
}

inline std::vector<double> VectorOf(const Doubles& values) {
  return {values.data(), values.data() + values.size()};
}

PopulationOptions PopulationOptionsOf(const py::dict& given);

// Calls `run` so that Ctrl-C stops it. Returns the times; for each variable an
// array [rows, sites*cells]; and the cells and the times of the spikes.
py::tuple Record(absl::FunctionRef<absl::StatusOr<Recording>(RunControl&)> run,
                 const py::function& on_progress);

void BindSimulation(py::module_& module);
void BindBranchedCells(py::module_& module);

}  // namespace mechfuse::python

#endif  // MECHFUSE_PYTHON_BINDINGS_SIMULATION_H_
