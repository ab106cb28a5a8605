#include "mechfuse/mechanisms/neuron/placement.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace mechfuse::nrn {
namespace {

// Only point processes may share a node.
bool IsInOrder(absl::Span<const int> indices, bool may_repeat) {
  const auto is_wrong = [&](int a, int b) {
    return may_repeat ? a > b : a >= b;
  };
  return indices.front() >= 0 &&
         std::adjacent_find(indices.begin(), indices.end(), is_wrong) ==
             indices.end();
}

}  // namespace

absl::StatusOr<Placement> Placement::Of(Simulator& simulator, Member& member,
                                        const List& list) {
  Placement placement{&member, list};
  const TypeInfo& info = member.info();
  bool is_in_order =
      IsInOrder({list.nodes, static_cast<size_t>(list.count)}, info.is_point);
  for (int slot = 0; slot < info.slot_count && !info.is_ion; ++slot) {
    const int meaning = info.slot_meanings[slot];
    if (meaning < 0 || meaning != IonSlot(meaning / 2) ||
        member.FindSlot(meaning) != slot) {
      continue;
    }
    Ion ion{simulator.Type(meaning / 2), std::vector<int>(list.count)};
    simulator.FindRows(list, slot, ion.rows.data());
    is_in_order &= IsInOrder(ion.rows, info.is_point);
    std::string name = ion.info.name;
    name.resize(name.rfind("_ion"));
    placement.ions.emplace(std::move(name), std::move(ion));
  }
  if (is_in_order) return placement;
  return absl::FailedPreconditionError(
      "its instances are not in the order of their nodes");
}

}  // namespace mechfuse::nrn
