// Lowers a population of branched cells of one shape (adr/0014). The phases are
// those of a population of single compartments.
//
// Nodes are numbered region by region. Each array has the shape [tiles, rows,
// width], with a row for each site of its region or each instance of its point
// process. A parameter's stride from tile to tile is a symbol, which is 0 while
// all cells share its values.
#ifndef MECHFUSE_MECHANISMS_LOWERING_BRANCHED_CELL_H_
#define MECHFUSE_MECHANISMS_LOWERING_BRANCHED_CELL_H_

#include <set>
#include <string>

#include "mechfuse/mechanisms/lowering/region.h"

namespace mechfuse::lowering {

struct BranchedOptions {
  LowerOptions lowering;
  int64_t tile_width = 8;
  // The variables that can be read although each step computes them anew.
  std::set<std::string> kept;
};

inline std::string TileStrideOf(const std::string& data) {
  return data + ".stride";
}

absl::StatusOr<Model> LowerBranchedCell(absl::Span<const Region> regions,
                                        const BranchedOptions& options);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_BRANCHED_CELL_H_
