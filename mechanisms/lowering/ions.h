// The ions of a compartment: their arrays, and the rules by which the simulator
// itself resets concentrations and computes reversal potentials.
#ifndef MECHFUSE_MECHANISMS_LOWERING_IONS_H_
#define MECHFUSE_MECHANISMS_LOWERING_IONS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/lowering/compartment.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::lowering {

inline constexpr double kFaraday = 96485.33212331001;     // C/mol
inline constexpr double kGasConstant = 8.31446261815324;  // J/(mol K)

// RT/F in mV.
Term ThermalVoltage(Term celsius);

// The reversal potential by NEURON's rule, for a valence that is not 0.
Term Nernst(Term celsius, Term valence, Term inside, Term outside);

// The name under which `mechanism` sees the ion that its file calls `in_file`.
std::string IonName(const Mechanism& mechanism, const std::string& in_file);

bool IsConcentration(nmodl::IonQuantity quantity);

// NEURON's ion_style.
struct IonStyle {
  bool resets_concentrations = false;  // At initialisation.
  bool initializes_reversal = false;   // By Nernst's equation.
  bool advances_reversal = false;      // Likewise, in each step.
};
using IonStyles = std::map<std::string, IonStyle>;

class Ions {
 public:
  // Fails if the mechanisms contradict each other.
  static absl::StatusOr<Ions> Declare(Compartment& compartment,
                                      absl::Span<const Mechanism> mechanisms,
                                      bool with_conductances,
                                      const IonStyles& styles);

  // For a simulator that keeps the ions itself, and applies its own rules.
  static Ions DeclareForeign(Compartment& compartment,
                             absl::Span<const Mechanism> mechanisms,
                             bool with_conductances);

  // `role` is that of a variable of `mechanism`; not for a valence.
  Memlet Array(const Mechanism& mechanism, const nmodl::IonRole& role) const;
  // The sum of dI/dv, if it is kept.
  std::optional<Memlet> Conductance(const Mechanism& mechanism,
                                    const std::string& ion) const;
  Term Valence(const Mechanism& mechanism, const std::string& ion) const;

  // Gives written concentrations their initial values.
  void ResetConcentrations(MapBuilder& builder) const;
  // Arbor's mechanisms add their share to a concentration that they write. This
  // resets each such concentration to the base value to which they add.
  void ClearForArborWriters(MapBuilder& builder) const;
  void ClearCurrents(MapBuilder& builder) const;

  // In NEURON's default style, Nernst's equation applies at initialisation
  // wherever a concentration is used, and at each step wherever one is written.
  void InitializeReversals(MapBuilder& builder) const;
  void AdvanceReversals(MapBuilder& builder) const;
  void UpdateReversal(MapBuilder& builder, const Mechanism& mechanism,
                      const std::string& ion) const;

 private:
  struct Quantity {
    std::vector<const Mechanism*> writers;
    std::optional<Memlet> array;
    std::optional<Memlet> initial;
  };

  struct Ion {
    std::map<nmodl::IonQuantity, Quantity> quantities;
    std::optional<double> stated_valence;
    std::optional<Term> valence;
    std::optional<Memlet> conductance;
    bool used_by_neuron = false;
    bool concentration_used = false;
    bool concentration_written = false;
    IonStyle style;
  };

  explicit Ions(Compartment& compartment) : compartment_(&compartment) {}

  absl::Status Survey(const Mechanism& mechanism);
  absl::Status AddArrays(const std::string& name, Ion& ion,
                         bool with_conductance);
  void ApplyNernst(MapBuilder& builder, const Ion& ion) const;

  Compartment* compartment_;
  std::map<std::string, Ion> ions_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_IONS_H_
