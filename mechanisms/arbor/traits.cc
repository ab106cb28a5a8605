#include "mechfuse/mechanisms/arbor/traits.h"

#include <filesystem>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/arbor/abi_coupling.h"

namespace mechfuse::arbor {
namespace {

std::vector<IonTraits> TraitsOfIons(const Mechanism& mechanism) {
  using nmodl::IonQuantity;
  const nmodl::Module& module = *mechanism.module;
  const nmodl::Block* initial = module.FindBlock(nmodl::BlockKind::kInitial);
  std::vector<const nmodl::Block*> at_start;
  if (initial != nullptr &&
      absl::c_any_of(module.variables, [&](const nmodl::Variable& variable) {
        return KeepsConcentration(mechanism, variable);
      })) {
    at_start = nmodl::BlocksReachedFrom(module, {initial});
  }
  std::vector<IonTraits> ions(mechanism.ions.size());
  for (const nmodl::Variable& variable : module.variables) {
    if (!variable.ion) continue;
    IonTraits& ion = ions[IonNumber(module, variable)];
    const IonQuantity quantity = variable.ion->quantity;
    ion.uses_concentration |= lowering::IsConcentration(quantity);
    const SourceLocation read = nmodl::FirstMention(at_start, variable.name);
    if (!read.known()) continue;
    const auto note = [&](IonQuantity side, const char* suffix,
                          std::string& place) {
      const nmodl::Variable* own =
          module.FindVariable(variable.ion->ion + suffix);
      if ((quantity == side || quantity == IonQuantity::kReversal) &&
          (own == nullptr || !KeepsConcentration(mechanism, *own))) {
        place = ToString(read);
      }
    };
    note(IonQuantity::kInside, "i", ion.reads_inside_at);
    note(IonQuantity::kOutside, "o", ion.reads_outside_at);
  }
  return ions;
}

int ChecksOf(const lowering::Sharing& sharing) {
  return (sharing.equal_at_start ? SharedValue::kEqualAtStart : 0) |
         (sharing.equal_for_currents ? SharedValue::kEqualForCurrents : 0) |
         (sharing.equal_for_states ? SharedValue::kEqualForStates : 0) |
         (sharing.kept_by_initial ? SharedValue::kKeptByInitial : 0) |
         (sharing.kept_by_steps ? SharedValue::kKeptBySteps : 0);
}

}  // namespace

std::vector<lowering::Sharing> SharingOf(const lowering::Instance& instance,
                                         const HookBlocks& hooks) {
  if (instance.is_arbor()) return {};
  // An event need not come, so the currents may read what it would overwrite.
  Block currents = hooks[kCurrents];
  lowering::Extend(currents, hooks[kEvent]);
  return lowering::FindSharing(instance, hooks[kInit], currents,
                               hooks[kStates]);
}

NeuronTraits TraitsOf(const lowering::Instance& instance,
                      absl::Span<const lowering::Sharing> shared,
                      const fusion::Ports& ports) {
  const Mechanism& mechanism = instance.mechanism();
  NeuronTraits traits{std::filesystem::path(mechanism.file).filename(),
                      TraitsOfIons(mechanism)};
  for (const lowering::Sharing& sharing : shared) {
    const Port& port = ports.by_data().at(sharing.data);
    traits.shared.push_back(
        {port.source == Source::kParameter, static_cast<int>(port.index),
         ChecksOf(sharing),
         ToString(instance.module().Diagnose(
             Severity::kError, sharing.location,
             absl::StrCat("in '", mechanism.name, "', ", sharing.problem),
             sharing.hint))});
  }
  return traits;
}

}  // namespace mechfuse::arbor
