// A Unit with all that it points to: either kernels that were loaded from the
// cache, or graphs that the interpreter runs because none could be compiled.
#ifndef MECHFUSE_MECHANISMS_FUSION_OWNED_UNIT_H_
#define MECHFUSE_MECHANISMS_FUSION_OWNED_UNIT_H_

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/fusion/unit_graphs.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse::fusion {

class OwnedUnit {
 public:
  // `library` has a Unit named `symbol`. Its messages get this run's `files`,
  // in place of the numbers that SourceOptions::files gave them.
  OwnedUnit(SharedLibrary library, const std::string& symbol,
            const std::vector<std::string>& files);
  explicit OwnedUnit(UnitGraphs graphs);
  OwnedUnit(const OwnedUnit&) = delete;
  OwnedUnit& operator=(const OwnedUnit&) = delete;

  const Unit& get() const { return unit_; }

 private:
  void AddFault(int hook, int slot, int line, std::string message);

  std::optional<SharedLibrary> library_;
  UnitGraphs graphs_;
  Unit unit_{};
  std::array<std::vector<Fault>, kHooks> faults_;
  std::deque<std::string> messages_;
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_OWNED_UNIT_H_
