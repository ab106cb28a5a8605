// Bind (arguments.h), for call after call. If only the addresses and the
// contents differ from the last call's, only those are checked.
#ifndef MECHFUSE_GRAPH_BINDER_H_
#define MECHFUSE_GRAPH_BINDER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "mechfuse/graph/arguments.h"

namespace mechfuse {

// The graph must outlive it. It is defined in arguments.cc.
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

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_BINDER_H_
