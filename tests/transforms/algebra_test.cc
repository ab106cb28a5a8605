// Each step of guarded algebra alone, on one formula. tests/python has the
// whole pass on random gates and at extreme inputs.
#include <cmath>
#include <string>

#include "absl/algorithm/container.h"
#include "gtest/gtest.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/evaluation.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/transforms/algebra/slope.h"
#include "mechfuse/transforms/algebra/steps.h"

namespace mechfuse {
namespace {

// The new value of a state x, as a formula of x and v.
class Formula {
 public:
  explicit Formula(const std::string& text)
      : graph_(Parse("scalar v: f64; scalar x: f64; x = " + text)),
        plain_(Roots(graph_.body()[0].As<State>()->body[0])[0]),
        formulas_(FormulasOf(graph_.exprs(), {plain_}, {}, {}, {})) {}

  Formulas& formulas() { return formulas_; }
  ExprId plain() const { return plain_; }
  ExprId quick() const { return formulas_.results().at(0); }
  ExprId state() { return graph_.Load(*graph_.FindData("x")); }

  ExprId RiskTerm() {
    const std::vector<ExprId> source = graph_.exprs().PostOrder({plain_});
    return RiskOf(graph_, formulas_, {source.begin(), source.end()}, {state()});
  }

  // Of the rewritten formula.
  int64_t Count(Op op, DataType type = DataType::kFloat64) const {
    return absl::c_count_if(
        graph_.exprs().PostOrder({quick()}), [&](ExprId id) {
          return formulas_[id].op == op && formulas_[id].type == type;
        });
  }

  double At(ExprId term, double v, double x = 0.25) const {
    return ValueGiven(graph_.exprs(), term,
                      [&](const Expr& load) {
                        return Value::Real(
                            graph_.data(load.data()).name == "v" ? v : x);
                      })
        ->real();
  }

  void ExpectUnchangedValues(double tolerance = 1e-13) const {
    for (const double v : {-90.0, -41.5, 0.5, 30.0}) {
      EXPECT_NEAR(At(quick(), v) / At(plain_, v), 1, tolerance) << "v = " << v;
    }
  }

 private:
  Graph graph_;
  ExprId plain_;
  Formulas formulas_;
};

TEST(Algebra, WhatFeedsARoundingIsExact) {
  Formula f("floor(v/49) + x/3");
  const Expr& sum = f.formulas()[f.plain()];
  EXPECT_TRUE(f.formulas().IsExact(f.formulas()[sum.operands[0]].operands[0]));
  EXPECT_FALSE(f.formulas().IsExact(sum.operands[1]));
}

TEST(Algebra, ASpecialCaseMovesIntoTheGuard) {
  Formula f("select(v == -38, v + 1e-4, v)*x");
  ApplyIdentities(f.formulas(), DataType::kFloat64);
  EXPECT_EQ(f.Count(Op::kSelect), 0);
  f.ExpectUnchangedValues();
  const ExprId risk = f.RiskTerm();
  EXPECT_LT(f.At(risk, -37), kRiskLimit);
  EXPECT_FALSE(f.At(risk, -38) < kRiskLimit);
}

TEST(Algebra, ARateWithAPoleBecomesExprelr) {
  Formula f("v/(exp(v) - 1)");
  ApplyIdentities(f.formulas(), DataType::kFloat64);
  EXPECT_EQ(f.Count(Op::kExprelr), 1);
  f.ExpectUnchangedValues();
}

TEST(Algebra, ExponentialsOfRelatedSlopesShareOne) {
  Formula related("exp(-(v + 40)/6) + exp((v + 35)/10)");
  Formula unrelated("exp(v/6) + exp(v/6.07)");
  for (Formula* f : {&related, &unrelated}) {
    ShareExponentials(f->formulas(), DataType::kFloat64);
    f->ExpectUnchangedValues();
  }
  EXPECT_EQ(related.Count(Op::kExp2), 1);
  EXPECT_EQ(unrelated.Count(Op::kExp2), 2);
  const ExprId risk = related.RiskTerm();
  EXPECT_LT(related.At(risk, 60), kRiskLimit);
  EXPECT_FALSE(related.At(risk, 1e4) < kRiskLimit);
}

TEST(Algebra, FractionsDivideOnceAndTheGuardTestsWhatCancelled) {
  Formula f("(2/x)/(v/x) + 3/(1 + exp(v/9))");
  FormFractions(f.formulas());
  EXPECT_EQ(f.Count(Op::kDiv), 1);
  f.ExpectUnchangedValues();
  const ExprId risk = f.RiskTerm();
  EXPECT_LT(f.At(risk, 5), kRiskLimit);
  for (const double x : {0.0, HUGE_VAL, std::nan("")}) {
    EXPECT_FALSE(f.At(risk, 5, x) < kRiskLimit) << "x = " << x;
  }
}

TEST(Algebra, OnlyTheIncrementOfAStateIsNarrowed) {
  Formula gate("x + (1/(1 + exp(v/9)) - x)/64");
  EXPECT_TRUE(NarrowRates(gate.formulas(), {gate.state()}));
  EXPECT_EQ(gate.Count(Op::kExp, DataType::kFloat32), 1);
  EXPECT_EQ(gate.formulas()[gate.quick()].op, Op::kAdd);
  EXPECT_EQ(gate.formulas()[gate.quick()].type, DataType::kFloat64);
  gate.ExpectUnchangedValues(1e-7);

  Formula total("x + exp(v/9)");
  EXPECT_FALSE(NarrowRates(total.formulas(), {total.state()}));
}

TEST(Algebra, OnlyALinearFunctionHasOneSlope) {
  const auto slope = [](Formula& f) {
    Formulas& terms = f.formulas();
    return SlopeOf(
        terms.exprs(), f.plain(),
        {[&](Op op, const ExprList& xs) { return terms.Make(op, xs); },
         [](ExprId) { return false; }, terms.Real(0), terms.Real(1)});
  };
  Formula linear("(x*(v + 0.001 - 50) - x*(v - 50))/0.001");
  ASSERT_TRUE(slope(linear));
  EXPECT_EQ(linear.At(*slope(linear), -65), 0.25);
  EXPECT_TRUE(std::isnan(linear.At(*slope(linear), HUGE_VAL)));
  Formula curved("(exp(v + 0.001) - exp(v))/0.001");
  EXPECT_FALSE(slope(curved));
}

}  // namespace
}  // namespace mechfuse
