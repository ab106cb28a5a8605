#include "mechfuse/mechanisms/mechanism.h"

#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "mechfuse/mechanisms/lowering/lower.h"
#include "mechfuse/mechanisms/lowering/saved_sources.h"
#include "mechfuse/mechanisms/nmodl/module.h"
#include "module.h"
#include "pybind11/stl/filesystem.h"
#include "text.h"
#include "work.h"
#include "work_limits.h"

namespace mechfuse::python {
namespace {

using Paths = std::vector<std::filesystem::path>;

LoadOptions WithSemantics(const Text& name) {
  return {.semantics = Check(SemanticsNamed(name))};
}

py::list Describe(const std::vector<Diagnostic>& diagnostics) {
  py::list records;
  for (const Diagnostic& diagnostic : diagnostics) {
    py::dict record;
    record["severity"] = Text(Name(diagnostic.severity));
    record["file"] = Text(diagnostic.location.file);
    record["line"] = diagnostic.location.line;
    record["column"] = diagnostic.location.column;
    record["message"] = Text(diagnostic.message);
    record["hint"] = Text(diagnostic.hint);
    record["text"] = Text(ToString(diagnostic));
    records.append(record);
  }
  return records;
}

py::dict DescribeMechanism(const Mechanism& mechanism) {
  py::dict parameters;
  for (const ParameterInfo& parameter : mechanism.parameters) {
    parameters[py::str(parameter.name)] = parameter.default_value;
  }
  py::list states;
  for (const StateInfo& state : mechanism.states) states.append(state.name);
  py::list ions;
  for (const IonInfo& ion : mechanism.ions) ions.append(ion.name);

  py::dict record;
  record["name"] = Text(mechanism.name);
  record["file"] = Text(mechanism.file);
  record["kind"] = Text(Name(mechanism.kind));
  record["semantics"] = Text(Name(mechanism.semantics));
  record["semantics_reason"] = Text(mechanism.semantics_reason);
  record["parameters"] = parameters;
  record["states"] = py::tuple(states);
  record["ions"] = py::tuple(ions);
  return record;
}

LowerOptions MakeLowerOptions(bool use_tables, bool ion_conductances,
                              const std::map<Text, Text>& pointers,
                              const LimitFields& limits) {
  return {.use_tables = use_tables,
          .ion_conductances = ion_conductances,
          .pointers = ByName<std::string>(pointers),
          .limits = LimitsOf(limits)};
}

// All that makes a mechanism: its file, the texts of that and of what it
// includes, its semantics and their reason, and the names that Derive changes.
using MechanismFields =
    std::tuple<Text, std::map<Text, Text>, Text, Text, Text, std::vector<Text>>;

MechanismFields SaveMechanism(const Mechanism& mechanism) {
  std::map<Text, Text> sources;
  for (const auto& [file, text] : mechanism.module->sources) {
    sources.emplace(file, text);
  }
  std::vector<Text> ions;
  for (const IonInfo& ion : mechanism.ions) ions.emplace_back(ion.name);
  return {Text(mechanism.file),
          sources,
          Text(Name(mechanism.semantics)),
          Text(mechanism.semantics_reason),
          Text(mechanism.name),
          ions};
}

Mechanism RestoreMechanism(const MechanismFields& fields) {
  const auto& [file, sources, semantics, reason, name, ions] = fields;
  CheckResult result = CheckSources(file, ByName<std::string>(sources),
                                    WithSemantics(semantics));
  for (const Diagnostic& diagnostic : result.diagnostics) {
    if (diagnostic.severity != Severity::kError) continue;
    Check(absl::InvalidArgumentError(ToString(diagnostic)));
  }
  Mechanism mechanism = std::move(result.mechanism).value();
  mechanism.semantics_reason = reason;
  mechanism.name = name;
  for (size_t k = 0; k < ions.size(); ++k) mechanism.ions.at(k).name = ions[k];
  return mechanism;
}

void BindLoading(py::module_& module) {
  module.def("restore_mechanism", &RestoreMechanism);
  module.def("find_mod_files", [](const Paths& paths) {
    return Check(WithoutGil([&] { return FindModFiles(paths); }));
  });
  module.def("check_file",
             [](const std::filesystem::path& path, const Text& semantics) {
               const LoadOptions options = WithSemantics(semantics);
               const CheckResult result =
                   WithoutGil([&] { return CheckFile(path, options); });
               return py::make_tuple(result.ok(), Describe(result.diagnostics));
             });
  module.def("load", [](const Paths& paths, const Text& semantics,
                        const Text& preferred, const Paths& exclude) {
    LoadOptions options = WithSemantics(semantics);
    options.preferred = WithSemantics(preferred).semantics;
    options.exclude.assign(exclude.begin(), exclude.end());
    std::vector<Diagnostic> left_out;
    const std::vector<Mechanism> mechanisms = Check(
        WithoutGil([&] { return LoadMechanisms(paths, options, &left_out); }));
    return py::make_tuple(mechanisms, Describe(left_out));
  });
  module.def("parse_mechanism",
             [](const Text& text, const Text& file, const Text& semantics) {
               const LoadOptions options = WithSemantics(semantics);
               return Check(WithoutGil(
                   [&] { return ParseMechanism(text, file, options); }));
             });
}

}  // namespace

void BindMechanism(py::module_& module) {
  py::class_<Mechanism>(module, "Mechanism")
      .def("describe", &DescribeMechanism)
      .def("save", &SaveMechanism)
      .def("warnings",
           [](const Mechanism& mechanism) {
             return Describe(mechanism.warnings);
           })
      .def("derive", [](const Mechanism& parent, const Text& name,
                        const std::map<Text, Text>& ions) {
        return Check(Derive(parent, name, ByName<std::string>(ions)));
      });
  BindLoading(module);

  py::class_<LowerOptions>(module, "LowerOptions")
      .def(py::init(&MakeLowerOptions));
  module.def("lower", [](const std::vector<Mechanism>& mechanisms,
                         bool stand_alone, const LowerOptions& options) {
    return Check(WithoutGil([&] {
      return stand_alone ? LowerStandAlone(mechanisms, options)
                         : Lower(mechanisms, options);
    }));
  });
}

}  // namespace mechfuse::python
