#include "mechfuse/mechanisms/lowering/ions.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::lowering {
namespace {

using nmodl::IonQuantity;

struct IonDefaults {
  double inside = 1;
  double outside = 1;
  double reversal = 0;
  std::optional<double> valence;
};

// The two simulators agree on these.
IonDefaults DefaultsOf(const std::string& ion) {
  if (ion == "na") return {10, 140, 50, 1};
  if (ion == "k") return {54.4, 2.5, -77, 1};
  if (ion == "ca") return {5e-5, 2, 12.5 * std::log(2 / 5e-5), 2};
  return {};
}

bool IsArborDensity(const Mechanism& mechanism) {
  return mechanism.semantics == Semantics::kArbor &&
         mechanism.kind == MechanismKind::kDensity;
}

// Arbor's writers add to a base, whereas NEURON's overwrite; and Arbor refuses
// two density writers in one place.
absl::Status CheckWriters(const std::string& concentration,
                          absl::Span<const Mechanism* const> writers) {
  for (size_t i = 0; i < writers.size(); ++i) {
    for (const Mechanism* other : writers.subspan(i + 1)) {
      if (writers[i]->semantics != other->semantics ||
          (IsArborDensity(*writers[i]) && IsArborDensity(*other))) {
        return absl::InvalidArgumentError(absl::StrCat(
            "'", concentration, "' is written by both '", writers[i]->name,
            "' (", writers[i]->file, ") and '", other->name, "' (", other->file,
            "), which Arbor's semantics do not allow in one compartment"));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

Term ThermalVoltage(Term celsius) {
  return 1000 * kGasConstant * (celsius + 273.15) / kFaraday;
}

Term Nernst(Term celsius, Term valence, Term inside, Term outside) {
  const Term nernst =
      ThermalVoltage(celsius) / valence * Call(Op::kLog, outside / inside);
  return Select(AtMost(inside, 0), inside.Like(1e6),
                Select(AtMost(outside, 0), inside.Like(-1e6), nernst));
}

std::string IonName(const Mechanism& mechanism, const std::string& in_file) {
  const std::vector<nmodl::IonUse>& uses =
      mechanism.module->program.interface.ions;
  for (size_t i = 0; i < uses.size(); ++i) {
    if (uses[i].ion.text == in_file) return mechanism.ions[i].name;
  }
  return in_file;
}

bool IsConcentration(IonQuantity quantity) {
  return quantity == IonQuantity::kInside || quantity == IonQuantity::kOutside;
}

absl::StatusOr<Ions> Ions::Declare(Compartment& compartment,
                                   absl::Span<const Mechanism> mechanisms,
                                   bool with_conductances,
                                   const IonStyles& styles) {
  Ions ions(compartment);
  for (const Mechanism& mechanism : mechanisms) {
    MF_RETURN_IF_ERROR(ions.Survey(mechanism));
  }
  for (auto& [name, ion] : ions.ions_) {
    const auto reversal = ion.quantities.find(IonQuantity::kReversal);
    if (const auto stated = styles.find(name); stated != styles.end()) {
      ion.style = stated->second;
    } else {
      const bool follows_nernst =
          ion.used_by_neuron && ion.concentration_used &&
          reversal != ion.quantities.end() && reversal->second.writers.empty();
      ion.style = {ion.concentration_written, follows_nernst,
                   follows_nernst && ion.concentration_written};
    }
    if (reversal == ion.quantities.end()) {
      ion.style.initializes_reversal = ion.style.advances_reversal = false;
    }
    MF_RETURN_IF_ERROR(ions.AddArrays(name, ion, with_conductances));
  }
  return ions;
}

Ions Ions::DeclareForeign(Compartment& compartment,
                          absl::Span<const Mechanism> mechanisms,
                          bool with_conductances) {
  Ions ions(compartment);
  Graph& graph = compartment.graph();
  for (const Mechanism& mechanism : mechanisms) {
    for (const nmodl::Variable& variable : mechanism.module->variables) {
      if (!variable.ion) continue;
      Ion& ion = ions.ions_[IonName(mechanism, variable.ion->ion)];
      if (variable.ion->quantity == IonQuantity::kValence) {
        if (ion.valence) continue;
        ion.valence = Term(graph.exprs(),
                           graph.Load(compartment.AddScalar(variable.name)));
      } else if (auto& array = ion.quantities[variable.ion->quantity].array;
                 !array) {
        array = compartment.AddArray(variable.name);
        if (with_conductances &&
            variable.ion->quantity == IonQuantity::kCurrent) {
          ion.conductance =
              compartment.AddArray(absl::StrCat("d", variable.name, "_dv"));
        }
      }
    }
  }
  return ions;
}

absl::Status Ions::Survey(const Mechanism& mechanism) {
  for (const IonInfo& use : mechanism.ions) {
    Ion& ion = ions_[use.name];
    ion.used_by_neuron |= mechanism.semantics == Semantics::kNeuron;
    if (!ion.stated_valence) ion.stated_valence = DefaultsOf(use.name).valence;
    if (!ion.stated_valence) ion.stated_valence = use.valence;
    if (use.valence && use.valence != ion.stated_valence) {
      return absl::InvalidArgumentError(absl::StrCat(
          mechanism.file, " gives the ion '", use.name, "' the valence ",
          *use.valence, ", but it already has ", *ion.stated_valence));
    }
  }
  for (const nmodl::Variable& variable : mechanism.module->variables) {
    if (!variable.ion) continue;
    Ion& ion = ions_[IonName(mechanism, variable.ion->ion)];
    Quantity& quantity = ion.quantities[variable.ion->quantity];
    if (variable.ion->written) quantity.writers.push_back(&mechanism);
    if (IsConcentration(variable.ion->quantity)) {
      ion.concentration_used = true;
      ion.concentration_written |= variable.ion->written;
    }
  }
  return absl::OkStatus();
}

absl::Status Ions::AddArrays(const std::string& name, Ion& ion,
                             bool with_conductance) {
  const IonDefaults defaults = DefaultsOf(name);
  const auto publish = [&](const std::string& array, double value,
                           absl::string_view unit) {
    Memlet memlet = compartment_->AddArray(array, value);
    compartment_->Publish(memlet, unit, array);
    return memlet;
  };
  const auto add_if_used = [&](IonQuantity kind, const std::string& array,
                               double value, absl::string_view unit) {
    if (!ion.quantities.contains(kind)) return false;
    ion.quantities[kind].array = publish(array, value, unit);
    return true;
  };

  if (add_if_used(IonQuantity::kCurrent, "i" + name, 0, "mA/cm2") &&
      with_conductance) {
    ion.conductance = publish(absl::StrCat("di", name, "_dv"), 0, "S/cm2");
  }
  if (add_if_used(IonQuantity::kReversal, "e" + name, defaults.reversal,
                  "mV")) {
    compartment_->model().variables.back().is_reversal = true;
  }
  for (const bool inside : {true, false}) {
    const std::string array = name + (inside ? "i" : "o");
    const double value = inside ? defaults.inside : defaults.outside;
    Quantity& side =
        ion.quantities[inside ? IonQuantity::kInside : IonQuantity::kOutside];
    MF_RETURN_IF_ERROR(CheckWriters(array, side.writers));
    side.array = publish(array, value, "mM");
    if (ion.style.resets_concentrations) {
      side.initial = publish(array + "0", value, "mM");
    }
    if (ion.concentration_written) {
      compartment_->model().columns.push_back(array);
    }
  }
  if (add_if_used(IonQuantity::kDiffusive, name + "d", defaults.inside, "mM")) {
    Quantity& diffusive = ion.quantities[IonQuantity::kDiffusive];
    diffusive.initial = ion.quantities[IonQuantity::kInside].array;
    compartment_->model().columns.push_back(
        compartment_->NameOf(*diffusive.array));
  }

  Graph& graph = compartment_->graph();
  if (ion.stated_valence) {
    ion.valence = Term(graph.exprs(), graph.exprs().Real(*ion.stated_valence));
  } else if (ion.style.initializes_reversal || ion.style.advances_reversal ||
             ion.quantities.contains(IonQuantity::kValence)) {
    const Memlet valence = compartment_->AddScalar(
        name + "_valence", std::numeric_limits<double>::quiet_NaN());
    compartment_->Publish(valence, "", name + "_valence").missing =
        "no mechanism states this ion's VALENCE";
    ion.valence = Term(graph.exprs(), graph.Load(valence));
  }
  return absl::OkStatus();
}

Memlet Ions::Array(const Mechanism& mechanism,
                   const nmodl::IonRole& role) const {
  const Ion& ion = ions_.at(IonName(mechanism, role.ion));
  return *ion.quantities.at(role.quantity).array;
}

std::optional<Memlet> Ions::Conductance(const Mechanism& mechanism,
                                        const std::string& ion) const {
  const auto found = ions_.find(IonName(mechanism, ion));
  return found == ions_.end() ? std::nullopt : found->second.conductance;
}

Term Ions::Valence(const Mechanism& mechanism, const std::string& ion) const {
  return *ions_.at(IonName(mechanism, ion)).valence;
}

void Ions::ResetConcentrations(MapBuilder& builder) const {
  for (const auto& [name, ion] : ions_) {
    for (const auto& [kind, quantity] : ion.quantities) {
      if (quantity.initial) {
        builder.Set(*quantity.array, builder.Load(*quantity.initial));
      }
    }
  }
}

void Ions::ClearForArborWriters(MapBuilder& builder) const {
  for (const auto& [name, ion] : ions_) {
    for (const auto& [kind, quantity] : ion.quantities) {
      if (!IsConcentration(kind) || quantity.writers.empty() ||
          quantity.writers.front()->semantics != Semantics::kArbor) {
        continue;
      }
      Term base = builder.Load(*quantity.initial);
      for (const Mechanism* writer : quantity.writers) {
        if (IsArborDensity(*writer)) base = builder.Real(0);
      }
      builder.Set(*quantity.array, base);
    }
  }
}

void Ions::ClearCurrents(MapBuilder& builder) const {
  for (const auto& [name, ion] : ions_) {
    const auto current = ion.quantities.find(IonQuantity::kCurrent);
    if (current == ion.quantities.end()) continue;
    builder.Set(*current->second.array, builder.Real(0));
    if (ion.conductance) builder.Set(*ion.conductance, builder.Real(0));
  }
}

void Ions::InitializeReversals(MapBuilder& builder) const {
  for (const auto& [name, ion] : ions_) {
    if (ion.style.initializes_reversal) ApplyNernst(builder, ion);
  }
}

void Ions::AdvanceReversals(MapBuilder& builder) const {
  for (const auto& [name, ion] : ions_) {
    if (ion.style.advances_reversal) ApplyNernst(builder, ion);
  }
}

void Ions::UpdateReversal(MapBuilder& builder, const Mechanism& mechanism,
                          const std::string& ion) const {
  const Ion& written = ions_.at(IonName(mechanism, ion));
  if (written.style.initializes_reversal) ApplyNernst(builder, written);
}

void Ions::ApplyNernst(MapBuilder& builder, const Ion& ion) const {
  const auto array = [&](IonQuantity kind) {
    return *ion.quantities.at(kind).array;
  };
  Term reversal = Nernst(compartment_->LoadShared("celsius"), *ion.valence,
                         builder.Load(array(IonQuantity::kInside)),
                         builder.Load(array(IonQuantity::kOutside)));
  if (ion.stated_valence.value_or(0) == 0) {
    reversal = Select(Equal(*ion.valence, 0), builder.Real(0), reversal);
  }
  builder.Set(array(IonQuantity::kReversal), reversal);
}

}  // namespace mechfuse::lowering
