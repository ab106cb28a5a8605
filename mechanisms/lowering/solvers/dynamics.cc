#include "mechfuse/mechanisms/lowering/solvers/dynamics.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"

namespace mechfuse::lowering {
namespace {

using nmodl::Expression;
using nmodl::Reactant;
using nmodl::Statement;

bool IsSolvedFor(const nmodl::Block& block, const nmodl::Variable* variable) {
  if (variable == nullptr) return false;
  const bool is_diffusive = variable->ion && variable->ion->quantity ==
                                                 nmodl::IonQuantity::kDiffusive;
  if (variable->kind != nmodl::VariableKind::kState && !is_diffusive) {
    return false;
  }
  return block.solve_for.empty() ||
         std::any_of(block.solve_for.begin(), block.solve_for.end(),
                     [&](const nmodl::Identifier& name) {
                       return name.text == variable->name;
                     });
}

// Whether the statement runs exactly once each time that its block does.
bool IsUnconditional(Translator& translator, int depth_of_block,
                     const Statement& statement) {
  if (translator.builder().depth() == depth_of_block) return true;
  translator.diagnostics().Refuse(
      statement.location,
      "this cannot stand under a condition that is decided at run time");
  return false;
}

Dynamics ReadDerivatives(Translator& translator, const nmodl::Block& block) {
  MapBuilder& builder = translator.builder();
  Dynamics dynamics{block.name.text};
  DataSet known;
  dynamics.evaluation = builder.Capture([&] {
    translator.Run(block.body, {}, [&](const Statement& statement) {
      const nmodl::Assignment* equation = AsDifferentialEquation(statement);
      if (equation == nullptr) return false;
      const std::optional<Memlet> state = translator.Element(equation->target);
      if (state && known.insert(state->data).second) {
        dynamics.evolutions.push_back({*state,
                                       translator.instance().RateOf(*state),
                                       builder.Load(*state)});
      }
      return false;
    });
  });
  return dynamics;
}

class SchemeReader {
 public:
  SchemeReader(Translator& translator, const nmodl::Block& block)
      : translator_(translator),
        builder_(translator.builder()),
        block_(block),
        depth_(builder_.depth()),
        forward_flux_(builder_.Local("f_flux")),
        backward_flux_(builder_.Local("b_flux")) {}

  Dynamics Read() && {
    dynamics_.name = block_.name.text;
    dynamics_.transitions.emplace();
    Block body = builder_.Capture([&] {
      translator_.Run(
          block_.body,
          {{"f_flux", {{forward_flux_}}}, {"b_flux", {{backward_flux_}}}},
          [&](const Statement& statement) { return Take(statement); });
    });
    Extend(dynamics_.evaluation, std::move(body));
    for (Evolution& evolution : dynamics_.evolutions) {
      const Volume& volume = volumes_[evolution.state.data];
      evolution.volume = volume.pinned;
      dynamics_.has_one_volume &=
          volume.formula ==
          volumes_[dynamics_.evolutions[0].state.data].formula;
    }
    // NEURON lets the last statement choose its state first.
    if (!translator_.instance().is_arbor()) {
      std::reverse(totals_.begin(), totals_.end());
    }
    for (const Total& total : totals_) AddConservation(total);
    return std::move(dynamics_);
  }

 private:
  struct Share {
    size_t evolution;
    double count;
    bool is_element;
  };
  struct Total {
    std::vector<Share> shares;
    Term value;
    SourceLocation location;
  };
  struct Volume {
    std::optional<ExprId> formula;
    Sparse pinned;
  };

  bool Take(const Statement& statement) {
    const auto& node = statement.node;
    if (const auto* reaction = std::get_if<nmodl::Reaction>(&node)) {
      React(*reaction);
    } else if (const auto* flux = std::get_if<nmodl::Flux>(&node)) {
      Supply(*flux);
    } else if (const auto* conserve = std::get_if<nmodl::Conserve>(&node)) {
      if (IsUnconditional(translator_, depth_, statement)) Conserve(*conserve);
    } else if (const auto* sizes = std::get_if<nmodl::Compartment>(&node)) {
      if (IsUnconditional(translator_, depth_, statement)) SetVolumes(*sizes);
    } else {
      return false;
    }
    return true;
  }

  // Nothing for a species that is not solved for, and so is a constant.
  std::optional<size_t> EvolutionOf(const Expression& species) {
    const Slot* slot = translator_.Find(species.name, species.location);
    if (slot == nullptr || !IsSolvedFor(block_, slot->variable)) {
      return std::nullopt;
    }
    const std::optional<Memlet> state = translator_.Element(species);
    if (!state) return std::nullopt;
    const auto [entry, is_new] =
        positions_.try_emplace(state->data, dynamics_.evolutions.size());
    if (is_new) {
      Extend(dynamics_.evaluation, builder_.Capture([&] {
        const Memlet level = MassAction("level", builder_.Load(*state));
        const Memlet rate = MassAction("rate", builder_.Real(0));
        dynamics_.evolutions.push_back({*state, rate, builder_.Load(level)});
      }));
    }
    return entry->second;
  }

  std::optional<size_t> RequiredEvolutionOf(const Expression& species) {
    const std::optional<size_t> evolution = EvolutionOf(species);
    if (!evolution) {
      translator_.diagnostics().Refuse(
          species.location,
          absl::StrCat("'", species.name,
                       "' must be a STATE that is solved for"));
    }
    return evolution;
  }

  Memlet MassAction(absl::string_view name, Term value) {
    Memlet local = builder_.Local(name, value);
    dynamics_.mass_action.insert(local.data);
    return local;
  }

  void Gain(size_t evolution, Term amount) {
    const Memlet& rate = dynamics_.evolutions[evolution].rate;
    builder_.Set(rate, builder_.Load(rate) + amount);
  }

  // The state that is all there is to one side of a reaction.
  std::optional<size_t> SoleState(const std::vector<Reactant>& side) {
    if (side.size() != 1 || side[0].count != 1) return std::nullopt;
    return EvolutionOf(side[0].species);
  }

  void NoteTransition(const std::vector<Reactant>& side,
                      const std::vector<Reactant>& other_side, Term rate) {
    const std::optional<size_t> from = SoleState(side);
    const std::optional<size_t> to = SoleState(other_side);
    if (!from || !to || from == to || builder_.depth() != depth_) {
      dynamics_.transitions.reset();
    } else if (dynamics_.transitions) {
      dynamics_.transitions->push_back({*from, *to, rate});
    }
  }

  Term FluxFrom(const std::vector<Reactant>& side,
                const std::vector<Reactant>& other_side,
                const Expression& rate) {
    const Term coefficient =
        builder_.Pin("coefficient", translator_.Value(rate));
    Term flux = coefficient;
    int order = 0;
    bool has_state = false;
    for (const auto& [count, species] : side) {
      const Term amount = translator_.Value(species);
      for (int k = 0; k < count; ++k) flux = flux * amount;
      order += count;
      has_state |= EvolutionOf(species).has_value();
    }
    translator_.diagnostics().Grow(order, rate.location);
    dynamics_.is_first_order &= !has_state || order <= 1;
    NoteTransition(side, other_side, coefficient);
    return builder_.Load(MassAction("flux", flux));
  }

  void React(const nmodl::Reaction& reaction) {
    const Term forward =
        FluxFrom(reaction.left, reaction.right, reaction.forward);
    Sparse backward;
    if (reaction.backward) {
      backward = FluxFrom(reaction.right, reaction.left, *reaction.backward);
    }
    const Term net = *Minus(forward, backward);
    for (const std::vector<Reactant>* side :
         {&reaction.left, &reaction.right}) {
      for (const auto& [count, species] : *side) {
        if (const std::optional<size_t> evolution = EvolutionOf(species)) {
          const Term amount = *Times(builder_.Real(count), net);
          Gain(*evolution, side == &reaction.left ? -amount : amount);
        }
      }
    }
    builder_.SetAll({{forward_flux_, forward},
                     {backward_flux_, backward.value_or(builder_.Real(0))}});
  }

  void Supply(const nmodl::Flux& flux) {
    dynamics_.transitions.reset();
    const Term supply = builder_.Pin("supply", translator_.Value(flux.rate));
    if (const auto evolution = RequiredEvolutionOf(flux.species)) {
      Gain(*evolution, supply);
      supplied_.emplace(*evolution, flux.species.location);
    }
    builder_.SetAll(
        {{forward_flux_, builder_.Real(0)}, {backward_flux_, supply}});
  }

  void Conserve(const nmodl::Conserve& conserve) {
    Total total{{},
                builder_.Pin("total", translator_.Value(conserve.total)),
                builder_.location()};
    for (const auto& [count, species] : conserve.terms) {
      if (const auto evolution = RequiredEvolutionOf(species)) {
        total.shares.push_back({*evolution, static_cast<double>(count),
                                !species.operands.empty()});
      }
    }
    totals_.push_back(std::move(total));
  }

  void SetVolumes(const nmodl::Compartment& compartment) {
    for (const nmodl::Identifier& name : compartment.species) {
      if (translator_.instance().Find(name.text) == nullptr) continue;
      const Slot* slot = translator_.Find(name.text, name.location);
      if (!IsSolvedFor(block_, slot->variable)) continue;
      for (size_t k = 0; k < slot->elements.size(); ++k) {
        if (translator_.diagnostics().halted()) return;
        Translator::Names names;
        if (compartment.index) {
          names[compartment.index->text].value =
              builder_.Real(static_cast<double>(k));
        }
        translator_.WithNames(std::move(names), [&] {
          const Term volume = translator_.Value(compartment.volume);
          const Term pinned = builder_.Pin("volume", volume);
          volumes_[translator_.Place(*slot, k).data] = {volume.id(), pinned};
        });
      }
    }
  }

  // Arbor replaces the equation of the first state listed, and NEURON that of
  // the last one that is not an array's element.
  void AddConservation(const Total& total) {
    Term defect = total.value;
    for (const Share& share : total.shares) {
      const Evolution& evolution = dynamics_.evolutions[share.evolution];
      defect =
          defect - *Times(Times(builder_.Real(share.count),
                                evolution.volume.value_or(builder_.Real(1))),
                          builder_.Load(evolution.state));
    }
    std::vector<Share> candidates = total.shares;
    if (!translator_.instance().is_arbor()) {
      std::reverse(candidates.begin(), candidates.end());
    }
    std::stable_partition(candidates.begin(), candidates.end(),
                          [](const Share& share) { return !share.is_element; });
    for (const Conservation& earlier : dynamics_.conservations) {
      std::erase_if(candidates, [&](const Share& share) {
        return share.evolution == earlier.replaced;
      });
    }
    if (candidates.empty()) {
      translator_.diagnostics().Refuse(
          total.location,
          "other CONSERVE statements already stand for all of these states");
      return;
    }
    const size_t replaced = candidates.front().evolution;
    if (supplied_.contains(replaced)) {
      translator_.diagnostics().Refuse(
          supplied_[replaced],
          "a CONSERVE statement replaces this state's equation, so the flux "
          "would be lost");
    }
    std::vector<size_t> plain_terms;
    for (const Share& share : total.shares) {
      if (share.count == 1) plain_terms.push_back(share.evolution);
    }
    if (plain_terms.size() < total.shares.size()) plain_terms.clear();
    dynamics_.conservations.push_back(
        {replaced, defect, total.value, std::move(plain_terms)});
  }

  Translator& translator_;
  MapBuilder& builder_;
  const nmodl::Block& block_;
  const int depth_;
  const Memlet forward_flux_;
  const Memlet backward_flux_;
  Dynamics dynamics_;
  std::map<DataId, size_t> positions_;
  std::map<DataId, Volume> volumes_;
  std::map<size_t, SourceLocation> supplied_;
  std::vector<Total> totals_;
};

// The elements of the states that `block` solves for, by container.
std::map<DataId, Memlet> SolvableElements(Translator& translator,
                                          const nmodl::Block& block) {
  std::map<DataId, Memlet> elements;
  const Instance& instance = translator.instance();
  for (const nmodl::Variable& variable : instance.module().variables) {
    const Slot* slot = instance.Find(variable.name);
    if (slot == nullptr || !IsSolvedFor(block, &variable)) continue;
    for (size_t k = 0; k < slot->elements.size(); ++k) {
      const Memlet place = translator.Place(*slot, k);
      elements[place.data] = place;
    }
  }
  return elements;
}

}  // namespace

const nmodl::Assignment* AsDifferentialEquation(const Statement& statement) {
  const auto* assignment = std::get_if<nmodl::Assignment>(&statement.node);
  return assignment != nullptr &&
                 assignment->target.kind == nmodl::ExpressionKind::kDerivative
             ? assignment
             : nullptr;
}

Dynamics ReadDynamics(Translator& translator, const nmodl::Block& block) {
  return block.kind == nmodl::BlockKind::kKinetic
             ? SchemeReader(translator, block).Read()
             : ReadDerivatives(translator, block);
}

Equations ReadEquations(Translator& translator, const nmodl::Block& block) {
  MapBuilder& builder = translator.builder();
  ExprPool& exprs = builder.graph().exprs();
  const std::map<DataId, Memlet> solvable = SolvableElements(translator, block);
  Equations equations;
  System& system = equations.system;
  std::map<DataId, Memlet> unknowns;
  const auto to_unknown = [&](ExprId, ExprId id) {
    if (exprs[id].op != Op::kLoad) return id;
    const auto state = solvable.find(exprs[id].data());
    if (state == solvable.end()) return id;
    const auto [unknown, is_new] = unknowns.insert(*state);
    if (is_new) {
      if (block.kind == nmodl::BlockKind::kLinear) {
        unknown->second = builder.Local("unknown");
      }
      system.unknowns.push_back(unknown->second);
      equations.states.push_back(state->second);
    }
    return builder.Load(unknown->second).id();
  };

  const int depth = builder.depth();
  system.evaluation = builder.Capture([&] {
    translator.Run(block.body, {}, [&](const Statement& statement) {
      const auto* equation = std::get_if<nmodl::Equation>(&statement.node);
      if (equation == nullptr) return false;
      if (!IsUnconditional(translator, depth, statement)) return true;
      const Term left = translator.Value(equation->left);
      ExprId residual = (left - translator.Value(equation->right)).id();
      exprs.Rewrite({&residual}, to_unknown);
      system.residuals.push_back(
          builder.Local("residual", builder.Wrap(residual)));
      return true;
    });
  });
  // In a NONLINEAR block a state may also act through a call or a LOCAL.
  if (block.kind == nmodl::BlockKind::kNonlinear &&
      system.unknowns.size() < system.residuals.size()) {
    for (const auto& [data, location] :
         AnalyzeFlow(builder.graph(), system.evaluation).inputs) {
      if (!solvable.contains(data)) continue;
      const ExprId load = builder.Load(solvable.at(data)).id();
      to_unknown(load, load);
    }
  }
  if (system.unknowns.size() != system.residuals.size()) {
    translator.diagnostics().Refuse(
        block.location,
        absl::StrCat("the number of equations (", system.residuals.size(),
                     ") is not that of the states in them (",
                     system.unknowns.size(), ")"),
        "name the unknowns with SOLVEFOR");
  }
  return equations;
}

}  // namespace mechfuse::lowering
