// How a mechanism's code exchanges values with its host. Lowering calls these
// methods wherever hosts differ, and each emits its code through `translator`.
// The rest of an entry point is the same for every host.
#ifndef MECHFUSE_MECHANISMS_LOWERING_COUPLING_H_
#define MECHFUSE_MECHANISMS_LOWERING_COUPLING_H_

#include "absl/functional/function_ref.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

class Coupling {
 public:
  virtual ~Coupling() = default;

  // The value with which the mechanism's copy of an ion's variable starts.
  virtual Term ReadIon(Translator& translator,
                       const nmodl::Variable& variable) = 0;
  // Stores the mechanism's copy of an ion's variable back. Not for a current.
  virtual void WriteIon(Translator& translator,
                        const nmodl::Variable& variable) = 0;
  // What a current or a conductance adds to the membrane's sum.
  virtual Term AsDensity(Translator& translator, Term amount) = 0;
  // What a written concentration adds to the ion's.
  virtual Term AsShare(Translator& translator, Term concentration) = 0;

  // For gap junctions: the voltage at the other end, and code that runs only if
  // there is another end.
  virtual Term PeerVoltage(Translator& translator) = 0;
  virtual void IfConnected(Translator& translator,
                           MapBuilder::Emitter emit) = 0;

  // For events. IfEvent runs code only if the instance has one to take. Receive
  // runs the NET_RECEIVE block, between `enter` and `leave`.
  virtual void IfEvent(Translator& translator, MapBuilder::Emitter emit) = 0;
  virtual void Receive(Translator& translator, const nmodl::Block& net_receive,
                       MapBuilder::Emitter enter,
                       MapBuilder::Emitter leave) = 0;

  // For POST_EVENT: the cell's own spikes in this step. `emit` gets the time
  // since each.
  virtual void WatchForSpikes(Translator& translator) = 0;
  virtual void ForEachSpike(Translator& translator,
                            absl::FunctionRef<void(Term)> emit) = 0;

  // This step's standard normal number for a WHITE_NOISE variable.
  virtual Term Noise(Translator& translator, const nmodl::Variable& noise) = 0;
};

// The default coupling, for a host that holds all the compartments' arrays as
// arguments of the graph. It has no state.
Coupling& OwnCoupling();

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_COUPLING_H_
