// A unit that was loaded from the cache, with the paths of this run in its
// messages.
#ifndef MECHFUSE_MECHANISMS_FUSION_LOADED_UNIT_H_
#define MECHFUSE_MECHANISMS_FUSION_LOADED_UNIT_H_

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/fusion/unit_graphs.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse::fusion {

class LoadedUnit {
 public:
  // `library` has a Unit named `symbol`. `files` stand in for those of the SourceOptions with which it was made.
  LoadedUnit(SharedLibrary library, const std::string& symbol,
             const std::vector<std::string>& files);
  LoadedUnit(const LoadedUnit&) = delete;
  LoadedUnit& operator=(const LoadedUnit&) = delete;

  const Unit& unit() const { return unit_; }

 private:
  SharedLibrary library_;
  Unit unit_;
  std::array<std::vector<Fault>, kHooks> faults_;
  std::deque<std::string> messages_;
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_LOADED_UNIT_H_
