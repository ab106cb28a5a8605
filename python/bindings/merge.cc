#include "mechfuse/mechanisms/merge/merge.h"

#include <filesystem>
#include <vector>

#include "module.h"
#include "pybind11/stl/filesystem.h"
#include "text.h"
#include "work.h"

namespace mechfuse::python {

void BindMerge(py::module_& module) {
  module.def("merge", [](const std::vector<std::filesystem::path>& paths,
                         const Text& name, const Text& simulator,
                         const Text& semantics, const Text& math,
                         const std::filesystem::path& output) {
    MergeOptions options{name, Check(SemanticsNamed(simulator)).value(),
                         Check(MathModeNamed(math)), output};
    const LoadOptions load{Check(SemanticsNamed(semantics)), options.simulator};
    const std::vector<Mechanism> members =
        Check(WithoutGil([&] { return LoadMechanisms(paths, load); }));
    options.neighbours = NeighboursOf(members, output);
    const MergedFile file =
        Check(WithoutGil([&] { return Merge(members, options); }));
    std::vector<Text> warnings;
    for (const Diagnostic& warning : file.warnings) {
      warnings.emplace_back(ToString(warning));
    }
    std::vector<Text> inputs;
    for (const std::string& input : file.inputs) inputs.emplace_back(input);
    return py::make_tuple(Text(file.text), Text(ToString(file.names)), warnings,
                          inputs);
  });
}

}  // namespace mechfuse::python
