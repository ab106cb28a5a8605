#include "mechfuse/mechanisms/arbor/kernel_graphs.h"

#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/abi_model.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::arbor {
namespace {

// A density mechanism's weight is 1 but at the border of its region, so a call
// can take it as a scalar. Its last bits vary, which `strict` must respect.
void EvenOutWeights(AbiModel& abi) {
  for (auto& [data, port] : abi.ports) {
    if (port.source != Source::kWeight) continue;
    port.source = Source::kEvenWeight;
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

}  // namespace

absl::StatusOr<fusion::KernelGraphs> OptimizeKernels(
    absl::Span<const Mechanism> members, KernelSetKind kind,
    const PassSettings& settings, const std::vector<std::string>& disable) {
  const bool is_step = kind == KernelSetKind::kStep;
  const bool is_cpu_step = is_step && settings.target == Target::kCpu;
  MF_ASSIGN_OR_RETURN(AbiModel abi,
                      LowerForAbi(members, /*wants_dense=*/is_cpu_step));
  if (is_cpu_step && settings.math != MathMode::kStrict &&
      members[0].kind == MechanismKind::kDensity) {
    EvenOutWeights(abi);
  }
  fusion::KernelGraphs graphs;
  for (const Hook hook :
       is_step ? std::vector{kWriteIons, kCurrents, kStates}
               : std::vector{kInit, kEvent, kPostEvent, kWriteIons}) {
    if (abi.hooks[hook].empty()) continue;
    MF_ASSIGN_OR_RETURN(
        graphs[hook],
        fusion::OptimizeHook(
            abi.model, abi.hooks[hook], abi.ports,
            is_step ? settings : PassSettings{.math = MathMode::kStrict},
            is_step ? disable : std::vector<std::string>()));
    graphs[hook]->is_dense = abi.is_dense;
    if (graphs[hook]->ports.empty()) graphs[hook].reset();
  }
  return graphs;
}

}  // namespace mechfuse::arbor
