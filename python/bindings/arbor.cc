#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/gpu_source.h"
#include "mechfuse/mechanisms/arbor/host/record.h"
#include "mechfuse/mechanisms/arbor/host/registry.h"
#include "mechfuse/mechanisms/arbor/host/version.h"
#include "mechfuse/mechanisms/arbor/live_catalogue.h"
#include "module.h"
#include "pybind11/stl/filesystem.h"
#include "text.h"
#include "work.h"

// Arbor loads this module as it would any catalogue, and fixes the name.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const void* get_catalogue(
    int* count) {
  const auto entries = mechfuse::arbor::StagedEntries();
  *count = static_cast<int>(entries.size());
  return entries.data();
}

namespace mechfuse::python {
namespace {

using NameLists = std::vector<std::vector<Text>>;

arbor::GroupList GroupsOf(const NameLists& lists) {
  arbor::GroupList groups;
  for (const auto& names : lists) groups.push_back(Strings(names));
  return groups;
}

arbor::CatalogueOptions MakeCatalogueOptions(
    const std::optional<NameLists>& groups, const Text& math,
    bool with_built_ins, const std::vector<Text>& cuda_architectures,
    const std::vector<Text>& nvrtc_folders) {
  arbor::CatalogueOptions options{
      .math = Check(MathModeNamed(math)),
      .with_built_ins = with_built_ins,
      .cuda_architectures = {cuda_architectures.begin(),
                             cuda_architectures.end()},
      .nvrtc_folders = {nvrtc_folders.begin(), nvrtc_folders.end()}};
  if (groups) options.groups = GroupsOf(*groups);
  return options;
}

}  // namespace

void BindArbor(py::module_& module) {
  using Mechanisms = std::vector<Mechanism>;
  using Path = std::filesystem::path;
  py::class_<arbor::CatalogueOptions>(module, "CatalogueOptions")
      .def(py::init(&MakeCatalogueOptions))
      .def_readwrite("schedule", &arbor::CatalogueOptions::schedule)
      .def_readwrite("arbor_has_gpu", &arbor::CatalogueOptions::arbor_has_gpu)
      .def("disable",
           [](arbor::CatalogueOptions& options,
              const std::vector<Text>& passes) {
             options.disable = Strings(passes);
           })
      .def("withhold", [](arbor::CatalogueOptions& options, const Text& name) {
        options.withheld.push_back(name);
      });
  module.def("load_catalogue_files", [](const std::vector<Path>& paths,
                                        const Text& semantics) {
    const std::optional<Semantics> chosen = Check(SemanticsNamed(semantics));
    const arbor::CatalogueFiles files = Check(
        WithoutGil([&] { return arbor::LoadCatalogueFiles(paths, chosen); }));
    py::list left_out;
    for (const auto& [name, file, reason] : files.left_out) {
      left_out.append(py::make_tuple(Text(name), Text(file), Text(reason)));
    }
    return py::make_tuple(files.mechanisms, left_out);
  });
  module.def("stage_catalogue", [](const Mechanisms& mechanisms,
                                   const arbor::CatalogueOptions& options) {
    const std::vector<std::string> warnings = Check(
        WithoutGil([&] { return arbor::StageCatalogue(mechanisms, options); }));
    return std::vector<Text>(warnings.begin(), warnings.end());
  });
  module.def("build_catalogue",
             [](const Mechanisms& mechanisms,
                const arbor::CatalogueOptions& options, const Path& output) {
               Check(WithoutGil([&] {
                 return arbor::BuildCatalogue(mechanisms, options, output);
               }));
             });
  module.def("arbor_cuda_source", [](const std::vector<Mechanisms>& groups,
                                     const Text& math) {
    std::deque<arbor::GpuKernelGraphs> graphs;
    std::vector<const arbor::GpuKernelGraphs*> sets;
    for (const Mechanisms& group : groups) {
      sets.push_back(&graphs.emplace_back(Check(arbor::OptimizeForGpu(
          group, arbor::KernelSetKind::kStep, Check(MathModeNamed(math))))));
    }
    return Text(
        Check(arbor::GenerateGpuModule(sets, arbor::KernelSetKind::kStep))
            .text);
  });
  module.def("read_groups", [](const Path& path) {
    return Check(arbor::ReadGroupList(path));
  });
  module.def("write_groups", [](const NameLists& groups, const Path& path) {
    Check(arbor::WriteGroupList(GroupsOf(groups), path));
  });
  module.def("arbor_record",
             [](bool clear) { return Text(arbor::RecordAsText(clear)); });
  module.def("arbor_refusal", &arbor::RefusalOfRelease);
  module.def("count_cell_groups", &arbor::CountCellGroups);
}

}  // namespace mechfuse::python
