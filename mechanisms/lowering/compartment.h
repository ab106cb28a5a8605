// Declares the data that the mechanisms of a compartment share, such as `v` and
// the sum of currents. The graph has `n` compartments, and `cell` is the
// iterator over them.
#ifndef MECHFUSE_MECHANISMS_LOWERING_COMPARTMENT_H_
#define MECHFUSE_MECHANISMS_LOWERING_COMPARTMENT_H_

#include <map>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/mechanisms/lowering/model.h"

namespace mechfuse::lowering {

class Compartment {
 public:
  explicit Compartment(Model& model);

  Model& model() const { return model_; }
  Graph& graph() const { return model_.graph; }
  const Range& cells() const { return cells_; }
  Term cell() const;
  const std::string& NameOf(const Memlet& memlet) const {
    return graph().data(memlet.data).name;
  }

  // Each declares an argument that no mechanism owns. AddArray returns the
  // element of the current cell.
  Memlet AddArray(absl::string_view name, double default_value = 0);
  Memlet AddScalar(absl::string_view name, double default_value = 0);
  // Lists an argument among the model's variables, which users can read and
  // set. By default it keeps its own name.
  ModelVariable& Publish(const Memlet& memlet, absl::string_view unit,
                         absl::string_view name = "");
  std::optional<Memlet> FindPublished(absl::string_view name) const;

  // One of the simulator's own variables, such as "v" or "celsius". It is
  // declared when first asked for.
  Memlet Shared(absl::string_view name);
  Term LoadShared(absl::string_view name);
  bool HasShared(absl::string_view name) const {
    return shared_.contains(std::string(name));
  }

  // A state with a map over all compartments, for the simulator's own work.
  Block MapOverCells(absl::string_view name,
                     absl::FunctionRef<void(MapBuilder&)> emit);

 private:
  Model& model_;
  Range cells_;
  std::map<std::string, Memlet> shared_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_COMPARTMENT_H_
