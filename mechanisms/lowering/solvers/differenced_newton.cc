#include "mechfuse/mechanisms/lowering/solvers/differenced_newton.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::lowering {
namespace {

// An unknown is probed on both sides by this share of itself, or by the floor.
constexpr double kProbedShare = 0.02;
constexpr double kProbeFloor = 1e-6;
// The Jacobian is kept while no unknown changes by a larger share.
constexpr double kSmallChange = 0.05;

// As NEURON's table of names holds them: by their first character, and then the
// last declared first.
std::vector<Memlet> InNeuronsOrder(const Instance& instance,
                                   const std::vector<Memlet>& unknowns) {
  std::vector<const nmodl::Variable*> variables;
  for (const nmodl::Variable& variable : instance.module().variables) {
    if (instance.Find(variable.name) != nullptr) variables.push_back(&variable);
  }
  std::sort(variables.begin(), variables.end(), [](auto* a, auto* b) {
    return a->name[0] != b->name[0] ? a->name[0] < b->name[0] : a > b;
  });
  std::vector<Memlet> ordered;
  for (const nmodl::Variable* variable : variables) {
    for (const Memlet& element : instance.Find(variable->name)->elements) {
      if (std::count(unknowns.begin(), unknowns.end(), element) != 0) {
        ordered.push_back(element);
      }
    }
  }
  // Within a TABLE's block they are copies.
  return ordered.size() == unknowns.size() ? ordered : unknowns;
}

class DifferencedNewton {
 public:
  DifferencedNewton(Translator& translator, const System& system)
      : translator_(translator),
        builder_(translator.builder()),
        system_(system),
        unknowns_(InNeuronsOrder(translator.instance(), system.unknowns)) {}

  void Solve() {
    const auto size = std::ssize(unknowns_);
    if (!translator_.diagnostics().Grow(size * size, builder_.location())) {
      return;
    }
    std::vector<LinearRow> rows;
    for (const Memlet& residual : system_.residuals) {
      rows.push_back({{}, -builder_.Load(residual)});
      for (size_t j = 0; j < unknowns_.size(); ++j) {
        const Memlet slope = builder_.Local("slope", builder_.Real(0));
        rows.back().entries.emplace(j, builder_.Load(slope));
        jacobian_.push_back(slope);
      }
    }
    const std::optional<std::vector<Term>> updates =
        SolveLinearSystem(std::move(rows), Pivoting::kPartial,
                          translator_.diagnostics(), builder_.location());
    if (!updates) return;
    const Memlet change = builder_.Local("change", builder_.Real(1));
    Iterate(translator_, kMaxNewtonIterations, [&] {
      builder_.If(Greater(builder_.Load(change), kSmallChange),
                  [&] { Difference(); });
      Move(*updates, change);
      translator_.Repeat(system_.evaluation);
      Term done = AtMost(builder_.Load(change), kConverged);
      for (const Memlet& residual : system_.residuals) {
        done =
            And(done, Not(Greater(Abs(builder_.Load(residual)), kNegligible)));
      }
      return done;
    });
    translator_.Repeat(system_.evaluation);
  }

 private:
  // Runs 3j, 3j + 1 and 3j + 2 have unknown j above, below and at its value.
  // They are a loop, so that the block's code stands only once.
  void Difference() {
    const Memlet step = builder_.Local("probe", builder_.Real(0));
    const Memlet run = builder_.Local("run", builder_.Real(0));
    const auto is_run = [&](size_t j, int offset) {
      return Equal(builder_.Load(run), 3.0 * static_cast<double>(j) + offset);
    };
    const double runs = 3.0 * static_cast<double>(unknowns_.size());
    builder_.While(Less(builder_.Load(run), runs), [&] {
      const Term h = builder_.Load(step);
      for (size_t j = 0; j < unknowns_.size(); ++j) {
        const Term x = builder_.Load(unknowns_[j]);
        const Term probe =
            Call(Op::kMax, Abs(kProbedShare * x), builder_.Real(kProbeFloor));
        builder_.Set(step, Select(is_run(j, 0), probe, h));
        builder_.Set(unknowns_[j],
                     Select(Or(is_run(j, 0), is_run(j, 2)), x + h,
                            Select(is_run(j, 1), x - 2.0 * h, x)));
      }
      translator_.Repeat(system_.evaluation);
      for (size_t k = 0; k < jacobian_.size(); ++k) {
        const size_t j = k % unknowns_.size();
        const Term value =
            builder_.Load(system_.residuals[k / unknowns_.size()]);
        const Term kept = builder_.Load(jacobian_[k]);
        builder_.Set(
            jacobian_[k],
            Select(is_run(j, 0), value,
                   Select(is_run(j, 1), (kept - value) / (2.0 * h), kept)));
      }
      builder_.Set(run, builder_.Load(run) + 1.0);
    });
  }

  // Sets `change` to the largest share by which an unknown moves.
  void Move(const std::vector<Term>& updates, const Memlet& change) {
    std::vector<MapBuilder::Update> moves;
    Term largest = builder_.Real(0);
    for (size_t j = 0; j < unknowns_.size(); ++j) {
      const Term x = builder_.Load(unknowns_[j]);
      const Term share = Abs(updates[j] / x);
      largest = Select(
          And(Greater(Abs(x), kNegligible), Call(Op::kGt, share, largest)),
          share, largest);
      moves.emplace_back(unknowns_[j], x + updates[j]);
    }
    moves.emplace_back(change, largest);
    builder_.SetAll(moves);
  }

  Translator& translator_;
  MapBuilder& builder_;
  const System& system_;
  const std::vector<Memlet> unknowns_;
  std::vector<Memlet> jacobian_;  // Row by row.
};

}  // namespace

bool CarriesValues(const Translator& translator, const Block& evaluation) {
  Instance& instance = translator.instance();
  const Flow flow = AnalyzeFlow(translator.builder().graph(), evaluation);
  const auto is_carried = [&](const Memlet& place) {
    return flow.inputs.contains(place.data) &&
           flow.written.contains(place.data);
  };
  bool carries = is_carried(translator.voltage());
  for (const nmodl::Variable& variable : instance.module().variables) {
    const Slot* slot = instance.Find(variable.name);
    if (slot == nullptr) continue;
    for (const Memlet& element : slot->elements) {
      const std::optional<Memlet> rate = instance.FindRateOf(element);
      carries |= is_carried(element) || (rate && is_carried(*rate));
    }
  }
  return carries;
}

bool HasInfiniteSlopes(const Graph& graph, const System& system) {
  const ExprPool& exprs = graph.exprs();
  DataSet dependent;
  for (const Memlet& unknown : system.unknowns) dependent.insert(unknown.data);
  const auto depends = [&](ExprId id) {
    return LoadsAny(exprs, id,
                    [&](DataId data) { return dependent.contains(data); });
  };
  const auto is_root = [&](const Expr& expr) {
    if (expr.op != Op::kSqrt && expr.op != Op::kPow) return false;
    const std::optional<Value> power = exprs.AsConstant(expr.operands.back());
    return (expr.op == Op::kSqrt ||
            (power && power->real() > 0 && power->real() < 1)) &&
           depends(expr.operands[0]);
  };
  bool found = false;
  VisitStoresUntilStable(exprs, system.evaluation,
                         [&](const Store& store, absl::Span<const ExprId>) {
                           found |= exprs.Contains(store.value, is_root);
                           return depends(store.value) &&
                                  dependent.insert(store.target.data).second;
                         });
  return found;
}

void SolveByDifferences(Translator& translator, const System& system) {
  DifferencedNewton(translator, system).Solve();
}

void Iterate(Translator& translator, int limit,
             absl::FunctionRef<Term()> pass) {
  MapBuilder& builder = translator.builder();
  const Memlet done = builder.Local("done", builder.Bool(false));
  const Memlet count = builder.Local("iterations", builder.Real(0));
  const Term unfinished = Not(builder.Load(done));
  builder.While(And(unfinished, Less(builder.Load(count), limit)), [&] {
    builder.Set(done, pass());
    builder.Set(count, builder.Load(count) + 1.0);
  });
  builder.If(unfinished, [&] {
    translator.instance().Fail(
        builder,
        absl::StrCat("this SOLVE did not converge in ", limit,
                     " iterations; try a smaller dt, or rates without jumps"));
  });
}

}  // namespace mechfuse::lowering
