#include "mechfuse/mechanisms/lowering/solvers/implicit.h"

#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/solvers/arbor_sparse.h"
#include "mechfuse/mechanisms/lowering/solvers/differenced_newton.h"
#include "mechfuse/mechanisms/lowering/solvers/markov.h"

namespace mechfuse::lowering {
namespace {

// NEURON's limits.
constexpr int kMaxSparseIterations = 22;
constexpr int kMaxSettlingSteps = 7;
// An update this small is rounding, whatever the size of the residual.
constexpr double kRounding = 1e-14;
constexpr int kArborIterations = 3;

class Newton {
 public:
  Newton(Translator& translator, const System& system, Pivoting pivoting)
      : translator_(translator),
        builder_(translator.builder()),
        system_(system) {
    Linearization linear =
        Linearize(builder_, translator.diagnostics(), system);
    with_jacobian_ = std::move(linear.evaluation);
    update_ = SolveLinearSystem(std::move(linear.rows), pivoting,
                                translator.diagnostics(), builder_.location())
                  .value_or(std::vector<Term>());
  }

  void Evaluate() { translator_.Repeat(system_.evaluation); }
  void EvaluateWithJacobian() { translator_.Repeat(with_jacobian_); }

  // Moves the unknowns, after EvaluateWithJacobian, and returns by how much.
  std::vector<Term> Move(bool keep_positive = false) {
    std::vector<MapBuilder::Update> updates;
    for (const Term& update : update_) {
      updates.emplace_back(builder_.Local("update"), update);
    }
    builder_.SetAll(updates);
    std::vector<Term> moves;
    for (size_t j = 0; j < updates.size(); ++j) {
      moves.push_back(builder_.Load(updates[j].first));
      const Term moved = builder_.Load(system_.unknowns[j]) + moves.back();
      builder_.Set(
          system_.unknowns[j],
          keep_positive ? Call(Op::kMax, builder_.Real(0), moved) : moved);
    }
    return moves;
  }

  void Step() {
    EvaluateWithJacobian();
    Move();
  }

  // Ends with an evaluation at the solution. `has_own_equations` says whether
  // each residual belongs to the unknown of its number.
  void Converge(bool has_own_equations = false) {
    const Memlet small = builder_.Local("small", builder_.Bool(false));
    const Memlet stalled = builder_.Local("stalled", builder_.Bool(false));
    Iterate(translator_, kMaxNewtonIterations, [&] {
      EvaluateWithJacobian();
      Term solved = builder_.Load(small);
      for (const Memlet& residual : system_.residuals) {
        solved = And(solved, IsNegligible(residual));
      }
      solved = builder_.Pin("solved", Or(solved, builder_.Load(stalled)));
      builder_.If(Not(solved), [&] {
        const std::vector<Term> moves = Move();
        builder_.Set(small, AreWithin(moves, kConverged, kNegligible));
        Term is_stalled = AreWithin(moves, kRounding, 0);
        // An infinite slope also gives an update of zero, which must not pass
        // for convergence.
        for (size_t j = 0; has_own_equations && j < moves.size(); ++j) {
          is_stalled = And(is_stalled, Or(Unequal(moves[j], 0),
                                          IsNegligible(system_.residuals[j])));
        }
        builder_.Set(stalled, is_stalled);
      });
      return solved;
    });
  }

  // Sparse's own rule: an absolute tolerance, and no negative amounts.
  void ConvergeKinetically() {
    Iterate(translator_, kMaxSparseIterations, [&] {
      EvaluateWithJacobian();
      Term sum = builder_.Real(0);
      for (const Term& move : Move(true)) sum = sum + Abs(move);
      return AtMost(sum, kConverged);
    });
    Evaluate();
  }

 private:
  Term IsNegligible(const Memlet& residual) const {
    return AtMost(Abs(builder_.Load(residual)), kNegligible);
  }

  // Unknowns no larger than `floor` are exempt.
  Term AreWithin(const std::vector<Term>& moves, double share,
                 double floor) const {
    Term all = builder_.Bool(true);
    for (size_t j = 0; j < moves.size(); ++j) {
      const Term size = Abs(builder_.Load(system_.unknowns[j]));
      all = And(all, Or(Call(Op::kLe, Abs(moves[j]), share * size),
                        Less(size, floor)));
    }
    return all;
  }

  Translator& translator_;
  MapBuilder& builder_;
  const System& system_;
  Block with_jacobian_;
  std::vector<Term> update_;
};

struct BackwardEuler {
  System system;
  Block start;  // Takes the present states as those before the step.
};

// With no `dt`, the equations are those of the steady state.
BackwardEuler Discretize(MapBuilder& builder, const Dynamics& dynamics,
                         Sparse dt) {
  BackwardEuler step{{dynamics.evaluation}};
  std::vector<Term> residuals;
  step.start = builder.Capture([&] {
    for (const auto& [state, rate, level, volume] : dynamics.evolutions) {
      step.system.unknowns.push_back(state);
      Sparse inertia;
      if (dt) {
        const Term before = builder.Pin("before", builder.Load(state));
        inertia = Times(volume.value_or(builder.Real(1)),
                        (level - before) * (1.0 / *dt));
      }
      residuals.push_back(*Minus(builder.Load(rate), inertia));
    }
  });
  for (const Conservation& conservation : dynamics.conservations) {
    residuals[conservation.replaced] = conservation.defect;
  }
  Extend(step.system.evaluation, builder.Capture([&] {
    for (const Term& residual : residuals) {
      step.system.residuals.push_back(builder.Local("residual", residual));
    }
  }));
  return step;
}

// NEURON's sparse takes rates and sources as constants in its Jacobian.
BackwardEuler DiscretizeScheme(Translator& translator, const Dynamics& scheme) {
  BackwardEuler step =
      Discretize(translator.builder(), scheme, translator.occasion().dt);
  step.system.differentiable = scheme.mass_action;
  for (const Memlet& residual : step.system.residuals) {
    step.system.differentiable->insert(residual.data);
  }
  return step;
}

void StartAtZero(MapBuilder& builder, const System& system) {
  for (const Memlet& unknown : system.unknowns) {
    builder.Set(unknown, builder.Real(0));
  }
}

void SolveFromZero(Translator& translator, const System& system) {
  MapBuilder& builder = translator.builder();
  StartAtZero(builder, system);
  Newton(translator, system, Pivoting::kPartial).Step();
  Term sum = builder.Real(0);
  for (const Memlet& unknown : system.unknowns) {
    sum = sum + Abs(builder.Load(unknown));
  }
  builder.If(Not(Less(sum, std::numeric_limits<double>::infinity())), [&] {
    translator.instance().Fail(builder, "this SOLVE has no finite solution");
  });
}

}  // namespace

void RunToLearnShape(Translator& translator, const Dynamics& scheme) {
  if (!CarriesValues(translator, scheme.evaluation)) return;
  MapBuilder& builder = translator.builder();
  const Memlet runs =
      translator.instance().Auxiliary(scheme.name + ".first.runs");
  builder.While(Less(builder.Load(runs), 2), [&] {
    translator.Repeat(scheme.evaluation);
    builder.Set(runs, builder.Load(runs) + 1.0);
  });
}

void StepDerivimplicit(Translator& translator, const Dynamics& dynamics) {
  MapBuilder& builder = translator.builder();
  const BackwardEuler step =
      Discretize(builder, dynamics, translator.occasion().dt);
  translator.Repeat(step.start);
  if (CarriesValues(translator, step.system.evaluation) ||
      HasInfiniteSlopes(builder.graph(), step.system)) {
    return SolveByDifferences(translator, step.system);
  }
  Newton newton(translator, step.system, Pivoting::kDiagonal);
  if (IsAffine(builder.graph(), step.system)) {
    newton.Step();
    newton.Evaluate();
  } else {
    newton.Converge(/*has_own_equations=*/true);
  }
}

void StepSparse(Translator& translator, const Dynamics& scheme) {
  RunToLearnShape(translator, scheme);
  // A CONSERVE leaves rounding errors in states that are nearly empty, and only
  // NEURON's own way of solving leaves the same ones.
  if (scheme.conservations.empty() &&
      IsMarkov(translator.builder().graph(), scheme)) {
    StepMarkov(translator, scheme, translator.occasion().dt);
    translator.Repeat(scheme.evaluation);
    return;
  }
  const BackwardEuler step = DiscretizeScheme(translator, scheme);
  Newton newton(translator, step.system, Pivoting::kDiagonal);
  translator.Repeat(step.start);
  if (scheme.is_first_order) {
    newton.Step();
    newton.Evaluate();
  } else {
    newton.ConvergeKinetically();
  }
}

void SettleSparse(Translator& translator, const Dynamics& scheme) {
  RunToLearnShape(translator, scheme);
  MapBuilder& builder = translator.builder();
  const BackwardEuler step = DiscretizeScheme(translator, scheme);
  Newton newton(translator, step.system, Pivoting::kDiagonal);
  if (!scheme.is_first_order) {
    Iterate(translator, kMaxSettlingSteps, [&] {
      translator.Repeat(step.start);
      newton.Step();
      newton.Evaluate();
      Term positive = builder.Bool(true);
      std::vector<MapBuilder::Update> clipped;
      for (const Memlet& state : step.system.unknowns) {
        const Term negative = Less(builder.Load(state), -kConverged);
        positive = And(positive, Not(negative));
        clipped.emplace_back(
            state, Select(negative, builder.Real(0), builder.Load(state)));
      }
      positive = builder.Pin("positive", positive);
      builder.SetAll(clipped);
      return positive;
    });
  }
  translator.Repeat(step.start);
  newton.ConvergeKinetically();
}

void StepArborSparse(Translator& translator, const nmodl::Block& block,
                     bool to_steady_state) {
  MapBuilder& builder = translator.builder();
  Diagnostics& diagnostics = translator.diagnostics();
  Dynamics dynamics = ReadDynamics(translator, block);
  if (diagnostics.halted()) return;
  const bool follows_modcc = translator.instance().follows_modcc();
  const bool looks_linear = !follows_modcc || to_steady_state ||
                            LooksLinearToModcc(translator.instance(), block);
  if (follows_modcc) RunAndSubstitute(translator, looks_linear, dynamics);
  const bool is_affine = IsAffine(
      builder.graph(), Discretize(builder, dynamics, std::nullopt).system,
      /*runs_once=*/true);
  const bool is_linear = looks_linear && is_affine;
  if (follows_modcc && looks_linear && !is_affine && !to_steady_state) {
    diagnostics.Refuse(builder.location(),
                       "Arbor's compiler takes these equations for linear, "
                       "because no single statement shows that they are not",
                       "write the product of states out in one statement");
  }
  if (is_linear && !dynamics.has_one_volume) {
    diagnostics.Refuse(
        builder.location(),
        "Arbor divides each flux of a linear scheme by the volume "
        "that it leaves, so COMPARTMENTs of different sizes do not "
        "conserve mass",
        "use NEURON's semantics for this file");
  }
  if (to_steady_state) {
    if (!is_linear || dynamics.conservations.empty()) {
      diagnostics.Refuse(builder.location(),
                         "under Arbor's semantics STEADYSTATE needs a linear "
                         "scheme with a CONSERVE statement");
      return;
    }
    SolveFromZero(translator,
                  Discretize(builder, dynamics, std::nullopt).system);
    return;
  }
  if (is_linear && IsMarkov(builder.graph(), dynamics)) {
    StepMarkov(translator, dynamics, translator.occasion().dt);
    return;
  }
  if (!is_linear && !dynamics.conservations.empty()) {
    diagnostics.Warn(builder.location(),
                     "Arbor ignores CONSERVE in a scheme that is not linear");
    dynamics.conservations.clear();
  }
  BackwardEuler step = Discretize(builder, dynamics, translator.occasion().dt);
  if (!dynamics.rates_without_jacobian.empty()) {
    diagnostics.Warn(
        builder.location(),
        "Arbor's sparse, which is followed here, cannot differentiate "
        "fabs, min, max, exprelr or safeinv beside a state, and so only "
        "approximates the step");
    DataSet& kept =
        step.system.differentiable.emplace(WrittenData(step.system.evaluation));
    for (const DataId rate : dynamics.rates_without_jacobian) kept.erase(rate);
  }
  Newton newton(translator, step.system, Pivoting::kDiagonal);
  translator.Repeat(step.start);
  for (int k = 0; k < (is_linear ? 1 : kArborIterations); ++k) newton.Step();
}

void SolveLinear(Translator& translator, const Equations& equations) {
  MapBuilder& builder = translator.builder();
  const System& system = equations.system;
  if (!IsAffine(builder.graph(), system, /*runs_once=*/true)) {
    translator.diagnostics().Refuse(
        builder.location(), "these equations are not linear in their states",
        "use a NONLINEAR block");
    return;
  }
  SolveFromZero(translator, system);
  for (size_t j = 0; j < system.unknowns.size(); ++j) {
    builder.Set(equations.states[j], builder.Load(system.unknowns[j]));
  }
}

void SolveNonlinear(Translator& translator, const Equations& equations) {
  if (CarriesValues(translator, equations.system.evaluation)) {
    return SolveByDifferences(translator, equations.system);
  }
  Newton(translator, equations.system, Pivoting::kPartial).Converge();
}

}  // namespace mechfuse::lowering
