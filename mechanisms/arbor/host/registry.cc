#include "mechfuse/mechanisms/arbor/host/registry.h"

#include <cstdint>
#include <iterator>
#include <list>
#include <map>
#include <mutex>
#include <vector>

namespace mechfuse::arbor {
namespace {

struct Extent {
  uintptr_t begin;
  uintptr_t end;
};

template <typename T>
Extent ExtentOf(const T* first, size_t count) {
  const auto begin = reinterpret_cast<uintptr_t>(first);
  return {begin, begin + count * sizeof(T)};
}

// The memory that is the pack's alone.
std::vector<Extent> ExtentsOf(const Member& member, const abi::Pack* original) {
  const auto& [type, pack] = member;
  std::vector<Extent> extents = {ExtentOf(original, 1)};
  if (pack->width == 0) return extents;
  for (uint32_t k = 0; k < type->abi.n_state_vars; ++k) {
    extents.push_back(ExtentOf(pack->state_vars[k], pack->width));
  }
  return extents;
}

class Registry {
 public:
  Link& Add(const Member& member, const abi::Pack* original) {
    const std::vector<Extent> extents = ExtentsOf(member, original);
    const std::lock_guard lock(mutex_);
    for (const Extent& extent : extents) FreeOwnersOf(extent);
    const Owner owner = OpenCellGroup(member.pack->vec_v);
    for (const Extent& extent : extents) {
      claims_[extent.begin] = {extent.end, owner};
      owner->claims.push_back(extent.begin);
    }
    return owner->cell_group.Add(member);
  }

  void Close(const double* voltages) {
    const std::lock_guard lock(mutex_);
    const auto found = latest_.find(voltages);
    if (found != latest_.end()) found->second->cell_group.Close();
  }

  size_t size() {
    const std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  struct Entry {
    CellGroup cell_group;
    const double* voltages = nullptr;
    std::vector<uintptr_t> claims;
  };
  using Owner = std::list<Entry>::iterator;
  struct Claim {
    uintptr_t end;
    Owner owner;
  };

  Owner OpenCellGroup(const double* voltages) {
    const auto found = latest_.find(voltages);
    if (found != latest_.end() && found->second->cell_group.is_open()) {
      return found->second;
    }
    const Owner owner = entries_.emplace(entries_.end());
    owner->voltages = voltages;
    return latest_[voltages] = owner;
  }

  void FreeOwnersOf(const Extent& extent) {
    while (true) {
      const auto after = claims_.lower_bound(extent.end);
      if (after == claims_.begin()) return;
      const Claim last = std::prev(after)->second;
      if (last.end <= extent.begin) return;
      for (const uintptr_t begin : last.owner->claims) claims_.erase(begin);
      const auto latest = latest_.find(last.owner->voltages);
      if (latest != latest_.end() && latest->second == last.owner) {
        latest_.erase(latest);
      }
      entries_.erase(last.owner);
    }
  }

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::map<uintptr_t, Claim> claims_;  // Disjoint, by their beginning.
  std::map<const double*, Owner> latest_;
};

Registry& TheRegistry() {
  static auto* const registry = new Registry;
  return *registry;
}

}  // namespace

Link& Register(const Member& member, const abi::Pack* original) {
  return TheRegistry().Add(member, original);
}

void CloseCellGroupOf(const double* voltages) { TheRegistry().Close(voltages); }

size_t CountCellGroups() { return TheRegistry().size(); }

}  // namespace mechfuse::arbor
