#include "module.h"

PYBIND11_MODULE(_core, module) {
  module.attr("version") = MECHFUSE_VERSION;
  mechfuse::python::BindGraph(module);
  mechfuse::python::BindMechanism(module);
  mechfuse::python::BindArbor(module);
  mechfuse::python::BindDlpack(module);
  mechfuse::python::BindMerge(module);
  mechfuse::python::BindNeuron(module);
  mechfuse::python::BindOptimize(module);
  mechfuse::python::BindOutput(module);
  mechfuse::python::BindPopulation(module);
  mechfuse::python::BindProgram(module);
  mechfuse::python::BindTrace(module);
  mechfuse::python::BindTuning(module);
}
