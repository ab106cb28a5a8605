#include "mechfuse/mechanisms/arbor/build_gpu.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/mechanisms/arbor/gpu_source.h"
#include "mechfuse/mechanisms/fusion/collect.h"
#include "mechfuse/mechanisms/fusion/embedded_sources.h"
#include "mechfuse/runtime/cuda/nvrtc.h"

namespace mechfuse::arbor {
namespace {

struct PlannedSet {
  std::vector<int> group;
  KernelSetKind kind;
};

// Positions among the planned kernel sets.
using PlannedModule = std::vector<size_t>;

// Each kernel set has a module of its own, where it takes only the registers
// that it needs. The last module has all that can share a launch.
std::vector<PlannedModule> PlanModules(
    const Contents& contents, const std::vector<PlannedSet>& kernel_sets) {
  std::vector<PlannedModule> modules;
  PlannedModule sharing;
  for (size_t k = 0; k < kernel_sets.size(); ++k) {
    modules.push_back({k});
    const Description& first = contents.descriptions[kernel_sets[k].group[0]];
    if (kernel_sets[k].kind == KernelSetKind::kStep &&
        SharesLaunches(first.kind, first)) {
      sharing.push_back(k);
    }
  }
  if (sharing.size() > 1) modules.push_back(sharing);
  return modules;
}

void WriteKernelSet(const GpuKernelSet& kernel_set,
                    const std::vector<int>& group, CodeWriter& out) {
  out.Open("{{types + ", absl::StrJoin(group, ", types + "), "}, {");
  for (const GpuKernel& kernel : kernel_set.kernels) {
    std::string ports;
    for (const Port& port : kernel.ports) {
      absl::StrAppend(&ports, fusion::InitializerOf(port), ", ");
    }
    out.Line("{{", ports, "}, ", int{kernel.can_fail}, ", ",
             int{kernel.has_table_sets}, ", ", int{kernel.takes_whole_cvs},
             ", ", int{kernel.is_light}, "},");
  }
  out.Close("}},");
}

}  // namespace

absl::StatusOr<std::string> GpuLibrarySource(
    const Contents& contents, const std::vector<std::vector<int>>& steps,
    const CatalogueOptions& options) {
  const std::vector<std::string>& architectures = options.cuda_architectures;
  std::vector<cuda::Image> images;
  for (const std::string& name : architectures) {
    const std::optional<cuda::Image> image = cuda::ImageNamed(name);
    if (!image) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", name,
          "' is not a CUDA architecture such as sm_80 or compute_90"));
    }
    images.push_back(*image);
  }
  std::vector<PlannedSet> kernel_sets;
  for (int k = 0; k < std::ssize(contents.mechanisms); ++k) {
    kernel_sets.push_back({{k}, KernelSetKind::kSetUp});
  }
  for (const auto& group : steps) {
    kernel_sets.push_back({group, KernelSetKind::kStep});
  }
  MF_ASSIGN_OR_RETURN(
      const auto graphs,
      fusion::Collect<GpuKernelGraphs>(kernel_sets.size(), [&](size_t k) {
        return OptimizeForGpu(contents.MembersOf(kernel_sets[k].group),
                              kernel_sets[k].kind, options.math,
                              options.schedule, options.disable);
      }));

  const std::vector<PlannedModule> modules = PlanModules(contents, kernel_sets);
  std::vector<GpuSource> sources;
  for (const PlannedModule& module : modules) {
    std::vector<const GpuKernelGraphs*> parts;
    for (const size_t k : module) parts.push_back(&graphs[k]);
    MF_ASSIGN_OR_RETURN(sources.emplace_back(),
                        GenerateGpuModule(parts, kernel_sets[module[0]].kind,
                                          options.schedule));
  }
  MF_ASSIGN_OR_RETURN(
      const auto compiled,
      fusion::Collect<std::string>(
          modules.size() * images.size(), [&](size_t k) {
            const size_t image = k % images.size();
            return (images[image].is_ptx ? CompileToPtx : CompileToCubin)(
                sources[k / images.size()].text, architectures[image],
                options.nvrtc_folders);
          }));

  CodeWriter out;
  out.Line("namespace host = mechfuse::fusion;");
  out.Open("namespace mechfuse::arbor");
  for (size_t k = 0; k < compiled.size(); ++k) {
    out.Line("alignas(64) static const char kImage", k,
             "[] = ", fusion::Quoted(compiled[k]), ";");
  }
  out.Open("GpuLibrary* MakeGpuLibrary(const Type* types)");
  out.Line("auto* library = new BuiltGpuLibrary;");
  for (size_t m = 0; m < modules.size(); ++m) {
    const GpuModule& module = sources[m].module;
    const bool is_step =
        kernel_sets[modules[m][0]].kind == KernelSetKind::kStep;
    out.Open("library->", is_step ? "steps" : "set_ups", ".push_back({");
    for (size_t k = 0; k < module.kernel_sets.size(); ++k) {
      WriteKernelSet(module.kernel_sets[k], kernel_sets[modules[m][k]].group,
                     out);
    }
    out.Line("}, {");
    for (const std::string& fault : module.faults) {
      out.Line(fusion::Quoted(fault), ",");
    }
    out.Line("}, {");
    for (size_t k = 0; k < images.size(); ++k) {
      const size_t at = m * images.size() + k;
      out.Line("{", images[k].architecture, ", ", int{images[k].is_ptx},
               ", {kImage", at, ", ", compiled[at].size(), "}},");
    }
    out.Line("}, {", module.tuning.block_size_x, ", ",
             module.tuning.tiling_factor, ", ", int{module.tuning.may_shrink},
             "}, {", absl::StrJoin(module.near_words, ", "));
    out.Close("});");
  }
  out.Line("return library;");
  out.Close();
  out.Close();
  return out.text();
}

}  // namespace mechfuse::arbor
