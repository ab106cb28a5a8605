#include "mechfuse/mechanisms/arbor/host/staging.h"

#include <cstdint>
#include <limits>
#include <map>
#include <utility>

namespace mechfuse::arbor {
namespace {

static_assert(kMaxBatch <= std::numeric_limits<uint16_t>::max());

struct alignas(64) CacheLine {
  static constexpr size_t kValues = 8;
  double values[kValues];
};

using fusion::Indexing;

// Not the random numbers: they move, so each call of theirs takes a single run.
bool IsStaged(Source source) {
  const auto [indexing, moves] = TraitsOf(source);
  return !moves && indexing != Indexing::kIsIndex &&
         indexing != Indexing::kNone;
}

// Null for a member's own array.
const int* IndicesOf(const Port& port, const abi::Pack& pack) {
  const Indexing indexing = TraitsOf(port.source).indexing;
  if (indexing == Indexing::kByIon) return pack.ion_states[port.index].index;
  return indexing == Indexing::kByNode ? pack.node_index : nullptr;
}

}  // namespace

Staging::Staging(const Kernel& kernel, const Packs& members, const Batch& batch,
                 void** data) {
  const int64_t count = CountOf(batch);
  stride_ = (count + fusion::Route::kSlack - 1) / CacheLine::kValues + 1;

  std::map<std::pair<int, const int*>, int> routes;
  for (int slot = 0; slot < kernel.port_count; ++slot) {
    const Port& port = kernel.ports[slot];
    if (!IsStaged(port.source)) continue;
    const int member = port.member;
    const int* indices = IndicesOf(port, *members[member]);
    const int64_t first = batch.front().firsts[member];
    const int64_t last = batch.back().firsts[member] + batch.back().count - 1;
    auto* home = static_cast<double*>(data[slot]);
    if (indices == nullptr) home -= first;
    const auto position = [&](int64_t k) {
      return indices == nullptr ? k : int64_t{indices[k]};
    };
    if (position(last) - position(first) == count - 1) {
      data[slot] = home + position(first);
      continue;
    }
    const auto [route, is_new] =
        routes.try_emplace({member, indices}, static_cast<int>(routes_.size()));
    if (is_new) {
      routes_.emplace_back(PositionsOf(batch, member, indices),
                           kernel.dense_lanes);
    }
    copies_.push_back({slot, route->second, home, port.is_written});
  }
}

void Staging::CopyIn(void** data) const {
  thread_local std::vector<CacheLine> memory;
  if (memory.size() < stride_ * copies_.size()) {
    memory.resize(stride_ * copies_.size());
  }
  auto* next = reinterpret_cast<double*>(memory.data());
  for (const Copy& copy : copies_) {
    routes_[copy.route].Gather(copy.home, next);
    data[copy.slot] = next;
    next += stride_ * CacheLine::kValues;
  }
}

void Staging::CopyOut(void* const* data) const {
  for (const Copy& copy : copies_) {
    if (!copy.is_written) continue;
    routes_[copy.route].Scatter(static_cast<const double*>(data[copy.slot]),
                                copy.home);
  }
}

}  // namespace mechfuse::arbor
