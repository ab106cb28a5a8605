// Redirects the calls that NEURON's library makes to its own functions.
//
// An ELF library calls its exported functions through a table of addresses,
// the relocation slots. Writing another address there replaces the function
// for the library's own callers, and changes no code.
#ifndef MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_RELOCATION_SLOTS_H_
#define MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_RELOCATION_SLOTS_H_

#include <string>
#include <vector>

namespace mechfuse::nrn {

// A symbol that the layer needs from NEURON.
struct Binding {
  const char* symbol;  // As the linker spells it.
  void* address;       // The pointer that receives the symbol's own address.
  void* stand_in;      // What NEURON is to call instead, or null.
};

template <typename T>
Binding Import(const char* symbol, T*& address) {
  return {symbol, static_cast<void*>(&address), nullptr};
}

template <typename Function>
Binding Replace(const char* symbol, Function*& original, Function* stand_in) {
  return {symbol, static_cast<void*>(&original),
          reinterpret_cast<void*>(stand_in)};
}

// These two return "", or a sentence that says why they cannot succeed.
std::string LookUp(const std::vector<Binding>& bindings);
// Redirects every binding that has a stand-in, or none. No other thread may be
// running NEURON.
std::string RedirectSlots(const std::vector<Binding>& bindings);

// Undoes RedirectSlots. Returns false if the system refuses the writes.
bool RestoreSlots();

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_INSIDE_SOLVER_RELOCATION_SLOTS_H_
