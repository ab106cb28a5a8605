#include "mechfuse/mechanisms/arbor/abi_coupling.h"

#include "absl/algorithm/container.h"
#include "mechfuse/mechanisms/arbor/syntax_queries.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::arbor {
namespace {

using lowering::Instance;
using nmodl::IonQuantity;
using nmodl::Variable;

// Arbor sums currents in A/m2, and files have them in mA/cm2.
constexpr double kArborsPerFilesUnit = 10;

bool IsDensity(const lowering::Translator& translator) {
  return translator.instance().mechanism().kind == MechanismKind::kDensity;
}

}  // namespace

std::vector<std::string> NoisesOf(const nmodl::Module& module) {
  std::vector<std::string> noises;
  for (const nmodl::Block& block : module.program.blocks) {
    for (const nmodl::Statement& statement : block.body) {
      for (const Variable& variable : module.variables) {
        if (variable.kind == nmodl::VariableKind::kWhiteNoise &&
            !absl::c_linear_search(noises, variable.name) &&
            FindUse({statement}, variable.name)) {
          noises.push_back(variable.name);
        }
      }
    }
  }
  return noises;
}

bool KeepsConcentration(const Mechanism& mechanism, const Variable& variable) {
  if (!variable.ion || !lowering::IsConcentration(variable.ion->quantity)) {
    return false;
  }
  return mechanism.semantics == Semantics::kNeuron
             ? variable.ion->written
             : variable.kind == nmodl::VariableKind::kState;
}

Term AbiCoupling::ReadIon(Translator& translator, const Variable& variable) {
  const Instance& instance = translator.instance();
  if (KeepsConcentration(instance.mechanism(), variable)) {
    return translator.builder().Load(instance.ElementOf(variable));
  }
  const Term shared = translator.builder().Load(instance.IonArray(variable));
  return variable.ion->quantity == IonQuantity::kCurrent &&
                 !instance.SeesRawCurrent(variable)
             ? (1 / kArborsPerFilesUnit) * shared
             : shared;
}

void AbiCoupling::WriteIon(Translator& translator, const Variable& variable) {
  const Instance& instance = translator.instance();
  lowering::MapBuilder& builder = translator.builder();
  const Memlet shared = instance.IonArray(variable);
  const Term value = builder.Load(instance.ElementOf(variable));
  if (variable.ion->quantity == IonQuantity::kDiffusive) {
    builder.Accumulate(shared,
                       AsShare(translator, value - builder.Load(shared)));
  } else if (variable.ion->quantity == IonQuantity::kReversal) {
    builder.Set(shared, value);
  }
}

Term AbiCoupling::AsDensity(Translator& translator, Term amount) {
  const Term weight = Weight(translator);
  return (IsDensity(translator) ? kArborsPerFilesUnit * weight : weight) *
         amount;
}

Term AbiCoupling::AsShare(Translator& translator, Term concentration) {
  return IsDensity(translator) ? Weight(translator) * concentration
                               : concentration;
}

Term AbiCoupling::PeerVoltage(Translator& translator) {
  return translator.builder().Load(
      {translator.instance().compartment().Shared("v").data,
       {ports_.Index("peer", {Source::kPeerIndex}).id()}});
}

void AbiCoupling::Receive(Translator& translator,
                          const nmodl::Block& net_receive, Emitter enter,
                          Emitter leave) {
  lowering::MapBuilder& builder = translator.builder();
  Translator::Names names = {
      {"flag", {{builder.Local("flag", builder.Real(0))}}}};
  if (!net_receive.arguments.empty()) {
    const std::string& name = net_receive.arguments.front().text;
    names[name] = {{builder.Local(
        name, ports_.Scalar("event_weight", {Source::kEventWeight}))}};
  }
  enter();
  translator.Run(net_receive.body, names);
  leave();
}

void AbiCoupling::ForEachSpike(Translator& translator,
                               absl::FunctionRef<void(Term)> emit) {
  lowering::MapBuilder& builder = translator.builder();
  const Term count = ports_.integer(kDetectors);
  const Range detectors{builder.graph().Iterator("detector"),
                        builder.Int(0).id(), count.id()};
  const Term cell = ports_.Element("cell_of_cv", {Source::kCellIndex},
                                   ports_.Node(), DataType::kInt32);
  const Term since = ports_.Element(
      "time_since_spike", {Source::kTimeSinceSpike},
      cell * count +
          builder.Wrap(builder.graph().exprs().Symbol(detectors.iterator)));
  builder.For(detectors, [&] {
    builder.If(lowering::AtLeast(since, 0), [&] { emit(since); });
  });
}

Term AbiCoupling::Noise(Translator& translator, const Variable& noise) {
  const Instance& instance = translator.instance();
  const std::vector<std::string> noises = NoisesOf(instance.module());
  const int64_t index = absl::c_find(noises, noise.name) - noises.begin();
  if (index == std::ssize(noises)) return translator.builder().Real(0);
  return ports_.PerInstance(instance.Qualify(noise.name),
                            {Source::kNoise, member_, index});
}

Term AbiCoupling::Weight(const Translator& translator) {
  return ports_.PerInstance(translator.instance().Qualify("weight"),
                            {Source::kWeight, member_});
}

}  // namespace mechfuse::arbor
