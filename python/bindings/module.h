// The parts of `mechfuse._core`. The module is private and plain: defaults,
// documentation and conveniences are in the Python package, and its types in
// _core.pyi.
#ifndef MECHFUSE_PYTHON_BINDINGS_MODULE_H_
#define MECHFUSE_PYTHON_BINDINGS_MODULE_H_

#include "pybind11/pybind11.h"

namespace mechfuse::python {

namespace py = pybind11;

void BindArbor(py::module_& module);
void BindDlpack(py::module_& module);
void BindGraph(py::module_& module);
void BindMechanism(py::module_& module);
void BindMerge(py::module_& module);
void BindNeuron(py::module_& module);
void BindOptimize(py::module_& module);
void BindOutput(py::module_& module);
void BindPopulation(py::module_& module);
void BindProgram(py::module_& module);
void BindTrace(py::module_& module);
void BindTuning(py::module_& module);

}  // namespace mechfuse::python

#endif  // MECHFUSE_PYTHON_BINDINGS_MODULE_H_
