#include "mechfuse/mechanisms/lowering/coupling.h"

#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/events.h"
#include "mechfuse/mechanisms/lowering/translate/random.h"

namespace mechfuse::lowering {
namespace {

class ToOwnCompartment final : public Coupling {
 public:
  Term ReadIon(Translator& translator,
               const nmodl::Variable& variable) override {
    const Instance& instance = translator.instance();
    const Term shared = translator.builder().Load(instance.IonArray(variable));
    return instance.SeesRawCurrent(variable) ? 10.0 * shared : shared;
  }

  void WriteIon(Translator& translator,
                const nmodl::Variable& variable) override {
    const Instance& instance = translator.instance();
    MapBuilder& builder = translator.builder();
    builder.Set(instance.IonArray(variable),
                builder.Load(instance.ElementOf(variable)));
  }

  Term AsDensity(Translator& translator, Term amount) override {
    const Instance& instance = translator.instance();
    if (instance.mechanism().kind == MechanismKind::kDensity) return amount;
    return amount * (100.0 / instance.compartment().LoadShared("area"));
  }

  Term AsShare(Translator&, Term concentration) override {
    return concentration;
  }

  Term PeerVoltage(Translator& translator) override {
    Compartment& compartment = translator.instance().compartment();
    const Term peer = Peer(translator);
    const Term cell = Select(AtLeast(peer, 0), Cast(DataType::kInt64, peer),
                             compartment.cell());
    return translator.builder().Load(
        {compartment.Shared("v").data, {cell.id()}});
  }

  void IfConnected(Translator& translator, MapBuilder::Emitter emit) override {
    translator.builder().If(AtLeast(Peer(translator), 0), emit);
  }

  void IfEvent(Translator& translator, MapBuilder::Emitter emit) override {
    MapBuilder& builder = translator.builder();
    const Term request =
        builder.Load(translator.instance().Auxiliary("event.request"));
    builder.If(Unequal(request, static_cast<int>(EventRequest::kNone)), emit);
  }

  void Receive(Translator& translator, const nmodl::Block& net_receive,
               MapBuilder::Emitter enter, MapBuilder::Emitter leave) override {
    ReceiveEvent(translator, net_receive, enter, leave);
  }

  void WatchForSpikes(Translator& translator) override {
    translator.builder().Set(
        LastVoltage(translator),
        translator.instance().compartment().LoadShared("v"));
  }

  // A spike is an upward crossing of the threshold.
  void ForEachSpike(Translator& translator,
                    absl::FunctionRef<void(Term)> emit) override {
    Compartment& compartment = translator.instance().compartment();
    const Term before = translator.builder().Load(LastVoltage(translator));
    const Term now = compartment.LoadShared("v");
    const Term threshold = compartment.LoadShared("spike_threshold");
    const Term crossed =
        And(Call(Op::kLt, before, threshold), Call(Op::kGe, now, threshold));
    translator.builder().If(crossed, [&] {
      emit(translator.occasion().dt * (now - threshold) / (now - before));
    });
    WatchForSpikes(translator);
  }

  Term Noise(Translator& translator, const nmodl::Variable&) override {
    return DrawNormal(translator);
  }

 private:
  static Memlet LastVoltage(Translator& translator) {
    return translator.instance().Auxiliary("spike.last_v");
  }

  // The number of the cell at the junction's other end; negative for none.
  static Term Peer(Translator& translator) {
    Compartment& compartment = translator.instance().compartment();
    const Memlet peer = translator.instance().Auxiliary("peer", -1);
    if (!compartment.FindPublished(compartment.NameOf(peer))) {
      compartment.Publish(peer, "").is_cell_number = true;
    }
    return translator.builder().Load(peer);
  }
};

}  // namespace

Coupling& OwnCoupling() {
  static auto* const coupling = new ToOwnCompartment;
  return *coupling;
}

}  // namespace mechfuse::lowering
