// One region of a branched cell: the nodes that have the same density
// mechanisms and ion styles. A region is lowered as single compartments are,
// over its sites. Its arrays and maps then gain the ranges over the cells:
//
//   map site { m[site] = f(v[site]) }
//     =>  map tile, site, lane { m[tile, site, lane] = f(v[tile, first + site,
//     lane]) }
//
// A point process instead runs in a loop over its instances, as in NEURON.
#ifndef MECHFUSE_MECHANISMS_LOWERING_REGION_H_
#define MECHFUSE_MECHANISMS_LOWERING_REGION_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/lowering/assembly.h"
#include "mechfuse/mechanisms/lowering/phases.h"
#include "mechfuse/mechanisms/lowering/tree_solver.h"

namespace mechfuse::lowering {

struct Region {
  int64_t nodes = 0;
  std::vector<Mechanism> mechanisms;  // In the order in which they run.
  std::map<std::string, int64_t> point_instances;  // By mechanism.
  IonStyles ion_styles;
};

// The argument with the site, within the region, of each instance of a point
// process. Events reach it by the name that PortOf gives.
std::string SitesOf(int region, const std::string& point_process);
std::string PortOf(int region, const std::string& point_process);

class RegionLowering {
 public:
  // The region must outlive this.
  RegionLowering(Model& model, const Region& region, int number,
                 const LowerOptions& options);

  absl::Status Start();
  Compartment& compartment() { return driver_.compartment(); }
  Term sites() { return {graph_.exprs(), compartment().cells().end}; }

  // Each of the region's phases, over its sites alone.
  struct Code {
    Pieces fills, refresh, values, initial_currents, currents, states, events;
  };
  absl::StatusOr<Code> Lower(Term phase, Term midpoint);

  // Where the region lies in the cell, and whose clock it follows.
  struct Home {
    const Instruments& instruments;
    CellRanges cells;
    const TreeSolver& solver;
    Term first_node;
    Compartment& clock;
  };
  // Gives the region's arrays their rows, and then Spread its code.
  void Widen(const Home& home);
  Block Spread(const Pieces& pieces) const;
  // Removes what stood in for the clock's and the solver's containers.
  void RemoveStandIns();

  // Checks the flags of the region's mechanisms, at the start of a step.
  Pieces CheckFlags(const Instruments& instruments, Term t);

  // The containers that this region has declared.
  const std::vector<DataId>& data() const { return data_; }
  // Those that must keep their values between calls, whatever their flow shows.
  const DataSet& lasting() const { return lasting_; }

 private:
  struct Points {
    ExprId count;
    DataId sites;
  };

  Piece SetUpRows();
  void NoteSharing(const Code& code);
  void NoteNewData();
  Memlet Placed(const Memlet& memlet, const Points* points) const;

  Model& model_;
  Graph& graph_;
  const Region& region_;
  const int number_;
  size_t next_data_;
  const size_t first_variable_;
  Driver driver_;
  std::vector<DataId> data_;
  DataSet lasting_;
  Memlet diagonal_, residual_;
  std::map<std::string, Points> points_;
  std::optional<Home> home_;
  std::map<DataId, DataId> stand_ins_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_REGION_H_
