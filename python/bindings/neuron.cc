#include <memory>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/neuron/host.h"
#include "module.h"
#include "report.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {
namespace {

// Python may destroy its objects after NEURON's have gone, so the host is given
// up only by `stop`.
struct NeuronHandle {
  nrn::Host* host;
};

NeuronHandle StartInNeuron(const Text& prefix, const Text& release,
                           const Text& math, const std::vector<Text>& exclude) {
  const nrn::HostOptions options{.neuron = {prefix, release},
                                 .math = Check(MathModeNamed(math)),
                                 .exclude = {exclude.begin(), exclude.end()}};
  return {
      Check(WithoutGil([&] { return nrn::Host::Start(options); })).release()};
}

py::tuple NeuronReport(const NeuronHandle& handle) {
  const nrn::HostReport report = handle.host->Report();
  py::list outcomes;
  for (const nrn::Outcome& one : report.outcomes) {
    outcomes.append(py::make_tuple(Text(one.name), one.is_ion, Text(one.reason),
                                   one.seconds));
  }
  return py::make_tuple(outcomes, report.groups, report.seconds,
                        Text(report.solver),
                        CountsByLine(report.guard_failures));
}

}  // namespace

void BindNeuron(py::module_& module) {
  py::class_<NeuronHandle>(module, "NeuronHost")
      .def(py::init(&StartInNeuron))
      .def("before_initialization",
           [](const NeuronHandle& handle) {
             handle.host->BeforeInitialization();
           })
      .def("after_initialization",
           [](const NeuronHandle& handle) {
             WithoutGil([&] { handle.host->AfterInitialization(); });
           })
      .def("take_warnings",
           [](const NeuronHandle& handle) {
             const std::vector<std::string> warnings =
                 handle.host->TakeWarnings();
             return std::vector<Text>(warnings.begin(), warnings.end());
           })
      .def("report", &NeuronReport)
      .def("stop", [](NeuronHandle& handle) {
        delete std::exchange(handle.host, nullptr);
      });
}

}  // namespace mechfuse::python
