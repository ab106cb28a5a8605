// A unit from the cache. Its code holds no path, so that an entry serves a file
// wherever that lies: the messages of its faults give files by number.
#ifndef MECHFUSE_MECHANISMS_ARBOR_LOADED_UNIT_H_
#define MECHFUSE_MECHANISMS_ARBOR_LOADED_UNIT_H_

#include <array>
#include <deque>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/unit_graphs.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse::arbor {

// "mod/na.mod:12: ..." becomes "#0:12: ...", if that is the first of `files`.
void NumberFilesInFaults(const std::vector<std::string>& files,
                         UnitGraphs& graphs);

class LoadedUnit {
 public:
  // `library` has a Unit named `symbol`. Its messages get the names in `files`.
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

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_LOADED_UNIT_H_
