// Carries values between a kernel and the targets of POINTERs, or of `diam`.
//
// A script may point a POINTER elsewhere at any time, and NEURON announces
// nothing. So each call follows all of them again.
#ifndef MECHFUSE_MECHANISMS_NEURON_POINTERS_H_
#define MECHFUSE_MECHANISMS_NEURON_POINTERS_H_

#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "mechfuse/mechanisms/neuron/inside/simulator.h"

namespace mechfuse::nrn {

// Memory that a kernel uses directly.
struct Extent {
  const double* begin;
  const double* end;
  bool is_written;
};

class Pointers {
 public:
  explicit Pointers(Simulator& simulator) : simulator_(&simulator) {}

  // Returns the kernel's array for `port`, which is the slot's in `list`.
  double* Add(const fusion::Port& port, const List& list, int slot);
  bool empty() const { return pointers_.empty(); }

  // Follows those of these instances. Returns whether any target is new.
  bool Follow(int first, int count);
  // Makes the next call of Follow find all targets new.
  void Forget();
  // Why the instances cannot run side by side, or null if they can.
  const char* Objection(int first, int count,
                        absl::Span<const Extent> extents) const;
  void Load(int first, int count);
  void Store(int first, int count) const;

 private:
  struct Pointer {
    fusion::Source source;
    bool is_written;
    List list;
    int slot;
    std::vector<double*> targets;  // For all of the list's instances.
    std::vector<double> values;    // For those of one call.
  };

  Simulator* simulator_;
  std::vector<Pointer> pointers_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_POINTERS_H_
