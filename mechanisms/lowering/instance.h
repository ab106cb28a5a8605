// One mechanism while it is being lowered: the containers of its variables, and
// all else that its code has declared so far. An Instance stands for all of the
// mechanism's sites; each iteration of its maps works on one of them.
#ifndef MECHFUSE_MECHANISMS_LOWERING_INSTANCE_H_
#define MECHFUSE_MECHANISMS_LOWERING_INSTANCE_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "mechfuse/mechanisms/lowering/compartment.h"
#include "mechfuse/mechanisms/lowering/diagnostics.h"
#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/mechanisms/lowering/ions.h"
#include "mechfuse/mechanisms/lowering/sites.h"
#include "mechfuse/mechanisms/nmodl/effects.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::lowering {

class Coupling;
class Translator;

// What a name stands for: a read-only value, or one container per element.
struct Slot {
  std::vector<Memlet> elements;
  std::optional<Term> value;
  const nmodl::Variable* variable = nullptr;  // If the module declares it.
};

// What lowering has made of one TABLE.
struct LoweredTable {
  // One element of a variable, and the array that remembers its value.
  struct Remembered {
    const nmodl::Variable* variable;
    size_t index;
    Memlet value;
  };

  DataId nodes;
  std::vector<DataId> columns;  // None if each instance has values of its own.
  // Variables that change, as they were when the table was filled: those that
  // the block reads, and those under DEPEND.
  std::vector<Remembered> inputs;
  std::vector<Remembered> depends;
  // Whether filling the table leaves values in variables that are read later,
  // and whether those depend on more than the table's last node.
  bool has_leftovers = false;
  bool leftovers_need_all_nodes = false;
  // Whether initialisation is sure to have called the block, and so filled the
  // table.
  bool is_surely_filled = false;
};

// Whether NEURON keeps one value for all instances: a GLOBAL or a file's LOCAL.
bool HasOneValue(const nmodl::Variable& variable);

// A PARAMETER's default or a STATE's START, as the simulator takes it.
double DefaultValue(const nmodl::Variable& variable, Semantics semantics);
// The same, but NaN for a PARAMETER that is used and has no default, if the
// mechanism follows modcc.
double DefaultValue(const nmodl::Variable& variable,
                    const Mechanism& mechanism);

// Whether the mechanism has Arbor's semantics and is a file that Arbor's own
// compiler takes, so that modcc's code defines its numbers.
inline bool FollowsModcc(const Mechanism& mechanism) {
  return mechanism.semantics == Semantics::kArbor &&
         !mechanism.module->evidence.arbor_refusal;
}

class Instance {
 public:
  // Declares every variable as an argument. Which of them can be transient is
  // known only when all maps exist (Driver::Settle).
  Instance(const Mechanism& mechanism, const Sites& sites,
           Compartment& compartment, const Ions& ions,
           const LowerOptions& options);

  const Sites& sites() const { return sites_; }
  const Mechanism& mechanism() const { return mechanism_; }
  const nmodl::Module& module() const { return *mechanism_.module; }
  bool is_arbor() const { return mechanism_.semantics == Semantics::kArbor; }
  bool follows_modcc() const { return FollowsModcc(mechanism_); }
  nmodl::Effects& effects() { return effects_; }
  Compartment& compartment() const { return compartment_; }
  const Ions& ions() const { return ions_; }
  const LowerOptions& options() const { return options_; }
  bool uses_tables() const {
    return options_.use_tables &&
           !options_.without_tables.contains(mechanism_.name);
  }
  Diagnostics& diagnostics() { return diagnostics_; }
  // OwnCoupling(), until the host sets another.
  Coupling& coupling() const { return *coupling_; }
  void set_coupling(Coupling& coupling) { coupling_ = &coupling; }

  // The storage of a variable. Null for v, t, dt and white noise, which each
  // map defines for itself.
  const Slot* Find(const std::string& name) const;
  // The container of one of the module's scalar variables.
  const Memlet& ElementOf(const nmodl::Variable& variable) const {
    return Find(variable.name)->elements.front();
  }
  // The ion's own array, of which `variable` is a copy.
  Memlet IonArray(const nmodl::Variable& variable) const {
    return ions_.Array(mechanism_, *variable.ion);
  }
  // Whether the variable is an ion's current that is read in Arbor's stored
  // unit, A/m2, as Arbor's point mechanisms read it.
  bool SeesRawCurrent(const nmodl::Variable& variable) const;
  // Null if the module has none.
  const nmodl::Block* FindBlock(const std::string& name) const {
    return effects_.Callee(name);
  }

  void BindPointer(const std::string& name, const Memlet& target);
  bool IsWritten(const nmodl::Variable& variable) const;

  // `<mechanism>.<name>`.
  std::string Qualify(absl::string_view name) const;
  // Declares a container that this mechanism owns; `data` has its whole name.
  DataId AddData(Data data);
  // Whether the container has one element for each instance.
  bool IsPerInstance(DataId data) const {
    return sites_.IsPerInstance(compartment_.graph(), data);
  }
  // A state with a map over the instances, whose body `emit` emits.
  Block MapOverSites(absl::string_view name,
                     absl::FunctionRef<void(MapBuilder&)> emit);
  // An array that lowering itself needs; the same one for the same name.
  Memlet Auxiliary(const std::string& name, double default_value = 0);
  // The container that holds the time derivative of `state`.
  Memlet RateOf(const Memlet& state);
  std::optional<Memlet> FindRateOf(const Memlet& state) const;
  bool IsRate(DataId data) const;

  // Emits code that marks the running instance as failed. The host reports that
  // with `message`.
  void Fail(MapBuilder& builder, absl::string_view message);
  Term HasFailed(const MapBuilder& builder);
  // The element that Fail sets, if any code can fail.
  std::optional<Memlet> failure_flag() const;

  // Notes a call of printf, whose `values` are those of its further arguments.
  void Print(MapBuilder& builder, const nmodl::Expression& call,
             absl::Span<const std::optional<Term>> values);

  // Declared on first use.
  EventPort& event_port();

  // The arrays that need not be shown to users, such as that of an ASSIGNED
  // variable which is not RANGE. They may become transients.
  const std::vector<DataId>& private_arrays() const { return private_arrays_; }
  // Written GLOBALs and file LOCALs: NEURON has one value for all instances.
  const std::map<DataId, const nmodl::Variable*>& shared_in_neuron() const {
    return shared_in_neuron_;
  }

  std::map<std::string, LoweredTable> tables;  // By the name of their block.
  Block table_states;                          // These fill them.
  // If set, it emits each look-up, for a host that has tables of its own.
  std::function<Term(Translator&, const nmodl::Block& callee, Term x)>
      look_up_table;
  // Likewise for a FUNCTION_TABLE.
  std::function<Term(Translator&, const nmodl::Block& table,
                     absl::Span<const Term> point)>
      look_up_function_table;
  // Whether printf fails, for a host that then lets the simulator run the code.
  bool fails_at_printf = false;
  // If set, each entry point leaves its private `v` here, as NEURON's do.
  std::optional<Memlet> last_voltage;
  // If set, state_discontinuity acts only where this element is not 0. It is
  // for a host that runs the same code for the currents of initialisation and
  // for those of a step.
  std::optional<Memlet> has_started;

 private:
  void Declare(const nmodl::Variable& variable);
  void DeclareBuiltin(const nmodl::Variable& variable);
  void DeclareElements(const nmodl::Variable& variable);
  Memlet AddArray(Data data);

  const Mechanism& mechanism_;
  const Sites& sites_;
  Compartment& compartment_;
  const Ions& ions_;
  const LowerOptions& options_;
  Diagnostics diagnostics_;
  nmodl::Effects effects_;
  Coupling* coupling_;
  absl::flat_hash_set<std::string> written_indirectly_;
  std::map<std::string, Slot> slots_;
  std::map<std::string, Memlet> auxiliaries_;
  std::map<DataId, Memlet> rates_;
  std::vector<DataId> private_arrays_;
  std::map<DataId, const nmodl::Variable*> shared_in_neuron_;
  std::map<const nmodl::Expression*, size_t> print_sites_;
  std::optional<size_t> event_port_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_INSTANCE_H_
