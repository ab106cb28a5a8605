#include "mechfuse/mechanisms/arbor/unit_graphs.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/abi_model.h"
#include "mechfuse/mechanisms/arbor/embedded_sources.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::arbor {
namespace {

void RemoveUnusedData(Graph& graph) {
  absl::flat_hash_set<DataId> used = LocalsIn(graph.body());
  for (const Access& access : CollectAccesses(graph, graph.body())) {
    used.insert(access.memlet.data);
  }
  for (const Storage storage :
       {Storage::kArgument, Storage::kTransient, Storage::kLocal}) {
    for (const DataId data : graph.DataIds(storage)) {
      if (!used.contains(data)) graph.RemoveData(data);
    }
  }
}

// Sizes are at most linear in the number of instances.
absl::StatusOr<Binding> InThreadMemory(const Graph& graph, DataId data,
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
  return Binding{source, 0, spans[0] - per_instance, per_instance};
}

// A density mechanism's weight is 1 but at the border of its region, so a call
// can take it as a scalar. Its last bits vary, which `strict` must respect.
void EvenOutWeights(AbiModel& abi) {
  for (auto& [data, binding] : abi.bindings) {
    if (binding.source != Source::kWeight) continue;
    binding.source = Source::kEvenWeight;
    abi.model.graph.data(data).shape.clear();
  }
  for (Block& block : abi.hooks) {
    Redirect(abi.model.graph, absl::MakeSpan(block),
             [&](const Memlet& memlet) -> std::optional<Memlet> {
               if (!abi.model.graph.data(memlet.data).shape.empty()) {
                 return std::nullopt;
               }
               return Memlet{memlet.data};
             });
  }
}

absl::StatusOr<KernelGraph> OptimizeHook(const AbiModel& abi, int hook,
                                         const PassSettings& settings) {
  Graph naive = abi.model.graph;
  naive.body() = abi.hooks[hook];
  RemoveUnusedData(naive);
  OptimizeOptions options;
  options.settings = settings;
  MF_ASSIGN_OR_RETURN(Optimized best, AutoOptimize(naive, options));
  KernelGraph kernel{std::move(best.graph)};
  kernel.is_dense = abi.is_dense;
  RemoveUnusedData(kernel.graph);
  const absl::flat_hash_set<DataId> written = WrittenData(kernel.graph.body());
  for (const DataId data : EmbeddedSlots(kernel.graph)) {
    const Data& declared = kernel.graph.data(data);
    bool is_transient = declared.storage == Storage::kTransient;
    if (!is_transient && abi.bindings.contains(data)) {
      kernel.bindings.push_back(abi.bindings.at(data));
      kernel.bindings.back().is_written = written.contains(data);
      continue;
    }
    for (const auto& [flag, diagnostic] : abi.model.failure_sites) {
      if (flag != declared.name) continue;
      is_transient = true;
      kernel.faults.push_back({static_cast<int>(kernel.bindings.size()),
                               diagnostic.location.line, ToString(diagnostic)});
    }
    MF_ASSIGN_OR_RETURN(
        kernel.bindings.emplace_back(),
        InThreadMemory(kernel.graph, data,
                       is_transient ? Source::kTransient : Source::kTable));
  }
  return kernel;
}

void WriteTables(const KernelGraph& kernel, InstructionSet set,
                 CodeWriter& out) {
  const std::vector<DataId> slots = EmbeddedSlots(kernel.graph);
  out.Open("constexpr host::Binding kBindings[] =");
  for (size_t k = 0; k < slots.size(); ++k) {
    const Binding& binding = kernel.bindings[k];
    out.Line("{host::Source(", static_cast<int>(binding.source), "), ",
             binding.member, ", ", binding.index, ", ", binding.per_instance,
             ", ", binding.is_written ? "true" : "false", "},  // ",
             kernel.graph.data(slots[k]).name);
  }
  out.Close(";");
  out.Open("constexpr host::Fault kFaults[] =");
  for (const FaultSite& fault : kernel.faults) {
    out.Line("{", fault.slot, ", ", fault.line, ", ", Quoted(fault.message),
             "},");
  }
  out.Line("{},");
  out.Close(";");
  out.Open("constexpr host::Kernel kKernel =");
  out.Line(
      "[](void* const* data, const i64* integers, const void*) { Run(data, "
      "integers); },");
  out.Line("nullptr, kBindings, ", slots.size(), ", kFaults, ",
           kernel.faults.size(), ", ", kernel.is_dense ? Lanes(set) : 0, ",");
  out.Close(";");
}

}  // namespace

absl::StatusOr<UnitGraphs> OptimizeUnit(absl::Span<const Mechanism> members,
                                        UnitKind kind,
                                        const PassSettings& settings) {
  const bool is_step = kind == UnitKind::kStep;
  const bool is_cpu_step = is_step && settings.target == Target::kCpu;
  MF_ASSIGN_OR_RETURN(AbiModel abi,
                      LowerForAbi(members, /*wants_dense=*/is_cpu_step));
  if (is_cpu_step && settings.math != MathMode::kStrict &&
      members[0].kind == MechanismKind::kDensity) {
    EvenOutWeights(abi);
  }
  UnitGraphs graphs;
  for (int hook = is_step ? kWriteIons : kInit;
       hook <= (is_step ? kStates : kWriteIons); ++hook) {
    if (abi.hooks[hook].empty()) continue;
    MF_ASSIGN_OR_RETURN(
        graphs[hook],
        OptimizeHook(
            abi, hook,
            is_step ? settings : PassSettings{.math = MathMode::kStrict}));
    if (graphs[hook]->bindings.empty()) graphs[hook].reset();
  }
  return graphs;
}

absl::StatusOr<std::string> SourceOfUnits(absl::Span<const UnitGraphs> units,
                                          InstructionSet set,
                                          absl::string_view stem,
                                          bool exports_them, int interleave) {
  // Without linkage, no function for one instruction set can replace another's.
  std::string text = absl::StrCat(
      HostText({"mechanisms/arbor/host/kernel.h"}),
      "namespace host = mechfuse::arbor;\n\nnamespace {\n", CpuPrelude(set));
  CodeWriter definitions;
  for (size_t k = 0; k < units.size(); ++k) {
    definitions.Open(R"(extern "C" [[gnu::visibility(")",
                     exports_them ? "default" : "hidden",
                     R"x(")]] const host::Unit )x", stem, k, " = {");
    for (int hook = 0; hook < kHooks; ++hook) {
      if (!units[k][hook]) {
        definitions.Line("{},");
        continue;
      }
      const std::string scope = absl::StrCat(kHookNames[hook], "_", k);
      MF_ASSIGN_OR_RETURN(const std::string code,
                          GenerateEmbeddedCpu(units[k][hook]->graph, set,
                                              {.interleave = interleave,
                                               .runs_seldom = hook == kInit}));
      CodeWriter tables;
      WriteTables(*units[k][hook], set, tables);
      absl::StrAppend(&text, "\nnamespace ", scope, " {\n", code, "\n",
                      tables.text(), "}  // namespace ", scope, "\n");
      definitions.Line(scope, "::kKernel,");
    }
    definitions.Close("};");
  }
  return absl::StrCat(text, "\n}  // namespace\n\n", definitions.text());
}

}  // namespace mechfuse::arbor
