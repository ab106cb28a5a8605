#include <exception>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "call.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/page/drawing.h"
#include "mechfuse/transforms/schedule.h"
#include "module.h"
#include "pybind11/stl/filesystem.h"
#include "report.h"
#include "work.h"
#include "work_limits.h"

namespace mechfuse::python {
namespace {

using VerdictFields = std::tuple<bool, Text, double>;

py::tuple Fields(const Cost& cost) {
  return py::make_tuple(cost.bytes, cost.operations, cost.live_values,
                        cost.launches);
}

Verdict Ask(const py::object& policy, const Proposal& proposal) {
  py::list locations;
  for (const SourceLocation& location : proposal.locations) {
    locations.append(py::make_tuple(Text(location.file), location.line));
  }
  const Verdict usual = DefaultPolicy(proposal);
  const py::tuple fields = py::make_tuple(
      Text(proposal.pass), Text(proposal.description),
      Text(Name(proposal.target)), locations, Fields(proposal.before),
      Fields(proposal.after),
      VerdictFields(usual.accept, Text(usual.reason), usual.rank));
  const auto [accept, reason, rank] =
      CallBack(policy, fields).cast<VerdictFields>();
  return {accept, reason, rank};
}

// What `policy` raises crosses the optimiser as a status, and waits in
// `raised`.
Policy Adapt(const py::object& policy, std::exception_ptr& raised) {
  return [&, thread = PyThreadState_Get()](
             const Proposal& proposal) -> absl::StatusOr<Verdict> {
    const GilHold gil(thread);
    try {
      if (!raised) return Ask(policy, proposal);
    } catch (const std::exception&) {
      raised = std::current_exception();
    }
    return absl::CancelledError("the policy raised an exception");
  };
}

// `rewrite` takes a graph and gives the next, or None. It raises as a policy
// does.
Pass AdaptPass(const py::tuple& fields, std::exception_ptr& raised) {
  const py::handle rewrite = fields[2];
  const auto run = [rewrite, &raised, thread = PyThreadState_Get()](
                       Graph& graph,
                       PassContext& context) -> absl::StatusOr<bool> {
    const GilHold gil(thread);
    try {
      const py::object next = CallBack(rewrite, py::make_tuple(Graph(graph)));
      if (next.is_none()) return false;
      graph = next.cast<const Graph&>();
      graph.set_target(context.settings().target);
      context.Note("rewrite the graph");
      return true;
    } catch (const std::exception&) {
      raised = std::current_exception();
    }
    return absl::CancelledError("a pass raised an exception");
  };
  const bool interstate = fields[1].cast<bool>();
  return {fields[0].cast<Text>(),
          interstate ? PassKind::kInterstate : PassKind::kIntrastate, "", run};
}

OptimizeOptions ReadOptions(const py::kwargs& given) {
  OptimizeOptions options;
  options.settings = {
      .target = Check(TargetNamed(given["target"].cast<Text>())),
      .math = Check(MathModeNamed(given["math"].cast<Text>())),
      .constants =
          ByName<double>(given["constants"].cast<std::map<Text, double>>()),
      .blocking_dimension = given["blocking_dimension"].cast<Text>(),
      .blocking_size = given["blocking_size"].cast<int64_t>()};
  options.dump = {.folder = given["dump_dir"].cast<std::filesystem::path>(),
                  .only_changes = given["dump_only_changes"].cast<bool>(),
                  .graphviz = given["dump_graphviz"].cast<bool>(),
                  .timings = given["dump_timings"].cast<bool>()};
  options.dump.inputs =
      given["dump_inputs"].cast<std::vector<std::filesystem::path>>();
  if (!given["passes"].is_none()) {
    options.passes = Strings(given["passes"].cast<std::vector<Text>>());
  }
  options.disable = Strings(given["disable"].cast<std::vector<Text>>());
  options.limits = LimitsOf(given["limits"].cast<LimitFields>());
  options.skip_over_budget = given["skip_over_budget"].cast<bool>();
  options.dump.generate = [limits = options.limits](const Graph& result) {
    return GenerateSource(result, {.limits = limits});
  };
  return options;
}

py::tuple Optimize(const Graph& graph, const py::object& policy,
                   const std::optional<std::pair<Arrays, Symbols>>& check,
                   const py::kwargs& given) {
  OptimizeOptions options = ReadOptions(given);
  if (check) options.check = ViewArguments(check->first, check->second);
  std::exception_ptr raised;
  if (!policy.is_none()) options.settings.policy = Adapt(policy, raised);
  options.settings =
      Scheduled(given["schedule"].cast<Schedule>(), options.settings);
  for (const py::handle fields : given["extra_passes"]) {
    options.extra_passes.push_back(AdaptPass(fields.cast<py::tuple>(), raised));
  }

  absl::StatusOr<Optimized> result =
      WithoutGil([&] { return AutoOptimize(graph, options); });
  if (raised) std::rethrow_exception(raised);
  Optimized best = Check(std::move(result));
  return py::make_tuple(std::move(best.graph), ReportFields(best.report));
}

py::list Passes() {
  py::list passes;
  for (const Pass& pass : BuiltInPasses()) {
    passes.append(
        py::make_tuple(pass.name, Text(Name(pass.kind)), pass.summary));
  }
  return passes;
}

}  // namespace

void BindOptimize(py::module_& module) {
  module.def("optimize", &Optimize);
  module.def("passes", &Passes);
  module.def("draw", [](const Graph& graph) {
    return WithoutGil([&] { return ToSvg(graph); });
  });
}

}  // namespace mechfuse::python
