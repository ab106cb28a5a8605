// Matches a caller's arrays to a graph's arguments. The interpreter and the
// compiled programs share this, so that they accept the same calls.
#ifndef MECHFUSE_GRAPH_ARGUMENTS_H_
#define MECHFUSE_GRAPH_ARGUMENTS_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// A view of the caller's memory.
struct Buffer {
  void* data = nullptr;
  DataType type = DataType::kFloat64;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // In elements. Empty means dense, row-major.
  bool writable = true;
};

using SymbolValues = std::map<std::string, int64_t>;

struct Arguments {
  std::map<std::string, Buffer> buffers;
  SymbolValues symbols;  // Those that the buffers' shapes do not give.
};

// Extents, strides and argument symbols stay within this magnitude, which
// keeps index arithmetic from wrapping.
inline constexpr int64_t kMaxSymbolValue = int64_t{1} << 40;

struct Layout {
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // In elements; one per dimension.
  int64_t span = 1;  // The elements to allocate, if no stride is negative.
  int64_t least =
      0;  // From LayoutOf: where the elements' declared range begins.
};

// A call whose arguments have been checked. Index each table by Index(id).
struct Binding {
  std::vector<int64_t> symbols;  // Zero, except for argument symbols.
  std::vector<void*> data;       // Null, except for arguments.
  std::vector<Layout> layouts;   // Of arguments, transients and locals.
};

// Finds the symbols from shapes and strides, and refuses a call with a missing
// or unknown name, a wrong type or layout, a read-only output, an output that
// overlaps another argument, or an index array that is not `unique` or `sorted`
// as declared.
absl::StatusOr<Binding> Bind(const Graph& graph, const Arguments& arguments);

// The layout of `data` for the given symbols, for callers that allocate it.
absl::StatusOr<Layout> LayoutOf(const Graph& graph, DataId data,
                                const SymbolValues& symbols);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ARGUMENTS_H_
