// How a mechanism exchanges values with Arbor: its units, weights, events and
// random numbers.
#ifndef MECHFUSE_MECHANISMS_ARBOR_ABI_COUPLING_H_
#define MECHFUSE_MECHANISMS_ARBOR_ABI_COUPLING_H_

#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/library.h"
#include "mechfuse/mechanisms/fusion/ports.h"
#include "mechfuse/mechanisms/lowering/coupling.h"

namespace mechfuse::arbor {

// The WHITE_NOISE variables in the order of their first use. Arbor's generator
// is keyed on that number.
std::vector<std::string> NoisesOf(const nmodl::Module& module);

// Whether `variable` is a concentration whose value the mechanism keeps, and
// adds to the ion's in each step.
bool KeepsConcentration(const Mechanism& mechanism,
                        const nmodl::Variable& variable);

class AbiCoupling final : public lowering::Coupling {
 public:
  using Translator = lowering::Translator;
  using Emitter = lowering::MapBuilder::Emitter;

  AbiCoupling(fusion::Ports& ports, int member)
      : ports_(ports), member_(member) {}

  Term ReadIon(Translator& translator,
               const nmodl::Variable& variable) override;
  void WriteIon(Translator& translator,
                const nmodl::Variable& variable) override;
  Term AsDensity(Translator& translator, Term amount) override;
  Term AsShare(Translator& translator, Term concentration) override;
  Term PeerVoltage(Translator& translator) override;
  void IfConnected(Translator&, Emitter emit) override { emit(); }
  void IfEvent(Translator&, Emitter emit) override { emit(); }
  void Receive(Translator& translator, const nmodl::Block& net_receive,
               Emitter enter, Emitter leave) override;
  void WatchForSpikes(Translator&) override {}
  void ForEachSpike(Translator& translator,
                    absl::FunctionRef<void(Term)> emit) override;
  Term Noise(Translator& translator, const nmodl::Variable& noise) override;

 private:
  Term Weight(const Translator& translator);

  fusion::Ports& ports_;
  int member_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_ABI_COUPLING_H_
