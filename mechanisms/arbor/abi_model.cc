#include "mechfuse/mechanisms/arbor/abi_model.h"

#include <deque>
#include <set>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/abi_coupling.h"
#include "mechfuse/mechanisms/arbor/member_hooks.h"
#include "mechfuse/mechanisms/arbor/syntax_queries.h"
#include "mechfuse/mechanisms/arbor/traits.h"
#include "mechfuse/mechanisms/lowering/driver.h"

namespace mechfuse::arbor {
namespace {

using lowering::Compartment;
using lowering::Extend;
using lowering::Instance;
using nmodl::IonQuantity;

std::vector<Mechanism> WithDistinctNames(absl::Span<const Mechanism> given) {
  std::vector<Mechanism> mechanisms(given.begin(), given.end());
  std::set<std::string> taken;
  for (Mechanism& mechanism : mechanisms) {
    const std::string stem = mechanism.name;
    for (int k = 2; !taken.insert(mechanism.name).second; ++k) {
      mechanism.name = absl::StrCat(stem, "_", k);
    }
  }
  return mechanisms;
}

Source SourceOf(IonQuantity quantity) {
  switch (quantity) {
    case IonQuantity::kCurrent:
      return Source::kIonCurrent;
    case IonQuantity::kReversal:
      return Source::kIonReversal;
    case IonQuantity::kInside:
      return Source::kIonInside;
    case IonQuantity::kOutside:
      return Source::kIonOutside;
    default:
      return Source::kIonDiffusive;
  }
}

class Lowerer {
 public:
  Lowerer(absl::Span<const Mechanism> mechanisms, bool wants_dense,
          AbiModel& result)
      : result_(result),
        graph_(result.model.graph),
        driver_(result.model, {}),
        compartment_(driver_.compartment()),
        instances_(driver_.instances()),
        ports_(compartment_,
               mechanisms[0].kind == MechanismKind::kPoint ||
                   mechanisms[0].kind == MechanismKind::kJunction,
               wants_dense) {}

  absl::Status Run(absl::Span<const Mechanism> mechanisms) {
    MF_RETURN_IF_ERROR(
        driver_.Start(mechanisms, lowering::IonKeeper::kHost,
                      std::vector(mechanisms.size(), &ports_.sites())));
    for (Instance& instance : instances_) {
      instance.set_coupling(
          couplings_.emplace_back(ports_, static_cast<int>(couplings_.size())));
      RefuseInexpressible(instance.mechanism(), instance.diagnostics());
    }
    MF_RETURN_IF_ERROR(driver_.Errors());
    std::vector<HookBlocks> by_member;
    Block all;
    for (Instance& instance : instances_) {
      for (const Block& block : by_member.emplace_back(LowerHooks(instance))) {
        Extend(all, block);
      }
      Extend(all, instance.table_states);
    }
    MF_RETURN_IF_ERROR(driver_.Errors());
    driver_.Settle(all);

    std::vector<std::vector<lowering::Sharing>> shared;
    for (int k = 0; k < std::ssize(instances_); ++k) {
      result_.members.push_back(Describe(instances_[k], k, ports_));
      shared.push_back(SharingOf(instances_[k], by_member[k]));
      CompleteHooks(instances_[k], k, result_.members[k], ports_, by_member[k]);
    }
    BindSimulatorData();
    for (int k = 0; k < std::ssize(instances_); ++k) {
      BindAuxiliaries(k, by_member[k]);
      if (!instances_[k].is_arbor()) {
        result_.members[k].neuron = TraitsOf(instances_[k], shared[k], ports_);
      }
      JudgeOrder(by_member[k], result_.members[k]);
      result_.members[k].needs_subnormals = NeedsSubnormals(k, by_member[k]);
      for (int hook = 0; hook < kHooks; ++hook) {
        Block& block = by_member[k][hook];
        ports_.sites().Connect(graph_, block);
        Extend(result_.hooks[hook], std::move(block));
      }
    }
    result_.ports = ports_.by_data();
    result_.is_dense = ports_.is_dense();
    return driver_.Errors();
  }

 private:
  void BindSimulatorData() {
    ports_.Bind(compartment_.Shared("dt").data, {Source::kTimeStep});
    ports_.Bind(compartment_.Shared("celsius").data, {Source::kCelsius});
    for (const auto& [name, source] : {std::pair("v", Source::kVoltage),
                                       {"i", Source::kCurrent},
                                       {"g", Source::kConductance},
                                       {"diam", Source::kDiameter},
                                       {"area", Source::kArea}}) {
      ports_.BindShared(compartment_.Shared(name).data, {source},
                        ports_.Node());
    }
    std::map<std::string, Term> indices;
    for (int k = 0; k < std::ssize(instances_); ++k) {
      const Instance& instance = instances_[k];
      for (const nmodl::Variable& variable : instance.module().variables) {
        if (!variable.ion) continue;
        const int64_t number = IonNumber(instance.module(), variable);
        if (variable.ion->quantity == IonQuantity::kValence) {
          const Term valence =
              driver_.ions().Valence(instance.mechanism(), variable.ion->ion);
          ports_.Bind(graph_.exprs()[valence.id()].data(),
                      {Source::kIonValence, k, number});
          continue;
        }
        const std::string& ion = instance.mechanism().ions[number].name;
        if (!indices.contains(ion)) {
          indices.emplace(ion, ports_.Index(ion + ".index",
                                            {Source::kIonIndex, k, number}));
        }
        ports_.BindShared(instance.IonArray(variable).data,
                          {SourceOf(variable.ion->quantity), k, number},
                          indices.at(ion));
      }
    }
  }

  // What lowering itself keeps for each instance becomes a state variable.
  // Stored checkpoints have only the clock and the rates, so the rest comes
  // after an unused array, in which the host can see such a checkpoint end.
  void BindAuxiliaries(int member, const HookBlocks& hooks) {
    Description& description = result_.members[member];
    std::vector<Field>& state_vars = description.state_vars;
    Instance& instance = instances_[member];
    const std::string prefix = instance.Qualify("");
    for (const bool is_stored : {true, false}) {
      description.stored_state_count = static_cast<int>(state_vars.size());
      for (const Block& block : hooks) {
        for (const Access& access : CollectAccesses(graph_, block)) {
          if (!IsUnboundArray(access.memlet.data)) continue;
          const Data& data = graph_.data(access.memlet.data);
          const std::string name = data.name.substr(prefix.size());
          if (is_stored != (access.memlet.data == ClockOf(instance).data ||
                            instance.IsRate(access.memlet.data))) {
            continue;
          }
          if (!is_stored &&
              std::ssize(state_vars) == description.stored_state_count) {
            state_vars.push_back({"checkpoint.mark"});
          }
          ports_.Bind(access.memlet.data,
                      {Source::kState, member, std::ssize(state_vars)});
          state_vars.push_back({name, "", data.default_value.value_or(0)});
        }
      }
    }
  }

  bool IsUnboundArray(DataId id) const {
    const Data& data = graph_.data(id);
    return data.storage == Storage::kArgument &&
           ports_.sites().IsPerInstance(graph_, id) &&
           !ports_.by_data().contains(id) &&
           absl::c_none_of(result_.model.failure_sites, [&](const auto& site) {
             return site.flag == data.name;
           });
  }

  bool NeedsSubnormals(int member, const HookBlocks& hooks) const {
    lowering::DataSet states;
    for (const auto& [data, port] : ports_.by_data()) {
      if (port.source == Source::kState && port.member == member &&
          port.index < result_.members[member].state_count) {
        states.insert(data);
      }
    }
    Block steps;
    for (int hook = kEvent; hook < kHooks; ++hook) Extend(steps, hooks[hook]);
    // What other mechanisms make of a concentration is not known here.
    for (const Access& access : CollectAccesses(graph_, steps)) {
      const auto bound = ports_.by_data().find(access.memlet.data);
      if (bound != ports_.by_data().end() &&
          (bound->second.source == Source::kIonInside ||
           bound->second.source == Source::kIonOutside ||
           bound->second.source == Source::kIonDiffusive)) {
        return true;
      }
    }
    return lowering::NeedsSubnormals(graph_, steps, std::move(states));
  }

  void JudgeOrder(const HookBlocks& hooks, Description& description) const {
    if (!description.noises.empty()) {
      description.unfusable_reason =
          "Arbor draws its random numbers just before its own turn";
    }
    for (const Hook hook : {kEvent, kCurrents, kStates}) {
      for (const Access& access : CollectAccesses(graph_, hooks[hook])) {
        const auto port = ports_.by_data().find(access.memlet.data);
        if (port == ports_.by_data().end()) continue;
        const Source source = port->second.source;
        const auto keep_alone = [&](absl::string_view verb,
                                    absl::string_view why) {
          description.unfusable_reason =
              absl::StrCat("it ", verb, " '", graph_.data(port->first).name,
                           "', ", why, " (", ToString(access.location), ")");
          description.orders_ions |= source != Source::kIonDiffusive;
        };
        if (source == Source::kIonDiffusive) {
          keep_alone("uses",
                     "which its neighbours in the order change at once");
        } else if (source == Source::kIonCurrent && hook != kStates &&
                   !access.writes()) {
          keep_alone("reads", "while that is still a partial sum");
        } else if ((source == Source::kIonInside ||
                    source == Source::kIonOutside) &&
                   access.writes()) {
          keep_alone("writes",
                     "which is no STATE, so that later readers see it");
        }
      }
    }
  }

  AbiModel& result_;
  Graph& graph_;
  lowering::Driver driver_;
  Compartment& compartment_;
  std::deque<Instance>& instances_;
  fusion::Ports ports_;
  std::deque<AbiCoupling> couplings_;
};

}  // namespace

absl::StatusOr<AbiModel> LowerForAbi(absl::Span<const Mechanism> mechanisms,
                                     bool wants_dense) {
  const std::vector<Mechanism> members = WithDistinctNames(mechanisms);
  AbiModel result{{Graph("arbor")}};
  MF_RETURN_IF_ERROR(Lowerer(members, wants_dense, result).Run(members));
  return result;
}

}  // namespace mechfuse::arbor
