// Matches a caller's arrays to a graph's arguments. The interpreter and the
// compiled programs share this, so that they accept the same calls.
#ifndef MECHFUSE_GRAPH_ARGUMENTS_H_
#define MECHFUSE_GRAPH_ARGUMENTS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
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

// Bind, for call after call. If only the addresses and the contents differ from
// the last call's, only those are checked. The graph must outlive the binder.
class Binder {
 public:
  explicit Binder(const Graph& graph);

  absl::Status Bind(const Arguments& arguments);
  // Valid after a call of Bind has succeeded, until the next.
  const Binding& binding() const { return binding_; }

 private:
  absl::Status CheckNamesAndTypes(const Arguments& arguments) const;
  absl::Status FindLayouts(const Arguments& arguments);
  bool InferSymbols(const Arguments& arguments, ExprList Data::* field,
                    std::vector<std::optional<int64_t>>& symbols) const;
  absl::Status CheckLayout(DataId id, const Arguments& arguments) const;
  absl::Status BindMemory(const Arguments& arguments);
  absl::Status CheckOverlaps() const;

  const Graph& graph_;
  const std::vector<DataId> ids_;
  const absl::flat_hash_set<DataId> written_;
  std::optional<Arguments> laid_out_for_;
  Binding binding_;
};

// The layout of `data` for the given symbols, for callers that allocate it.
absl::StatusOr<Layout> LayoutOf(const Graph& graph, DataId data,
                                const SymbolValues& symbols);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ARGUMENTS_H_
