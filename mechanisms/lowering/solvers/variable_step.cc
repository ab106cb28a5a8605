#include "mechfuse/mechanisms/lowering/solvers/variable_step.h"

#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/lowering/solvers/cnexp.h"
#include "mechfuse/mechanisms/lowering/solvers/dynamics.h"
#include "mechfuse/mechanisms/lowering/solvers/implicit.h"

namespace mechfuse::lowering {
namespace {

// The step in a state over which NEURON takes a slope that it cannot derive.
constexpr double kStateProbe = 0.001;

// The slope of the equation's own text. A state that acts through a LOCAL or
// inside a callee counts as a constant.
Sparse SlopeOfText(Translator& translator, const nmodl::Assignment& equation,
                   const Memlet& state) {
  MapBuilder& builder = translator.builder();
  const nmodl::Expression& target = equation.target;
  const Term rate = translator.Value(equation.value);
  if (IsPolynomial(equation.value, target.name)) {
    return Derivative(rate, state.data);
  }
  Slot probed = *translator.Find(target.name, target.location);
  probed.variable = nullptr;
  for (Memlet& element : probed.elements) {
    element = builder.Local("probed", builder.Load(element) + kStateProbe);
  }
  Term higher = rate;
  translator.WithNames({{target.name, probed}},
                       [&] { higher = translator.Value(equation.value); });
  return (higher - rate) / kStateProbe;
}

void CorrectEach(Translator& translator, const nmodl::Block& block) {
  MapBuilder& builder = translator.builder();
  translator.Run(block.body, {}, [&](const nmodl::Statement& statement) {
    const nmodl::Assignment* equation = AsDifferentialEquation(statement);
    if (equation == nullptr) return false;
    const std::optional<Memlet> state = translator.Element(equation->target);
    if (!state) return true;
    if (const Sparse slope = SlopeOfText(translator, *equation, *state)) {
      const Memlet rate = translator.instance().RateOf(*state);
      builder.Set(
          rate, builder.Load(rate) / (1.0 - translator.occasion().dt * *slope));
    }
    return true;
  });
}

// NEURON's copy of a scheme for this purpose has no statement that names a
// flux.
void DropUsesOfFluxes(nmodl::Body& body) {
  std::erase_if(body, [](const nmodl::Statement& statement) {
    bool names_flux = false;
    nmodl::ForEachSubexpression(statement, [&](const nmodl::Expression& part) {
      names_flux |= part.name == "f_flux" || part.name == "b_flux";
    });
    return names_flux &&
           std::holds_alternative<nmodl::Assignment>(statement.node);
  });
  for (nmodl::Statement& statement : body) {
    for (const nmodl::Body* inner : nmodl::BodiesOf(statement)) {
      DropUsesOfFluxes(const_cast<nmodl::Body&>(*inner));
    }
  }
}

void CorrectScheme(Translator& translator, nmodl::Block block) {
  DropUsesOfFluxes(block.body);
  MapBuilder& builder = translator.builder();
  Instance& instance = translator.instance();
  const Dynamics scheme = ReadDynamics(translator, block);
  RunToLearnShape(translator, scheme);
  System system{.evaluation = scheme.evaluation,
                .differentiable = scheme.mass_action};
  for (const Evolution& evolution : scheme.evolutions) {
    system.unknowns.push_back(evolution.state);
    system.residuals.push_back(evolution.rate);
  }
  Linearization linear = Linearize(builder, translator.diagnostics(), system);
  translator.Repeat(linear.evaluation);
  // Each row becomes (J - volume/dt) x = -volume/dt b.
  for (size_t j = 0; j < linear.rows.size(); ++j) {
    const Evolution& evolution = scheme.evolutions[j];
    const Term inertia = *Times(evolution.volume.value_or(builder.Real(1)),
                                -1.0 / translator.occasion().dt);
    LinearRow& row = linear.rows[j];
    const auto [diagonal, is_new] = row.entries.emplace(j, inertia);
    if (!is_new) diagonal->second = diagonal->second + inertia;
    row.right = inertia * builder.Load(instance.RateOf(evolution.state));
  }
  const std::optional<std::vector<Term>> solution =
      SolveLinearSystem(std::move(linear.rows), Pivoting::kDiagonal,
                        translator.diagnostics(), block.location);
  if (!solution) return;
  std::vector<MapBuilder::Update> updates;
  for (size_t j = 0; j < solution->size(); ++j) {
    updates.emplace_back(instance.RateOf(system.unknowns[j]), (*solution)[j]);
  }
  builder.SetAll(updates);
}

}  // namespace

const nmodl::Block* IntegratedBlock(const nmodl::Module& module) {
  for (const nmodl::Statement& statement : SolvesOf(module)) {
    const nmodl::Block* block =
        module.FindBlock(std::get<nmodl::Solve>(statement.node).block.text);
    if (block->kind == nmodl::BlockKind::kDerivative ||
        block->kind == nmodl::BlockKind::kKinetic) {
      return block;
    }
  }
  return nullptr;
}

bool ReadsOwnCurrent(const nmodl::Module& module) {
  return absl::c_any_of(module.variables, [](const nmodl::Variable& variable) {
    return variable.ion && variable.ion->read && variable.ion->written &&
           variable.ion->quantity == nmodl::IonQuantity::kCurrent;
  });
}

void EmitDerivatives(Translator& translator, const nmodl::Block& block) {
  MapBuilder& builder = translator.builder();
  const Dynamics dynamics = ReadDynamics(translator, block);
  translator.Repeat(dynamics.evaluation);
  if (block.kind != nmodl::BlockKind::kKinetic) return;
  for (const Evolution& evolution : dynamics.evolutions) {
    builder.Set(translator.instance().RateOf(evolution.state),
                Slope(builder, evolution));
  }
}

void EmitCorrection(Translator& translator, const nmodl::Block& block) {
  if (block.kind == nmodl::BlockKind::kKinetic) {
    CorrectScheme(translator, block);
  } else {
    CorrectEach(translator, block);
  }
}

}  // namespace mechfuse::lowering
