#include "mechfuse/mechanisms/fusion/kernel_graphs.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/fusion/embedded_sources.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::fusion {
namespace {

// Sizes are at most linear in the number of instances.
absl::StatusOr<Port> InThreadMemory(const Graph& graph, DataId data,
                                    Source source) {
  std::array<int64_t, 2> spans{};
  for (const int n : {1, 2}) {
    MF_ASSIGN_OR_RETURN(
        const Layout layout,
        LayoutOf(
            graph, data,
            {{"n", n}, {"is_first_init", 0}, {"detectors", 0}, {"extent", 0}}));
    spans[n - 1] = layout.span;
  }
  const int64_t per_instance = spans[1] - spans[0];
  return Port{source, 0, spans[0] - per_instance, per_instance};
}

std::string WithFileNumbered(absl::string_view message,
                             const std::vector<std::string>& files) {
  for (size_t k = 0; k < files.size(); ++k) {
    if (absl::ConsumePrefix(&message, files[k] + ":")) {
      return absl::StrCat("#", k, ":", message);
    }
  }
  return std::string(message);
}

void WriteTables(const KernelGraph& kernel,
                 const std::vector<std::string>& guard_lines,
                 const SourceOptions& options, CodeWriter& out) {
  const std::vector<DataId> slots = EmbeddedSlots(kernel.graph);
  out.Open("constexpr host::Port kPorts[] =");
  for (size_t k = 0; k < slots.size(); ++k) {
    out.Line(InitializerOf(kernel.ports[k]), ",  // ",
             kernel.graph.data(slots[k]).name);
  }
  out.Close(";");
  out.Open("constexpr host::Fault kFaults[] =");
  for (const lowering::FailureSite& site : kernel.failure_sites) {
    out.Line("{", kernel.SlotOf(site), ", ", site.diagnostic.location.line,
             ", ",
             Quoted(WithFileNumbered(ToString(site.diagnostic), options.files)),
             "},");
  }
  out.Line("{},");
  out.Close(";");
  out.Open("constexpr const char* kGuardLines[] =");
  for (const std::string& line : guard_lines) {
    out.Line(Quoted(WithFileNumbered(line, options.files)), ",");
  }
  out.Line("nullptr,");
  out.Close(";");
  out.Open("constexpr host::Kernel kKernel =");
  out.Open(
      "[](void* const* data, const i64* integers, const void*, const void* "
      "listener)");
  out.Line("Run(data, integers, static_cast<const mf::Listener*>(listener));");
  out.Close(",");
  out.Line("nullptr, kPorts, ", slots.size(), ", kFaults, ",
           kernel.failure_sites.size(), ", ",
           kernel.is_dense ? Lanes(options.set) : 0, ", ",
           kernel.may_flush ? "true" : "false", ", kGuardLines, ",
           guard_lines.size(), ",");
  out.Close(";");
}

}  // namespace

int KernelGraph::SlotOf(const lowering::FailureSite& site) const {
  const std::vector<DataId> slots = EmbeddedSlots(graph);
  return static_cast<int>(absl::c_find(slots, *graph.FindData(site.flag)) -
                          slots.begin());
}

absl::StatusOr<KernelGraph> OptimizeHook(
    const lowering::Model& model, const Block& body,
    const std::map<DataId, Port>& ports, const PassSettings& settings,
    const std::vector<std::string>& disable) {
  Graph naive = model.graph;
  naive.body() = body;
  RemoveUnusedData(naive, /*arguments_too=*/true);
  OptimizeOptions options;
  options.settings = settings;
  options.disable = disable;
  MF_ASSIGN_OR_RETURN(Optimized best, AutoOptimize(naive, options));
  KernelGraph kernel{std::move(best.graph)};
  RemoveUnusedData(kernel.graph, /*arguments_too=*/true);
  const absl::flat_hash_set<DataId> written = WrittenData(kernel.graph.body());
  for (const DataId data : EmbeddedSlots(kernel.graph)) {
    const Data& declared = kernel.graph.data(data);
    bool is_transient = declared.storage == Storage::kTransient;
    if (!is_transient && ports.contains(data)) {
      kernel.ports.push_back(ports.at(data));
      kernel.ports.back().is_written = written.contains(data);
      continue;
    }
    for (const lowering::FailureSite& site : model.failure_sites) {
      if (site.flag != declared.name) continue;
      is_transient = true;
      kernel.failure_sites.push_back(site);
    }
    MF_ASSIGN_OR_RETURN(
        kernel.ports.emplace_back(),
        InThreadMemory(kernel.graph, data,
                       is_transient ? Source::kTransient : Source::kTable));
  }
  return kernel;
}

std::string InitializerOf(const Port& port) {
  return absl::StrFormat("{host::Source(%d), %d, %d, %d, %s, %d}",
                         static_cast<int>(port.source), port.member, port.index,
                         port.per_instance, port.is_written ? "true" : "false",
                         port.element);
}

std::string WithFileNamed(absl::string_view message,
                          const std::vector<std::string>& files) {
  for (size_t k = 0; k < files.size(); ++k) {
    if (absl::ConsumePrefix(&message, absl::StrCat("#", k, ":"))) {
      return absl::StrCat(files[k], ":", message);
    }
  }
  return std::string(message);
}

absl::StatusOr<std::string> SourceOfKernels(
    absl::Span<const KernelGraphs> kernel_sets, const SourceOptions& options) {
  // Without linkage, no function for one instruction set can replace another's.
  std::string text =
      absl::StrCat(HostText({"mechanisms/fusion/host/kernel.h"}),
                   "namespace host = mechfuse::fusion;\n\nnamespace {\n",
                   CpuPrelude(options.set));
  CodeWriter definitions;
  for (size_t k = 0; k < kernel_sets.size(); ++k) {
    definitions.Open(R"(extern "C" [[gnu::visibility(")",
                     options.is_exported ? "default" : "hidden",
                     R"x(")]] const host::KernelSet )x", options.stem, k,
                     " = {");
    for (int hook = 0; hook < kHooks; ++hook) {
      if (!kernel_sets[k][hook]) {
        definitions.Line("{},");
        continue;
      }
      const std::string scope = absl::StrCat(kHookNames[hook], "_", k);
      MF_ASSIGN_OR_RETURN(
          const GeneratedSource code,
          GenerateEmbeddedCpu(kernel_sets[k][hook]->graph, options.set,
                              {.interleave = options.interleave,
                               .runs_seldom = hook == kInit}));
      CodeWriter tables;
      WriteTables(*kernel_sets[k][hook], code.guard_lines, options, tables);
      absl::StrAppend(&text, "\nnamespace ", scope, " {\n", code.text, "\n",
                      tables.text(), "}  // namespace ", scope, "\n");
      definitions.Line(scope, "::kKernel,");
    }
    definitions.Close("};");
  }
  return absl::StrCat(text, "\n}  // namespace\n\n", definitions.text());
}

}  // namespace mechfuse::fusion
