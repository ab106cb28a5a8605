// Ends a run, with std::runtime_error, where a file's numbers in NEURON would
// depend on an order that Arbor does not have (adr/0008).
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_CHECKS_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_CHECKS_H_

#include <cstddef>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/back_end.h"

namespace mechfuse::arbor {

// That all instances hold the same value of a written GLOBAL, or the like.
class SharingCheck {
 public:
  void Clear() { watches_.clear(); }
  // Before the member's first initialisation.
  void Add(const Member& member, const BackEnd& back_end);
  // `checks` are SharedValue::Check.
  void Require(int checks, const BackEnd& back_end);

 private:
  struct Watch {
    const SharedValue* value;
    const double* array;
    size_t count;
    double last;
  };

  std::vector<Watch> watches_;
};

// NEURON initialises the writers of concentrations one after the other, the
// last loaded first. In Arbor they all see the model's initial concentrations.
class WriterOrderCheck {
 public:
  void Clear() { reads_.clear(); }
  // Before the member's first initialisation.
  void Add(const Member& member, const BackEnd& back_end);
  // Once all have written their concentrations.
  void Require(const std::vector<Member>& members,
               const BackEnd& back_end) const;

 private:
  struct Read {
    const Type* reader;
    const std::string* location;
    std::string name;
    const double* array;
    std::vector<int> indices;
    std::vector<double> seen;  // The array up to the last of them.
  };

  static void RequireUnchanged(const Read& read, const Member& writer,
                               const abi::IonState& ion,
                               const BackEnd& back_end);

  std::vector<Read> reads_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_NEURON_CHECKS_H_
