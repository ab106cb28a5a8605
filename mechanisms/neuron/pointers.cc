#include "mechfuse/mechanisms/neuron/pointers.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_map.h"

namespace mechfuse::nrn {

using fusion::Source;

double* Pointers::Add(const fusion::Port& port, const List& list, int slot) {
  pointers_.push_back({port.source, port.is_written, list, slot,
                       std::vector<double*>(list.count),
                       std::vector<double>(list.count)});
  Forget();
  return pointers_.back().values.data();
}

void Pointers::Forget() {
  static double no_target;
  for (Pointer& pointer : pointers_) {
    std::fill(pointer.targets.begin(), pointer.targets.end(), &no_target);
  }
}

bool Pointers::Follow(int first, int count) {
  bool has_changed = false;
  for (Pointer& pointer : pointers_) {
    has_changed |= simulator_->Resolve(pointer.list, pointer.slot, first, count,
                                       pointer.targets.data() + first);
  }
  return has_changed;
}

// Several instances may read one target, add to it, or store to it through the
// same POINTER. In any other meeting, the order of the instances would matter.
const char* Pointers::Objection(int first, int count,
                                absl::Span<const Extent> extents) const {
  const std::less<> before;
  absl::flat_hash_map<const double*, const Pointer*> users;
  const auto agree = [](const Pointer& a, const Pointer& b) {
    return (!a.is_written && !b.is_written) ||
           (a.source == Source::kPointerSum && b.source == a.source) ||
           (a.source == Source::kPointerStore && &a == &b);
  };
  for (const Pointer& pointer : pointers_) {
    for (const double* target :
         absl::MakeSpan(pointer.targets).subspan(first, count)) {
      if (target == nullptr) return "a POINTER of it is not set";
      const auto [user, is_new] = users.emplace(target, &pointer);
      const auto meets = [&](const Extent& extent) {
        return (extent.is_written || pointer.is_written) &&
               !before(target, extent.begin) && before(target, extent.end);
      };
      if ((!is_new && !agree(*user->second, pointer)) ||
          std::any_of(extents.begin(), extents.end(), meets)) {
        return "through a POINTER, an instance sees what another has written "
               "in the same pass";
      }
    }
  }
  return nullptr;
}

void Pointers::Load(int first, int count) {
  for (Pointer& pointer : pointers_) {
    double* const* targets = pointer.targets.data() + first;
    if (pointer.source == Source::kPointerSum) {
      std::fill_n(pointer.values.begin(), count, -0.0);
    } else if (pointer.source != Source::kPointerStore) {
      for (int k = 0; k < count; ++k) pointer.values[k] = *targets[k];
    }
  }
}

void Pointers::Store(int first, int count) const {
  for (const Pointer& pointer : pointers_) {
    double* const* targets = pointer.targets.data() + first;
    const double* values = pointer.values.data();
    if (pointer.source == Source::kPointerSum) {
      for (int k = 0; k < count; ++k) *targets[k] += values[k];
    } else if (pointer.is_written) {
      for (int k = 0; k < count; ++k) *targets[k] = values[k];
    }
  }
}

}  // namespace mechfuse::nrn
