// A unit whose kernels the interpreter runs, for when none can be compiled.
#ifndef MECHFUSE_MECHANISMS_ARBOR_INTERPRETED_UNIT_H_
#define MECHFUSE_MECHANISMS_ARBOR_INTERPRETED_UNIT_H_

#include <array>
#include <vector>

#include "mechfuse/mechanisms/arbor/unit_graphs.h"

namespace mechfuse::arbor {

class InterpretedUnit {
 public:
  explicit InterpretedUnit(UnitGraphs graphs);
  InterpretedUnit(const InterpretedUnit&) = delete;
  InterpretedUnit& operator=(const InterpretedUnit&) = delete;

  const Unit& unit() const { return unit_; }

 private:
  UnitGraphs graphs_;
  std::array<std::vector<Fault>, kHooks> faults_;
  Unit unit_{};
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_INTERPRETED_UNIT_H_
