// Declares the data that the mechanisms of a compartment share, such as `v` and
// the sum of currents. The graph has `n` compartments, and `cell` is the
// iterator over them.
#ifndef MECHFUSE_MECHANISMS_LOWERING_COMPARTMENT_H_
#define MECHFUSE_MECHANISMS_LOWERING_COMPARTMENT_H_

#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/mechanisms/lowering/model.h"

namespace mechfuse::lowering {

class Compartment {
 public:
  // `count` and `iterator` name the range over the compartments.
  explicit Compartment(Model& model, bool has_celsius_per_cell = false,
                       absl::string_view count = "n",
                       absl::string_view iterator = "cell");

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

  // An array whose elements differ only from cell to cell, and not between the
  // compartments of one (LowerOptions::per_cell).
  void NotePerCell(DataId data) { per_cell_.insert(data); }
  bool IsPerCell(DataId data) const { return per_cell_.contains(data); }

  // A state with a map over all compartments, for the simulator's own work.
  Block MapOverCells(absl::string_view name,
                     absl::FunctionRef<void(MapBuilder&)> emit);

 private:
  Model& model_;
  Range cells_;
  std::map<std::string, Memlet> shared_;
  std::set<DataId> per_cell_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_COMPARTMENT_H_
