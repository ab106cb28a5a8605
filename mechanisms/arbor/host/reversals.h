// NEURON derives an ion's reversal potential from its concentrations wherever a
// mechanism uses these: at initialisation, and in each step if one writes them.
// Arbor does so only if the model names a method, so the host does it for
// NEURON's files where the model names none (adr/0008).
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_REVERSALS_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_REVERSALS_H_

#include <functional>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/back_end.h"

namespace mechfuse::arbor {

class Reversals {
 public:
  // Sets the potentials for initialisation. `members` may be the first few.
  void Start(const std::vector<Member>& members, const BackEnd& back_end);
  // Once Arbor has first run the model's own methods. Throws
  // std::runtime_error where two files want different potentials.
  void Settle(const BackEnd& back_end);
  void Advance() const {
    for (const auto& update : updates_) update();
  }

 private:
  // What the mechanisms on one CV do with an ion.
  struct Site {
    int cv = 0;
    bool has_method = false;
    bool has_fixed_method = false;  // Which reads no concentration.
    bool is_used = false;           // A concentration.
    bool is_written = false;
    bool is_written_by_neuron = false;
    // Of the potential, by their semantics.
    const Type* neuron_reader = nullptr;
    const Type* arbor_reader = nullptr;

    bool follows() const {
      return !has_fixed_method &&
             (is_written_by_neuron || (is_used && neuron_reader != nullptr));
    }
    bool is_disputed() const {
      return !is_written_by_neuron && arbor_reader != nullptr;
    }
    void Note(const Type& type, size_t ion);
  };

  struct Ion {
    Member user;
    abi::IonState state;
    const char* name;
    std::vector<Site> sites;  // By the index into its arrays.
    std::vector<double> at_start;
  };

  void Survey(const Member& member, const BackEnd& back_end);

  std::vector<Ion> ions_;
  std::vector<std::function<void()>> updates_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_REVERSALS_H_
