// The language and the two simulators' rules, against values worked out by
// hand.
#include <cmath>
#include <numeric>
#include <string>

#include "../bench.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/validator.h"

namespace mechfuse {
namespace {

using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr double kDt = 0.025;
constexpr char kHead[] =
    "NEURON { SUFFIX m RANGE p, r }\nPARAMETER { p = 2 }\nASSIGNED { r }\n";

// A mechanism whose states x and y start at 1 and 0.
std::string Solving(const std::string& method, const std::string& block) {
  return absl::StrCat(kHead, "STATE { x y }\nINITIAL { x = 1  y = 0 }\n",
                      "BREAKPOINT {\nSOLVE s ", method, "\n}\n", block);
}

// What INITIAL leaves in r.
double Result(const std::string& initial, const std::string& rest = "") {
  return Bench({Neuron(
                   absl::StrCat(kHead, "INITIAL {\n", initial, "\n}\n", rest))})
      .After(0)["m.r"];
}

double Pade(double z) { return (2 + z) / (2 - z); }

TEST(Language, RunsLoopsAndIndexesArrays) {
  EXPECT_EQ(Result("LOCAL a[4] FROM k = 0 TO 3 { a[k] = k/2\n"
                   "if (k > 0 && a[k - 1] >= 0) { r = r + a[k - 1] } }"),
            1.5);
  EXPECT_EQ(Result("LOCAL a[4] FROM k = 0 TO p + 1 { a[k] = k*k }\n"
                   "r = a[p] + a[3/p*2]*10"),
            44);
  EXPECT_EQ(Result("FROM k = 1 TO 9 BY 4 { r = 10*r + k }"), 159);
  EXPECT_EQ(
      Result("r = 1 WHILE (f(r) < 100) { r = r*p }", "FUNCTION f(x) { f = x }"),
      128);
}

TEST(Language, EvaluatesTheRightOfALogicalOperatorOnlyIfNeeded) {
  EXPECT_EQ(
      Result("if (p > 5 && f()) {} if (p < 5 || f()) {} if (p < 5 && f()) {}",
             "FUNCTION f() { r = r + 1  f = 1 }"),
      1);
}

TEST(Language, LeavesABlockAtReturn) {
  const std::string leave = "\nVERBATIM\nreturn 0;\nENDVERBATIM\n";
  EXPECT_EQ(Result("f(1) f(9) r = r + 100",
                   "PROCEDURE f(n) { FROM k = 0 TO 3 { if (k > n*p/2) {" +
                       leave + "} r = r + 1 } r = r + 10" + leave + "r = 0 }"),
            116);
}

TEST(Language, ClampsExpAndRoundsDefaultsAsNeuronDoes) {
  EXPECT_EQ(Result("r = exp(400*p)"), std::exp(700.0));
  EXPECT_EQ(Result("r = exp(-351*p)"), 0);
  const std::string precise = "PARAMETER { q = 1.23456789 }";
  EXPECT_EQ(Result("r = q", precise), 1.23457);
  EXPECT_THAT(Diagnostics(kHead + precise),
              HasSubstr("m.mod:4:13: warning: NEURON rounds"));
  EXPECT_EQ(
      Arbor(kHead + precise + "BREAKPOINT {}").parameters[1].default_value,
      1.23456789);
}

TEST(Language, ReportsFaultsOfOneCellAtRunTime) {
  for (const auto& [initial, message] :
       {std::pair("LOCAL a[3] FROM k = 0 TO 2 { a[k] = k } r = a[p]",
                  "an index is outside 'a', which has 3 elements"),
        std::pair("WHILE (p > 2) { }", "this loop did not end")}) {
    const Bench cells(
        {Neuron(absl::StrCat(kHead, "INITIAL { ", initial, " }"))}, {.size = 3},
        Backend::kUnoptimized);
    ASSERT_OK(cells->Set("m.p", {1, 3, 2}));
    EXPECT_THAT(MessageOf(cells->Initialize()),
                AllOf(HasSubstr("m.mod:4:"), HasSubstr(message),
                      HasSubstr("(cell 1)")));
  }
}

TEST(Language, RefusesWhatItCannotExpressAtItsLine) {
  std::string doubling = "INITIAL { r = f0(p) }";
  std::string deep = doubling;
  for (int k = 0; k < 50; ++k) {
    absl::StrAppend(&doubling, " FUNCTION f", k, "(x) { f", k, " = f", k + 1,
                    "(x) + f", k + 1, "(x) }");
    absl::StrAppend(&deep, " FUNCTION f", k,
                    "(x) { if (x) { if (x) { if (x) { if (x) { f", k, " = f",
                    k + 1, "(x) } } } } }");
  }
  const std::string last = " FUNCTION f50(x) { f50 = x }";
  const std::pair<std::string, std::string> cases[] = {
      {doubling + last, "grow this mechanism beyond 500000"},
      {deep + last, "nested too deeply"},
      {"INITIAL { FROM k = 0 TO 2000000000 { } }", "grow this mechanism"},
      {"INITIAL { FROM k = 0 TO 2 BY 0 { } }", "at least 1"},
      {"INITIAL { LOCAL a[2] FROM k = 0 TO 2 { a[k] = 1 } }",
       "index 2 is outside 'a'"},
      {"INITIAL { dt = 1 }", "'dt'"},
      {"INITIAL { celsius = 1 }", "'celsius'"},
      {"STATE { x y } INITIAL { SOLVE s } LINEAR s { ~ x*y = 1 ~ x = y }",
       "not linear"},
      {"STATE { x y } INITIAL { SOLVE s } LINEAR s { ~ x + y = 1 }",
       "equations"},
      {"INITIAL { r = f(1) } FUNCTION f(x) { TABLE FROM 0 TO p WITH 2 f = x }",
       "bounds of a TABLE"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(
        Diagnostics(kHead + text),
        AllOf(HasSubstr("m.mod:4:"), HasSubstr("error: "), HasSubstr(message)));
  }
}

TEST(Solvers, CnexpIsExponentialInNeuronAndPadeInArbor) {
  const std::string text =
      Solving("METHOD cnexp", "DERIVATIVE s {\nx' = -p*x\ny' = (3 - y)/p\n}");
  const Bench neuron({Neuron(text)});
  EXPECT_NEAR(neuron.After(1)["m.x"], std::exp(-2 * kDt), 1e-15);
  EXPECT_NEAR(neuron["m.y"], 3 - 3 * std::exp(-kDt / 2), 1e-15);
  const Bench arbor({Arbor(text)});
  EXPECT_NEAR(arbor.After(1)["m.x"], Pade(-2 * kDt), 1e-15);
  EXPECT_NEAR(arbor["m.y"], 3 - 3 * Pade(-kDt / 2), 1e-15);
}

TEST(Solvers, CnexpFollowsNeuronIntoItsTrapsAndSaysSo) {
  const std::string product =
      Solving("METHOD cnexp", "DERIVATIVE s { x' = x*(3 - x) }");
  EXPECT_NEAR(Bench({Neuron(product)}).After(1)["m.x"], std::exp(kDt), 1e-15);
  EXPECT_THAT(Diagnostics(product),
              HasSubstr("m.mod:9:16: warning: this equation is not linear"));
  EXPECT_THAT(Diagnostics(product, Semantics::kArbor),
              HasSubstr("error: Arbor's cnexp"));

  const std::string divisor =
      Solving("METHOD cnexp", "DERIVATIVE s { x' = 1/x }");
  EXPECT_NEAR(Bench({Neuron(divisor)}).After(1)["m.x"],
              (1 + std::sqrt(1 + 4 * kDt)) / 2, 1e-12);
  EXPECT_THAT(Diagnostics(divisor), HasSubstr("solved by derivimplicit"));
}

TEST(Solvers, ExplicitMethodsHaveTheirOrder) {
  const std::string spring = "DERIVATIVE s { x' = -y  y' = x }";
  const Bench euler({Neuron(Solving("METHOD euler", spring))});
  EXPECT_DOUBLE_EQ(euler.After(2)["m.x"], 1 - kDt * kDt);
  EXPECT_NEAR(Bench({Neuron(Solving("METHOD runge", spring))}).After(40)["m.y"],
              std::sin(1), 1e-8);
}

TEST(Solvers, DerivimplicitDifferentiatesThroughCallsAndBranches) {
  const Bench cells(
      {Neuron(Solving(
          "METHOD derivimplicit",
          "DERIVATIVE s { r = f(x)  x' = -r  y' = r - y }\n"
          "FUNCTION f(u) { if (u > 0) { f = p*u^2 } else { f = 0 } }"))},
      {.size = 3});
  ASSERT_OK(cells->Set("m.p", {0, 2, 4000}));
  cells.After(1);
  for (int c = 0; c < 3; ++c) {
    const double x = cells.All("m.x")[c];
    const double r = cells.All("m.p")[c] * x * x;
    EXPECT_NEAR(cells.All("m.r")[c], r, 1e-12);
    EXPECT_NEAR((x - 1) / kDt, -r, 1e-8);
    EXPECT_NEAR(cells.All("m.y")[c], kDt * r / (1 + kDt), 1e-9);
  }
}

TEST(Solvers, LinearImplicitStepsNeedNoLoop) {
  const auto text_of = [](const std::string& block) {
    return ToString(
        OrDie(Lower({Neuron(Solving("METHOD derivimplicit", block))})));
  };
  EXPECT_THAT(text_of("DERIVATIVE s { if (v > 0) { r = p } else { r = 1 } x' = "
                      "y - r*x  y' = x/p }"),
              Not(HasSubstr("while")));
  EXPECT_THAT(
      text_of("DERIVATIVE s { if (x > 0) { r = p } else { r = 1 } x' = -r }"),
      HasSubstr("while"));
}

TEST(Solvers, FailureToConvergeNamesMechanismLineAndCell) {
  const Bench cells(
      {Neuron(Solving("METHOD derivimplicit", "DERIVATIVE s { x' = p*x*x }"))},
      {.size = 3});
  ASSERT_OK(cells->Set("m.p", {1, 1, 1000}));
  EXPECT_THAT(MessageOf(cells->Run(1)),
              HasSubstr("m.mod:7:1: error: in 'm', this SOLVE did not converge "
                        "in 50 iterations; try a smaller dt, or rates without "
                        "jumps (cell 2)"));
  EXPECT_THAT(MessageOf(cells->Run(1)), HasSubstr("initialise again"));
  ASSERT_OK(cells->Set("m.p", 1));
  ASSERT_OK(cells->Initialize());
  EXPECT_GT(cells.After(1)["m.x"], 1);
}

TEST(Solvers, SchemesHeedVolumesSourcesAndFluxes) {
  const Bench cell(
      {Neuron(Solving("METHOD sparse",
                      "KINETIC s { COMPARTMENT 2 {x} COMPARTMENT 5 {y}\n"
                      "~ x <-> y (3, 7)  r = f_flux - b_flux  ~ y << (p) }"))});
  const double x = cell.After(1)["m.x"];
  const double y = cell["m.y"];
  EXPECT_NEAR(cell["m.r"], 3 * x - 7 * y, 1e-14);
  EXPECT_NEAR(2 * (x - 1) / kDt, -cell["m.r"], 1e-13);
  EXPECT_NEAR(5 * y / kDt, cell["m.r"] + 2, 1e-13);
}

TEST(Solvers, ArborTakesThreeNewtonStepsAndDropsConserve) {
  const std::string text =
      Solving("METHOD sparse",
              "KINETIC s {\n~ 2x <-> y (400, 0)\nCONSERVE x + 2y = 7\n}");
  double x = 1;
  for (int k = 0; k < 3; ++k) {
    x -= (x - 1 + 800 * kDt * x * x) / (1 + 1600 * kDt * x);
  }
  EXPECT_NEAR(Bench({Arbor(text)}).After(1)["m.x"], x, 1e-14);
  EXPECT_THAT(Diagnostics(text, Semantics::kArbor),
              HasSubstr("Arbor ignores CONSERVE"));
  const Bench neuron({Neuron(text)});
  neuron.After(1);
  EXPECT_NEAR(neuron["m.x"] + 2 * neuron["m.y"], 7, 1e-12);
}

TEST(Solvers, AlgebraicSystemsPivot) {
  const std::string linear =
      Solving("", "LINEAR s { ~ (p - 2)*x + y = 3  ~ x + y = 8 }");
  const Bench cells({Neuron(linear)}, {.size = 2});
  ASSERT_OK(cells->Set("m.p", {2, 4}));
  EXPECT_THAT(cells.After(1).All("m.x"), ElementsAre(5, -5));
  ASSERT_OK(cells->Set("m.p", 3));
  EXPECT_THAT(MessageOf(cells->Run(1)), HasSubstr("no finite solution"));

  const Bench circle(
      {Neuron(Solving("", "NONLINEAR s { ~ y = x/2  ~ x^2 + y^2 = p }"))});
  EXPECT_NEAR(circle.After(1)["m.x"], std::sqrt(1.6), 1e-12);
}

TEST(Solvers, WhiteNoiseDiffusesAndDependsOnTheSeedAlone) {
  const Mechanism walk =
      Arbor(Solving("METHOD stochastic",
                    "WHITE_NOISE { W }\nDERIVATIVE s {\ny' = 1 + p*W\n}"));
  const auto positions = [&](uint32_t seed, Backend backend) {
    return Bench({walk}, {.size = 2000, .seed = seed}, backend)
        .After(10)
        .All("m.y");
  };
  const std::vector<double> y = positions(1, Backend::kInterpreter);
  const double mean = std::reduce(y.begin(), y.end()) / 2000;
  EXPECT_NEAR(mean, 0.25, 0.07);
  EXPECT_NEAR(std::inner_product(y.begin(), y.end(), y.begin(), 0.0) / 2000 -
                  mean * mean,
              1, 0.1);
  EXPECT_NEAR(
      std::inner_product(y.begin() + 1, y.end(), y.begin(), 0.0) / 2000 -
          mean * mean,
      0, 0.07);
  EXPECT_THAT(positions(1, Backend::kOptimized),
              testing::Pointwise(DoubleNear(1e-12), y));
  EXPECT_NE(positions(2, Backend::kInterpreter), y);
}

constexpr char kTabled[] =
    "NEURON { SUFFIX m RANGE r, factor, shift GLOBAL scale }\n"
    "PARAMETER { scale = 1  shift = 0 }\nASSIGNED { r factor }\n"
    "BREAKPOINT { f(v) }\nPROCEDURE f(u) { TABLE r DEPEND celsius FROM 0 TO 4 "
    "WITH 2\n"
    "factor = celsius  r = scale*u*u";

TEST(Tables, InterpolateClampAndFollowWhatTheyRead) {
  const Mechanism tabled = Neuron(std::string(kTabled) + " }");
  const Bench cells({tabled}, {.size = 4, .celsius = 20, .cm = 1e30});
  ASSERT_OK(cells->Set("v_init", {-1, 1, 3, 9}));
  EXPECT_THAT(MessageOf(cells->Set("m.factor", 1)), HasSubstr("cannot set"));
  EXPECT_THAT(cells.After(1).All("m.r"), ElementsAre(0, 2, 10, 16));
  EXPECT_THAT(cells.All("m.factor"), testing::Each(20));
  ASSERT_OK(cells->Set("m.scale", 2));
  EXPECT_THAT(cells.After(1).All("m.r"), ElementsAre(0, 4, 20, 32));

  const Bench exact({tabled}, {.v_init = 9, .lowering = {.use_tables = false}});
  EXPECT_EQ(exact.After(1)["m.r"], 81);
}

TEST(Tables, HonourEachCellsParameters) {
  const std::string text = std::string(kTabled) + " + shift }";
  const Bench cells({Neuron(text)}, {.size = 2, .v_init = 3});
  ASSERT_OK(cells->Set("m.shift", {0, 100}));
  EXPECT_THAT(cells.After(1).All("m.r"), ElementsAre(10, 110));
}

TEST(Tables, FunctionTablesTakeTheHostsValues) {
  const Bench cells(
      {Neuron(absl::StrCat(
          kHead, "FUNCTION_TABLE f(a, b)\nBREAKPOINT { r = f(p, 5) }"))},
      {.size = 4});
  EXPECT_THAT(MessageOf(cells->Initialize()),
              HasSubstr("'m.f' has not been given"));
  EXPECT_THAT(MessageOf(cells->SetFunctionTable("m.f", {{1, 1}, {0}}, {1, 2})),
              HasSubstr("increasing"));
  ASSERT_OK(cells->SetFunctionTable("m.f", {{0, 1, 5}, {0, 10}},
                                    {0, 2, 10, 12, 30, 32}));
  ASSERT_OK(cells->Set("m.p", {-3, 0.5, 2, 7}));
  EXPECT_THAT(cells.After(1).All("m.r"), ElementsAre(1, 6, 16, 31));
  ASSERT_OK(cells->SetFunctionTable("m.f", {}, {4}));
  EXPECT_THAT(cells.After(1).All("m.r"), testing::Each(4));
}

TEST(Currents, NeuronRunsBreakpointTwiceAndArborDifferentiatesItsText) {
  const auto with = [](const std::string& current) {
    return "NEURON { SUFFIX m NONSPECIFIC_CURRENT i RANGE n }\nASSIGNED { n }\n"
           "INITIAL { n = 0 }\n"
           "FUNCTION f(v) { f = 3*v }\nBREAKPOINT {\nLOCAL d\nd = v\nn = n + "
           "1\ni = " +
           current + "\n}";
  };
  const Bench neuron({Neuron(with("d*v"))});
  EXPECT_EQ(neuron.After(1)["m.n"], 4);
  EXPECT_NEAR(neuron["g"], -130 + 0.001, 1e-8);
  for (const auto& [current, g] :
       {std::pair("d*v", -65), {"f(v)", 3}, {"2*f(v)", 0}, {"fabs(n)*v", 0}}) {
    const Bench arbor({Arbor(with(current))});
    EXPECT_EQ(arbor.After(1)["g"], g) << current;
    EXPECT_EQ(arbor["m.n"], 1);
    EXPECT_EQ(
        Diagnostics(with(current), Semantics::kArbor).find("no conductance") !=
            std::string::npos,
        g == 0);
  }
  const Bench stated({Neuron(with("d*v\nCONDUCTANCE d"))});
  EXPECT_EQ(stated.After(0)["g"], -65);
  EXPECT_EQ(stated["m.n"], 1);
}

TEST(Currents, PointsScaleByAreaAndElectrodesDepolarise) {
  const Bench cell({Neuron("NEURON { POINT_PROCESS a ELECTRODE_CURRENT i } "
                           "BREAKPOINT { i = 0.3 }"),
                    Neuron("NEURON { POINT_PROCESS b USEION k WRITE ik } "
                           "BREAKPOINT { v = 0  ik = 0.1 }")},
                   {.area = 200});
  EXPECT_DOUBLE_EQ(cell.After(1)["ik"], 0.05);
  EXPECT_DOUBLE_EQ(cell["i"], 0.05);
  EXPECT_DOUBLE_EQ(cell["v"], -65 + 0.1 * kDt * 1000);
}

std::string Pool(const std::string& name, const std::string& update) {
  return "NEURON { SUFFIX " + name +
         " USEION ca READ cai WRITE cai } BREAKPOINT { cai = " + update + " }";
}

double Nernst(double inside) {
  return 1000 * 8.31446261815324 * 279.45 / 2 / 96485.33212331001 *
         std::log(2 / inside);
}

TEST(Ions, FollowNeuronsStylesAndOrder) {
  const Mechanism potential = Neuron(
      "NEURON { SUFFIX e USEION ca READ eca RANGE r } ASSIGNED { r } "
      "BREAKPOINT { r = eca }");
  const Mechanism reader = Neuron(
      "NEURON { SUFFIX c USEION ca READ cai RANGE r } ASSIGNED { r } "
      "BREAKPOINT { r = cai }");
  const Bench fixed({potential});
  ASSERT_OK(fixed->Set("eca", 99));
  EXPECT_EQ(fixed.After(1)["e.r"], 99);

  const Bench once({potential, reader});
  ASSERT_OK(once->Set("cai", 1));
  EXPECT_NEAR(once.After(1)["e.r"], Nernst(1), 1e-12);

  const Bench held({potential, reader});
  ASSERT_OK(held->Set("eca", 99));
  EXPECT_EQ(held.After(1)["e.r"], 99);

  const Bench moving({potential, reader, Neuron(Pool("a", "cai + 1")),
                      Neuron(Pool("b", "2*cai"))});
  ASSERT_OK(moving->Set("cai", 3));
  EXPECT_EQ(moving["cai0"], 3);
  EXPECT_THAT(MessageOf(moving->Set("eca", 99)), HasSubstr("computes it anew"));
  ASSERT_OK(moving->Set("cai0", 1));
  EXPECT_EQ(moving.After(2)["c.r"], 7);
  EXPECT_NEAR(moving["e.r"], Nernst(3), 1e-12);
}

TEST(Ions, ArborPublishesConcentrationsAfterAllStates) {
  const std::string pool =
      "NEURON { SUFFIX a USEION ca WRITE cai }\nSTATE { cai }\nINITIAL { cai = "
      "1 }\n"
      "BREAKPOINT {\nSOLVE s METHOD cnexp\n}\nDERIVATIVE s { cai' = 40 }";
  const std::string reader =
      "NEURON { SUFFIX z USEION ca READ cai, eca }\nSTATE { first seen "
      "}\nINITIAL { first = cai }\n"
      "BREAKPOINT {\nSOLVE s\n}\nPROCEDURE s() { seen = cai }";
  const Mechanism nernst =
      OrDie(Derive(Arbor("NEURON { SUFFIX rev USEION x READ xi WRITE ex "
                         "VALENCE z }\nBREAKPOINT { ex = z*xi }"),
                   "rev_ca", {{"x", "ca"}}));
  EXPECT_EQ(nernst.kind, MechanismKind::kReversalPotential);
  const Bench arbor({Arbor(reader), Arbor(pool), nernst});
  EXPECT_EQ(arbor.After(2)["z.first"], 1);
  EXPECT_EQ(arbor["z.seen"], 2);
  EXPECT_EQ(arbor["cai"], 3);
  EXPECT_EQ(arbor["eca"], 4);

  const Bench mixed({Neuron(reader), Arbor(pool)});
  EXPECT_EQ(mixed.After(2)["z.seen"], 3);
  EXPECT_NEAR(mixed["eca"], Nernst(2), 1e-12);
  EXPECT_THAT(MessageOf(Lower({Arbor(pool), OrDie(Derive(Arbor(pool), "b"))})),
              HasSubstr("'cai' is written by both 'a'"));
}

TEST(Ions, ArborsReversalMechanismsDoNothingElse) {
  const std::string text =
      "NEURON { SUFFIX m USEION k WRITE ek, ik } BREAKPOINT { ek = 1  ik = 2 }";
  EXPECT_THAT(Diagnostics(text, Semantics::kArbor),
              HasSubstr("cannot also compute 'ik'"));
  EXPECT_EQ(Bench({Neuron(text)}).After(1)["ek"], 1);
}

TEST(Ions, ValenceMustBeKnownAndAgreed) {
  const auto user = [](const std::string& name, const std::string& valence) {
    return Neuron("NEURON { SUFFIX " + name + " USEION cl READ cli, ecl " +
                  valence + " }");
  };
  EXPECT_THAT(MessageOf(Bench({user("a", "")})->Initialize()),
              HasSubstr("'cl_valence' must be set"));
  const Bench cell({user("a", ""), user("b", "VALENCE -1")});
  ASSERT_OK(cell->Set("clo", 2));
  EXPECT_NEAR(cell.After(0)["ecl"], -2 * Nernst(1), 1e-12);
  EXPECT_THAT(
      MessageOf(Lower({user("a", "VALENCE 1"), user("b", "VALENCE -1")})),
      HasSubstr("already has 1"));
}

TEST(Hooks, RunInNeuronsOrderAndAtItsTimes) {
  const Bench cell({Neuron(
      "NEURON { SUFFIX m NONSPECIFIC_CURRENT i RANGE log, a, b }\nASSIGNED { "
      "log a b }\n"
      "PROCEDURE say(k) { log = 10*log + k }\nPROCEDURE s() { say(6) b = t }\n"
      "BEFORE INITIAL { say(1) } INITIAL { say(2) } AFTER INITIAL { say(3) }\n"
      "BEFORE BREAKPOINT { say(4) } BREAKPOINT { SOLVE s METHOD after_cvode  "
      "say(5) a = t  i = 0 }\n"
      "AFTER SOLVE { say(7) } BEFORE STEP { say(8) }")});
  EXPECT_EQ(cell.After(1)["m.log"], 1234558'455678);
  EXPECT_EQ(cell["m.a"], kDt / 2);
  EXPECT_EQ(cell["m.b"], kDt);
}

TEST(Warnings, NameAnIndexThatIsSlowToRun) {
  const auto with = [](int length) {
    return Diagnostics(absl::StrCat(kHead, "ASSIGNED { w[", length, "] }\n",
                                    "BREAKPOINT { r = w[p] }"));
  };
  EXPECT_EQ(with(100), "");
  EXPECT_THAT(with(101), HasSubstr("m.mod:5:18: warning: a computed index"));
}

TEST(Storage, KeepsOnlyWhatMayCarryAValue) {
  const std::string text =
      "NEURON { SUFFIX m GLOBAL scratch, same, differs RANGE shown }\n"
      "ASSIGNED { scratch same differs shown sometimes }\nLOCAL top\n"
      "INITIAL { same = celsius  differs = v }\n"
      "BREAKPOINT { scratch = v  top = scratch  if (v > 0) { sometimes = 1 }\n"
      "shown = top + same + sometimes\nshown = differs }";
  const Graph graph = OrDie(Lower({Neuron(text)}));
  ASSERT_OK(Validate(graph));
  std::vector<std::string> transients;
  for (const DataId data : graph.DataIds(Storage::kTransient)) {
    transients.push_back(graph.data(data).name);
  }
  EXPECT_THAT(transients, ElementsAre("m.scratch", "m.top"));
}

}  // namespace
}  // namespace mechfuse
