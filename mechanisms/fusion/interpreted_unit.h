// A unit whose kernels the interpreter runs, for when none can be compiled.
#ifndef MECHFUSE_MECHANISMS_FUSION_INTERPRETED_UNIT_H_
#define MECHFUSE_MECHANISMS_FUSION_INTERPRETED_UNIT_H_

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/fusion/unit_graphs.h"

namespace mechfuse::fusion {

class InterpretedUnit {
 public:
  explicit InterpretedUnit(UnitGraphs graphs);
  InterpretedUnit(const InterpretedUnit&) = delete;
  InterpretedUnit& operator=(const InterpretedUnit&) = delete;

  const Unit& unit() const { return unit_; }

 private:
  UnitGraphs graphs_;
  std::array<std::vector<Fault>, kHooks> faults_;
  std::deque<std::string> messages_;
  Unit unit_{};
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_INTERPRETED_UNIT_H_
