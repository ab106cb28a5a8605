// Works out what each of a module's variables is, from its declaration and from
// all that the NEURON block says of it.
#ifndef MECHFUSE_MECHANISMS_NMODL_VARIABLES_H_
#define MECHFUSE_MECHANISMS_NMODL_VARIABLES_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/mechanisms/nmodl/module.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {

class VariableTable {
 public:
  // Fills `module.variables` from `module.program`.
  VariableTable(Module& module, Reporter& reporter);

  // These return null if there is none. Adding a variable ends the life of
  // every pointer.
  Variable* Find(absl::string_view name);
  const Variable* Find(absl::string_view name) const;
  // Also adds a name that needs no declaration in such a block: `flag`,
  // `f_flux`, `b_flux`, or `m0` for a STATE `m`.
  Variable* FindOrImply(const Identifier& name, BlockKind block);

  const std::vector<Variable>& all() const { return variables_; }

 private:
  Variable& FindOrAdd(const Identifier& name, VariableKind kind);
  void Declare(const Declaration& declaration);
  void AddSimulatorVariable(const std::string& name);
  void AddIon(const IonUse& use);
  IonRole* AddIonVariable(const Identifier& name, const std::string& ion,
                          IonQuantity quantity);
  void AddCurrent(const Identifier& name, CurrentRole role);
  void AddPointer(const Identifier& name);
  void SetVisibility(const Identifier& name, Visibility visibility);
  void Conflict(const Identifier& name, absl::string_view role);

  std::vector<Variable>& variables_;
  Reporter& reporter_;
  absl::flat_hash_map<std::string, size_t> positions_;
};

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_VARIABLES_H_
