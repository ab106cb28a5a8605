#include "mechfuse/mechanisms/merge/declarations.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace mechfuse::merge {
namespace {

using lowering::Instance;
using nmodl::Section;
using nmodl::Variable;
using nmodl::VariableKind;
using nmodl::Visibility;

bool IsIonVariable(const Variable& variable) {
  return variable.ion && variable.ion->quantity != nmodl::IonQuantity::kValence;
}

std::string KindOf(const Declaration& declaration) {
  if (declaration.section == Section::kState) return "state";
  return absl::StrCat(
      declaration.visibility == Visibility::kGlobal ? "GLOBAL" : "RANGE",
      declaration.section == Section::kParameter ? " parameter" : " variable");
}

class Declarer {
 public:
  Declarer(const Instance& member, const std::set<DataId>& in_memory,
           Draft& draft)
      : member_(member),
        graph_(member.compartment().graph()),
        in_memory_(in_memory),
        draft_(draft) {}

  std::vector<Memlet> Run() && {
    for (const Variable& variable : member_.module().variables) {
      const lowering::Slot* slot = member_.Find(variable.name);
      if (slot == nullptr || slot->elements.empty() ||
          variable.kind == VariableKind::kBuiltin) {
        continue;
      }
      for (const Memlet& element : slot->elements) Place(variable, element);
      if (draft_.for_arbor() && variable.ion &&
          variable.kind == VariableKind::kState && variable.ion->written) {
        DeclareConcentration(variable);
      } else if (std::any_of(slot->elements.begin(), slot->elements.end(),
                             [&](const Memlet& x) { return IsKept(x); })) {
        Declare(variable, slot->elements);
      } else if (!variable.ion && member_.IsWritten(variable) &&
                 IsListed(variable)) {
        draft_.renamings.push_back(
            {OldName(variable), "-", "intermediate, not kept"});
      }
    }
    return std::move(zeroed_);
  }

 private:
  bool IsKept(const Memlet& element) const {
    return graph_.data(element.data).storage == Storage::kArgument;
  }

  // Whether the simulator shows the member's variable to its users.
  bool IsListed(const Variable& variable) const {
    return variable.visibility != Visibility::kUnlisted ||
           (draft_.for_arbor() && variable.kind == VariableKind::kAssigned &&
            variable.current == nmodl::CurrentRole::kNone);
  }

  void Place(const Variable& variable, const Memlet& element) {
    Storage& storage = graph_.data(element.data).storage;
    const bool is_current =
        variable.current != nmodl::CurrentRole::kNone ||
        (variable.ion && variable.ion->written &&
         variable.ion->quantity == nmodl::IonQuantity::kCurrent);
    // Each entry point loads it from the ion, or clears it, before it is used.
    const bool is_copy =
        member_.is_arbor() ? is_current || variable.kind == VariableKind::kIon
                           : variable.ion && variable.ion->read && !is_current;
    if (in_memory_.contains(element.data) ||
        (variable.current != nmodl::CurrentRole::kNone && !is_copy)) {
      storage = Storage::kArgument;
    } else if (is_copy &&
               (variable.kind != VariableKind::kState || !member_.is_arbor())) {
      storage = Storage::kTransient;
    }
  }

  std::string OldName(const Variable& variable) const {
    const std::string& owner = member_.mechanism().name;
    return draft_.for_arbor() ? absl::StrCat(owner, ".", variable.name)
                              : absl::StrCat(variable.name, "_", owner);
  }

  void Add(const Variable& variable, const Declaration& declaration) {
    draft_.declarations.push_back(declaration);
    if (declaration.section != Section::kState &&
        declaration.visibility == Visibility::kUnlisted) {
      return;
    }
    const std::string& merged = draft_.options.name;
    draft_.renamings.push_back(
        {OldName(variable),
         draft_.for_arbor() ? absl::StrCat(merged, ".", declaration.name)
                            : absl::StrCat(declaration.name, "_", merged),
         KindOf(declaration)});
  }

  // Arbor publishes the STATE that has the concentration's name.
  void DeclareConcentration(const Variable& state) {
    const std::string& name = member_.compartment().NameOf(
        member_.ions().Array(member_.mechanism(), *state.ion));
    draft_.spellings[member_.ElementOf(state).data] = name;
    Add(state, {.name = name,
                .section = Section::kState,
                .unit = state.unit,
                .location = state.location});
  }

  Section SectionOf(const Variable& variable) const {
    switch (variable.kind) {
      case VariableKind::kParameter:
        return Section::kParameter;
      case VariableKind::kState:
        // In NEURON such a concentration is but a copy of the ion's.
        return variable.ion && !member_.is_arbor() ? Section::kAssigned
                                                   : Section::kState;
      default:
        break;
    }
    if (draft_.for_arbor()) {
      return member_.IsWritten(variable) ? Section::kAssigned
                                         : Section::kParameter;
    }
    return variable.kind == VariableKind::kFileLocal && !member_.is_arbor()
               ? Section::kLocal
               : Section::kAssigned;
  }

  Visibility VisibilityOf(const Variable& variable, Section section,
                          DataId data) const {
    if (section == Section::kState || section == Section::kLocal) {
      return Visibility::kUnlisted;
    }
    if (graph_.data(data).shape.empty() ||
        (!draft_.for_arbor() && member_.shared_in_neuron().contains(data))) {
      return Visibility::kGlobal;
    }
    const bool is_shown = section == Section::kParameter ||
                          IsListed(variable) ||
                          variable.current != nmodl::CurrentRole::kNone;
    return is_shown ? Visibility::kRange : Visibility::kUnlisted;
  }

  void Declare(const Variable& variable, absl::Span<const Memlet> elements) {
    const Section section = SectionOf(variable);
    Declaration declaration{
        .section = section,
        .visibility = VisibilityOf(variable, section, elements.front().data),
        .value = graph_.data(elements.front().data).default_value.value_or(0),
        .unit = variable.unit,
        .location = variable.location};
    if (declaration.visibility == Visibility::kGlobal &&
        member_.IsWritten(variable)) {
      draft_.thread_safe &= member_.module().program.interface.thread_safe;
    }
    const auto name = [&](absl::string_view stem) {
      const std::string wanted =
          absl::StrCat(stem, "_", member_.mechanism().name);
      declaration.name = section == Section::kState
                             ? draft_.names.TakeForState(wanted)
                             : draft_.names.Take(wanted);
    };
    // modcc has no arrays, so there each element is a variable.
    const bool is_array = variable.length && !draft_.for_arbor();
    if (is_array) {
      declaration.length = variable.length;
      name(variable.name);
      Add(variable, declaration);
    }
    for (size_t k = 0; k < elements.size(); ++k) {
      if (!IsKept(elements[k])) continue;
      std::string& spelling = draft_.spellings[elements[k].data];
      if (is_array) {
        spelling = absl::StrCat(declaration.name, "[", k, "]");
        continue;
      }
      Variable element = variable;
      if (variable.length) absl::StrAppend(&element.name, "[", k, "]");
      name(variable.length ? absl::StrCat(variable.name, k) : variable.name);
      Add(element, declaration);
      spelling = declaration.name;
      if (draft_.for_arbor() && section != Section::kParameter &&
          !member_.follows_modcc()) {
        zeroed_.push_back(elements[k]);
      }
    }
  }

  const Instance& member_;
  Graph& graph_;
  const std::set<DataId>& in_memory_;
  Draft& draft_;
  std::vector<Memlet> zeroed_;
};

}  // namespace

void DeclareIons(const Instance& member, Draft& draft) {
  const auto add_array = [&](nmodl::IonRole role, nmodl::IonQuantity quantity) {
    role.quantity = quantity;
    const Memlet array = member.ions().Array(member.mechanism(), role);
    const std::string& name = member.compartment().NameOf(array);
    draft.ion_arrays[array.data] =
        lowering::IonName(member.mechanism(), role.ion);
    draft.spellings[array.data] = name;
    draft.names.Reserve(name);
    return name;
  };
  for (const IonInfo& ion : member.mechanism().ions) {
    if (ion.valence) draft.ions[ion.name].valence = ion.valence;
  }
  for (const Variable& variable : member.module().variables) {
    if (!IsIonVariable(variable)) continue;
    const nmodl::IonRole& role = *variable.ion;
    // Nernst's equation may need both.
    add_array(role, nmodl::IonQuantity::kInside);
    add_array(role, nmodl::IonQuantity::kOutside);
    const std::string name = add_array(role, role.quantity);
    IonUse& use = draft.ions[lowering::IonName(member.mechanism(), role.ion)];
    if (role.written) use.writes.insert(name);
    // NEURON stores a written potential after each block, set there or not.
    if (role.read || role.quantity == nmodl::IonQuantity::kReversal) {
      use.reads.insert(name);
    }
  }
}

std::vector<Memlet> DeclareVariables(const Instance& member,
                                     const std::set<DataId>& in_memory,
                                     Draft& draft) {
  return Declarer(member, in_memory, draft).Run();
}

}  // namespace mechfuse::merge
