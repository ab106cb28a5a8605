#include "mechfuse/mechanisms/lowering/solvers/solvers.h"

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/coupling.h"
#include "mechfuse/mechanisms/lowering/solvers/cnexp.h"
#include "mechfuse/mechanisms/lowering/solvers/implicit.h"
#include "mechfuse/mechanisms/nmodl/methods.h"

namespace mechfuse::lowering {
namespace {

using nmodl::Method;

using nmodl::BlockKind;

// NEURON reaches a steady state by one implicit step of this length, in ms.
constexpr double kSettlingTime = 1e9;

void StepEuler(Translator& translator, const Dynamics& dynamics) {
  MapBuilder& builder = translator.builder();
  translator.Repeat(dynamics.evaluation);
  for (const Evolution& evolution : dynamics.evolutions) {
    builder.Set(evolution.state,
                builder.Load(evolution.state) +
                    translator.occasion().dt * Slope(builder, evolution));
  }
}

// The classical fourth-order method, then an evaluation at the new states.
void StepRungeKutta(Translator& translator, const Dynamics& dynamics) {
  struct Stage {
    double weight;
    double reach;       // Of the next stage, in steps.
    double time_shift;  // Likewise, from this one.
  };
  constexpr Stage kStages[] = {{1.0 / 6, 0.5, 0.5},
                               {1.0 / 3, 0.5, 0},
                               {1.0 / 3, 1, 0.5},
                               {1.0 / 6, 0, -1}};
  MapBuilder& builder = translator.builder();
  const Term dt = translator.occasion().dt;
  translator.Repeat(dynamics.evaluation);
  std::vector<Term> starts;
  for (const Evolution& evolution : dynamics.evolutions) {
    starts.push_back(builder.Pin("start", builder.Load(evolution.state)));
  }
  std::vector<Term> ends = starts;
  for (const Stage& stage : kStages) {
    for (size_t j = 0; j < starts.size(); ++j) {
      const Term change = dt * Slope(builder, dynamics.evolutions[j]);
      ends[j] = builder.Pin("end", ends[j] + stage.weight * change);
      builder.Set(dynamics.evolutions[j].state,
                  stage.reach > 0 ? starts[j] + stage.reach * change : ends[j]);
    }
    translator.ShiftTime(stage.time_shift * dt);
    translator.Repeat(dynamics.evaluation);
  }
}

// Euler-Maruyama, in place. An equation is linear in its noise, so giving that
// the variance 1/dt turns the method into Euler's.
void StepStochastic(Translator& translator, const nmodl::Block& block) {
  MapBuilder& builder = translator.builder();
  const Term dt = translator.occasion().dt;
  System noisy;
  std::vector<std::string> names;
  for (const nmodl::Variable& noise :
       translator.instance().module().variables) {
    if (noise.kind != nmodl::VariableKind::kWhiteNoise || !noise.used) continue;
    noisy.unknowns.push_back(builder.Local(
        noise.name, translator.instance().coupling().Noise(translator, noise) /
                        Call(Op::kSqrt, dt)));
    translator.Define(noise.name, {{noisy.unknowns.back()}});
    names.push_back(noise.name);
  }
  const auto advance = [&](const nmodl::Statement& statement) {
    const nmodl::Assignment* equation = AsDifferentialEquation(statement);
    if (equation == nullptr) return false;
    const Memlet rate =
        builder.Local("rate", translator.Value(equation->value));
    noisy.residuals.push_back(rate);
    if (const auto state = translator.Element(equation->target)) {
      builder.Set(*state, builder.Load(*state) + dt * builder.Load(rate));
    }
    return true;
  };
  Block code =
      builder.Capture([&] { translator.Run(block.body, {}, advance); });
  for (const std::string& name : names) translator.Undefine(name);

  // The updates themselves would make every state depend on the noise.
  noisy.evaluation = code;
  ForEachNode(noisy.evaluation, [&](Node& node) {
    if (auto* tasklet = node.As<Tasklet>()) {
      std::erase_if(tasklet->stores, [&](const Store& store) {
        return builder.graph().data(store.target.data).storage !=
               Storage::kLocal;
      });
    }
  });
  if (!IsAffine(builder.graph(), noisy, /*runs_once=*/true)) {
    translator.diagnostics().Refuse(
        block.location, "a stochastic equation must be linear in its noise");
  }
  builder.Append(std::move(code));
}

bool Settle(Translator& translator, const nmodl::Block& block, Method method) {
  MapBuilder& builder = translator.builder();
  if (method == Method::kSparse && translator.instance().is_arbor()) {
    StepArborSparse(translator, block, true);
    return true;
  }
  const bool is_sparse =
      method == Method::kSparse && block.kind == BlockKind::kKinetic;
  if (!is_sparse && method != Method::kDerivimplicit) return false;
  double length = kSettlingTime;
  if (!is_sparse && translator.instance().module().is_thread_safe) {
    length = 1 / kSettlingTime;
    translator.diagnostics().Warn(
        builder.location(),
        "in a thread-safe file NEURON's STEADYSTATE derivimplicit, which is "
        "followed here, takes a step of 1e-9 ms and so barely moves the states",
        "set the states in INITIAL, or use a KINETIC block with sparse");
  }
  const Term dt = std::exchange(translator.occasion().dt, builder.Real(length));
  if (is_sparse) {
    SettleSparse(translator, ReadDynamics(translator, block));
  } else {
    StepDerivimplicit(translator, ReadDynamics(translator, block));
  }
  translator.occasion().dt = dt;
  return true;
}

// The methods that need only the rates take no notice of CONSERVE.
Dynamics RatesAlone(Translator& translator, const nmodl::Block& block) {
  Dynamics dynamics = ReadDynamics(translator, block);
  if (!std::exchange(dynamics.conservations, {}).empty()) {
    translator.diagnostics().Warn(translator.builder().location(),
                                  "only METHOD sparse heeds CONSERVE");
  }
  return dynamics;
}

// Takes a step by one of NEURON's library methods. See Occasion::extrapolates.
void StepBy(Translator& translator, const Dynamics& dynamics,
            void (&step)(Translator&, const Dynamics&)) {
  if (!translator.occasion().extrapolates) return step(translator, dynamics);
  MapBuilder& builder = translator.builder();
  std::vector<Term> starts;
  for (const Evolution& evolution : dynamics.evolutions) {
    starts.push_back(builder.Pin("start", builder.Load(evolution.state)));
  }
  step(translator, dynamics);
  for (size_t j = 0; j < starts.size(); ++j) {
    const Evolution& evolution = dynamics.evolutions[j];
    const Term state = builder.Load(evolution.state);
    builder.Set(evolution.state,
                state + (&step == &StepSparse ? state - starts[j]
                                              : translator.occasion().dt *
                                                    Slope(builder, evolution)));
  }
}

bool HasEquations(const nmodl::Block& block) {
  bool found = false;
  nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
    found |= AsDifferentialEquation(statement) != nullptr;
  });
  return found;
}

bool Step(Translator& translator, const nmodl::Block& block, Method method) {
  const bool is_arbor = translator.instance().is_arbor();
  const bool is_kinetic = block.kind == BlockKind::kKinetic;
  // With no equations there is nothing to solve, and the block runs once.
  if (method == Method::kNone && !is_kinetic && !HasEquations(block)) {
    method = Method::kCnexp;
  }
  if (method == Method::kNone && !is_kinetic) {
    translator.diagnostics().Refuse(
        translator.builder().location(),
        "with no METHOD, NEURON 9 leaves the states as they are",
        "add METHOD derivimplicit, which earlier releases took by default");
    return true;
  }
  if (method == Method::kSparse && !is_kinetic && !is_arbor) {
    method = Method::kDerivimplicit;
  }
  if (method == Method::kCnexp && !is_arbor) {
    if (const nmodl::Statement* obstacle = FindObstacleToCnexp(block)) {
      translator.diagnostics().Warn(
          obstacle->location,
          "cnexp cannot take this equation, so as in "
          "NEURON the block is solved by derivimplicit");
      method = Method::kDerivimplicit;
    }
  }

  if ((method == Method::kSparse || method == Method::kDerivimplicit) &&
      ConstantValue(translator.occasion().dt) == 0) {
    translator.diagnostics().Refuse(
        translator.builder().location(),
        "under Arbor's semantics dt is 0 in INITIAL, so no step can be taken",
        "solve for the STEADYSTATE, or use NEURON's semantics for this file");
  } else if (method == Method::kCnexp && !is_kinetic) {
    StepCnexp(translator, block);
  } else if (method == Method::kStochastic && !is_kinetic) {
    StepStochastic(translator, block);
  } else if (method == Method::kEuler) {
    StepBy(translator, RatesAlone(translator, block), StepEuler);
  } else if (method == Method::kRunge) {
    StepBy(translator, RatesAlone(translator, block), StepRungeKutta);
  } else if (method == Method::kDerivimplicit) {
    StepBy(translator, RatesAlone(translator, block), StepDerivimplicit);
  } else if (method == Method::kSparse && is_arbor) {
    StepArborSparse(translator, block, false);
  } else if (method == Method::kSparse) {
    StepBy(translator, ReadDynamics(translator, block), StepSparse);
  } else {
    return false;
  }
  return true;
}

bool SolveBlock(Translator& translator, const nmodl::Block& block,
                const nmodl::Solve& solve) {
  const Method method = MethodOf(solve);
  if (block.kind == BlockKind::kProcedure) {
    if (!block.arguments.empty()) return false;
    translator.Inline(block, {});
    return true;
  }
  if (block.kind == BlockKind::kDerivative ||
      block.kind == BlockKind::kKinetic) {
    return solve.steady_state ? Settle(translator, block, method)
                              : Step(translator, block, method);
  }
  const Equations equations = ReadEquations(translator, block);
  if (translator.diagnostics().failed()) return true;
  if (block.kind == BlockKind::kLinear) {
    SolveLinear(translator, equations);
  } else {
    SolveNonlinear(translator, equations);
  }
  return true;
}

}  // namespace

void Solve(Translator& translator, const nmodl::Solve& solve) {
  const nmodl::Block& block =
      *translator.instance().FindBlock(solve.block.text);
  if (SolveBlock(translator, block, solve)) return;
  translator.diagnostics().Refuse(
      solve.method ? solve.method->location : solve.block.location,
      absl::StrCat("solving this ", nmodl::Keyword(block.kind), " block ",
                   solve.method ? "by " + solve.method->text : "with no METHOD",
                   " is not supported"),
      block.kind == BlockKind::kKinetic ? "use sparse"
                                        : "use cnexp, derivimplicit or euler");
}

}  // namespace mechfuse::lowering
