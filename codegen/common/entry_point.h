// The contract between generated code and whatever runs it.
#ifndef MECHFUSE_CODEGEN_COMMON_ENTRY_POINT_H_
#define MECHFUSE_CODEGEN_COMMON_ENTRY_POINT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "mechfuse/graph/graph.h"
#include "mechfuse/graph/trace/guard_counts.h"

namespace mechfuse {

// Generated code returns a status: one of these, or k > 0 for the failure of
// the bounds check that GeneratedSource::faults[k - 1] describes.
inline constexpr int kFinished = 0;
inline constexpr int kStopped = -1;
inline constexpr int kNoWorkspace = -2;  // For a local of symbolic size.

// Calls `body` on disjoint parts of [begin, end), each starting a multiple of
// `granule` from `begin`, and returns a status other than kFinished if one
// does. An iteration takes about `work` instructions.
using RangeBody = int(void* closure, int64_t begin, int64_t end);
using ParallelFor = int(int threads, int64_t begin, int64_t end,
                        int64_t granule, double work, RangeBody* body,
                        void* closure);

// For traces: called with a kernel's position in GeneratedSource::kernel_names
// as it starts, and with -1 as it ends.
using Watch = void(void* watcher, int kernel);

// What a CPU program exports. `watch` may be null. `data` and `symbols` are in
// the order of DataSlots and of Graph::SymbolIds(SymbolKind::kArgument).
using EntryPoint = int(void* const* data, const int64_t* symbols,
                       const volatile bool* stop, ParallelFor* parallel_for,
                       int threads, Watch* watch, void* watcher,
                       const trace::GuardListener* listener);
inline constexpr char kEntryPointName[] = "mechfuse_run";

// The arguments, then the transients.
inline std::vector<DataId> DataSlots(const Graph& graph) {
  std::vector<DataId> slots = graph.DataIds(Storage::kArgument);
  for (const DataId id : graph.DataIds(Storage::kTransient)) {
    slots.push_back(id);
  }
  return slots;
}

// The same without the scalar transients, which embedded code keeps itself.
inline std::vector<DataId> EmbeddedSlots(const Graph& graph) {
  std::vector<DataId> slots = DataSlots(graph);
  std::erase_if(slots, [&](DataId id) {
    const Data& data = graph.data(id);
    return data.storage == Storage::kTransient && data.shape.empty();
  });
  return slots;
}

struct GeneratedSource {
  std::string text;
  std::vector<std::string> kernel_names;
  std::vector<std::vector<std::string>> kernel_labels;  // Those of its map.
  std::vector<std::string> faults;  // Messages, with their source locations.
  std::vector<std::string> guard_lines;  // See trace::GuardListener.
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_COMMON_ENTRY_POINT_H_
