// Each step's declared bound against the work that it really does.
#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "measure.h"
#include "mechfuse/codegen/common/work_bounds.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/graph/analysis/dataflow.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/graph/work_bounds.h"
#include "mechfuse/mechanisms/lowering/work_bounds.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/settings.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/rewrite.h"
#include "mechfuse/transforms/work_bounds.h"

namespace mechfuse {
namespace {

constexpr std::array kFields = {&Work::visits, &Work::workspace,
                                &Work::retained, &Work::output};
constexpr std::array kFieldNames = {"visits", "workspace", "retained",
                                    "output"};

// Fails where a bound is exceeded, and remembers how near each was approached.
class Ledger {
 public:
  void Enter(const std::string& step, const Work& bound, const Work& real) {
    for (size_t i = 0; i < kFields.size(); ++i) {
      const uint64_t most = (bound.*kFields[i]).value();
      const uint64_t used = (real.*kFields[i]).value();
      EXPECT_LE(used, most) << kFieldNames[i] << " of " << step;
      if (used == 0) continue;
      slack_[step][i].insert(static_cast<double>(most) /
                             static_cast<double>(used));
    }
  }

  // Every step, on what a random graph is and on what each pass makes of it.
  void Audit(Graph graph, const PassSettings& settings) {
    AuditAnalyses(graph);
    for (const Pass& pass : passes_) {
      Graph copy = graph;
      AuditPass(pass, settings, copy);
    }
    for (const Pass& pass : passes_) AuditPass(pass, settings, graph);
    AuditAnalyses(graph);
  }

  void AuditLowering(absl::Span<const Mechanism> mechanisms,
                     const LowerOptions& options) {
    const std::optional<Work> bound = WorkOfLowering(mechanisms, options);
    for (const auto lower : {Lower, LowerStandAlone}) {
      absl::StatusOr<Graph> graph;
      Work real = Measure([&] { graph = lower(mechanisms, options); });
      if (!graph.ok()) continue;
      ASSERT_TRUE(bound.has_value());
      real.output = TakeCensus(*graph).size();
      Enter("lowering", *bound, real);
    }
  }

  // On some input each bound must be within `factor` of the real work.
  void ExpectApproachedWithin(double factor) const {
    Print();
    for (const auto& [step, fields] : slack_) {
      for (size_t i = 0; i < fields.size(); ++i) {
        if (fields[i].empty()) continue;
        EXPECT_LE(*fields[i].begin(), factor)
            << kFieldNames[i] << " of " << step;
      }
    }
  }

  // The least and the median ratio of each bound to the real work.
  void Print() const {
    for (const auto& [step, fields] : slack_) {
      absl::PrintF("%-34s", step);
      for (size_t i = 0; i < fields.size(); ++i) {
        const std::multiset<double>& ratios = fields[i];
        if (ratios.empty()) continue;
        absl::PrintF(" %s %.0f/%.0f", kFieldNames[i], *ratios.begin(),
                     *std::next(ratios.begin(), std::ssize(ratios) / 2));
      }
      absl::PrintF("\n");
    }
  }

 private:
  void AuditPass(const Pass& pass, const PassSettings& settings, Graph& graph) {
    ASSERT_TRUE(pass.bound) << pass.name << " declares no bound";
    const Work bound = pass.bound(TakeCensus(graph), settings);
    std::vector<ReportEntry> entries;
    PassContext context(pass.name, settings, entries);
    Work real = Measure([&] { EXPECT_OK(pass.run(graph, context).status()); });
    real.output = TakeCensus(graph).size();
    Enter(pass.name, bound, real);
  }

  template <typename Step>
  void AuditStep(const std::string& name, const Work& bound, Step step) {
    std::optional<decltype(step())> result;
    Work real = Measure([&] { result.emplace(step()); });
    if constexpr (requires { (*result)->text; }) {
      real.output = (*result)->text.size();
    }
    Enter(name, bound, real);
  }

  void AuditAnalyses(Graph& graph) {
    const Census census = TakeCensus(graph);
    std::vector<const Block*> states;
    ForEachState(graph, [&](Block& block) { states.push_back(&block); });
    const auto of_states = [&](auto analyse) {
      std::vector<decltype(analyse(Block()))> results;
      for (const Block* block : states) results.push_back(analyse(*block));
      return results;
    };
    AuditStep("copying", WorkOfGraph(census), [&] { return graph; });
    AuditStep("validation", WorkOfValidation(census),
              [&] { return Validate(graph); });
    AuditStep("footprint", WorkOfFootprint(census),
              [&] { return Footprint(graph, graph.body()); });
    AuditStep("cost model", WorkOfCostModel(census),
              [&] { return CostOf(graph, graph.body()); });
    AuditStep("dataflow", WorkOfDataflow(census), [&] {
      return of_states([&](const Block& block) {
        auto dataflow = std::make_unique<Dataflow>(graph, block);
        dataflow->Order([](size_t node) { return node; });
        return dataflow;
      });
    });
    AuditStep("coverage", WorkOfCoverage(census),
              [&] { return Coverage(graph, graph.body(), {}); });
    AuditStep("cpu code", WorkOfGeneration(census, Target::kCpu),
              [&] { return GenerateCpu(graph, InstructionSet::kAvx512); });
    AuditStep("cuda code", WorkOfGeneration(census, Target::kCuda),
              [&] { return GenerateCuda(graph); });
  }

  const std::vector<Pass> passes_ = BuiltInPasses();
  std::map<std::string, std::array<std::multiset<double>, 4>> slack_;
};

PassSettings AcceptingAll(Target target) {
  return {.target = target,
          .policy = [](const Proposal&) { return Verdict(); }};
}

// `count` copies of `pattern`, in which # is the copy's number and ^ the next.
std::string Repeat(int count, absl::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) {
    text += absl::StrReplaceAll(
        pattern, {{"#", absl::StrCat(i)}, {"^", absl::StrCat(i + 1)}});
  }
  return text;
}

// Each makes some step do as much as its size allows.
std::vector<std::string> Adversaries(int k) {
  const std::string arrays = absl::StrCat(
      "symbol n, m, steps; array a: f64[n]; array b: f64[n]; scalar s: f64;",
      "array w: f64[n, m]; array idx: i32[n]; array wide: f64[n, 999];",
      Repeat(k + 1, "transient t#: f64[n]; transient u#: f64[n, m];"));
  const auto in_map = [](const std::string& body) {
    return absl::StrCat("map i in 0:n {", body, "}");
  };
  const std::string formula = "1" + Repeat(40, " + wide[i, #]");
  std::vector<std::string> bodies = {
      // Every access against every other.
      in_map(Repeat(k, "wide[i, #] = wide[i, ^];")),
      in_map(Repeat(k, "a[idx[i] + #] += b[i];")),
      // A chain that fuses, and one in which every search is long.
      Repeat(k, "map i in 0:n { t^[i] = t#[i] + a[i] };"),
      Repeat(k, "map i in 0:n { t^[i] = t#[idx[i]] + t0[i] };"),
      // Plans that are refused again after each one that is applied.
      Repeat(k, "map i in 0:n { t^[i] = t#[n - 1 - i] };"),
      Repeat(k,
             "map i in 0:n { t#[i] = 2*a[i] };"
             "map i in 0:n, j in 0:m { u#[i, j] = t#[i]*w[i, j] };"),
      Repeat(k, "map i in # % 8:n { t^[i] = t#[i] + 1 };"),
      Repeat(k, "map i in 0:n { t0[i] = a[i] };") +
          Repeat(k, "map i in 0:n { t^[i] = a[i] };"),
      Repeat(k / 2, "map i in 0:n { t#[i] = a[i] };") +
          Repeat(k / 2, "map i in 0:n { a[i] = t#[n - 1 - i] };"),
      Repeat(k,
             "map i in 0:n { t0[i] = 2*a[i] };"
             "map i in 0:n, j in 0:m { w[i, j] = t0[i] };") +
          Repeat(k,
                 "map i in 0:n { t^[i] = 2*a[i] };"
                 "map i in 0:n, j in 0:m { w[i, j] = t^[i] };"),
      // One consumer, which is rebuilt for each of its producers.
      Repeat(k, "map i in 0:n { t#[i] = 2*a[i] };") +
          "map i in 0:n, j in 0:m { w[i, j] = 1" + Repeat(k, " + t#[i]") +
          Repeat(4 * k, " + #") + "}",
      // Long formulas: some are refused again and again, and the others all
      // move into one consumer.
      Repeat(k, "map i in 0:n, j in 0:m { u#[i, j] = " + formula + " };") +
          Repeat(k, "map i in 0:n { t#[i] = " + formula + " };") +
          in_map("b[i] = 1" + Repeat(k, " + t#[n - 1 - i]") +
                 Repeat(40 * k, " + #")) +
          "; map i in 0:n, j in 0:m { w[i, j] = 1" + Repeat(k, " + u#[i, j]") +
          "}",
      // Each node beside a loop gets a map of its own.
      in_map(Repeat(8 * k, "for j in 0:m { s += 1 };")),
      // Rims on every side, which copy a long body.
      "map i in 0:n, j in 0:m {" + Repeat(k, "u#[i, j] = w[i, j];") +
          "}; map i in 1:n - 1, j in 1:m - 1 { w[i, j] = u0[i, j] }",
      Repeat(k, "t#[0] = s; map i in 0:n { a[i] = a[i]*t#[0] };"),
      // Every level of nesting looks through all that is below it.
      absl::StrCat(Repeat(k / 2, "for k# in 0:steps {"),
                   in_map("a[i] = a[i]*exp(s)"), Repeat(k / 2, "}")),
      absl::StrCat(Repeat(k / 2, "map k# in 0:m {"), Repeat(k / 2, "s += 1;"),
                   Repeat(k / 2, "}")),
      in_map(absl::StrCat(Repeat(k / 2, "if a[i] > # {"), "b[i] = 1",
                          Repeat(k / 2, "}"))),
      // Terms that double without sharing, that grow, and that all move.
      in_map(absl::StrCat("tasklet { let x0 = a[i];",
                          Repeat(k, "let x^ = x#*x# + x#;"), "b[i] = x", k,
                          "}")),
      in_map(Repeat(8 * k,
                    "wide[i, #] = select(a[i] > #, exp(exp(exp(a[i] + #))),"
                    "exp(exp(exp(b[i] + #))));")),
      in_map(Repeat(k, "t#[i] = exprelr(a[i]/^)/exprelr(b[i] + #);")),
      in_map(Repeat(k, "t#[i] = pow(pow(pow(a[i] + #, 7), 7), 7)/3;")),
      absl::StrCat("map i in 0:n, j in 0:m {",
                   Repeat(k, "u#[j, i] = exp(a[i] + #)*(s + #);"), "}"),
      Repeat(k, "state { s = s + # };")};
  const std::string row = "1" + Repeat(4 * k, " + wide[i, #]");
  const std::string window = "1" + Repeat(4 * k, " + t0[i + #]");
  const std::vector<std::string> nests = {
      "for i in 0:n { a[i] = s }",
      "for i in 0:n { wide[i, 0] = " + row + " }",
      "for i in 1:n { a[i] = a[i - 1] }",
      in_map("map j in 0:m { w[i, j] = s }"),
      Repeat(k, in_map("map j in 0:i { w[i, j] = s }") + ";"),
      in_map("for j in 0:m { a[i] += w[i, j] }") +
          Repeat(1, "; map i in 0:n, j in 0:m { u#[i, j] = a[n - 1 - i] }"),
      absl::StrCat("map i in 1:n { t0[i] = 1", Repeat(80, " + a[i - #]"),
                   " }; s = t0[1]"),
      in_map("map j in 0:m {" + Repeat(k, "w[i, j] += w[i, j]*#;") + "}"),
      in_map("for j in 0:m { a[i] += w[i, j] }"),
      in_map("for j in 1:m { w[i, j] = w[i, j - 1] }"),
      in_map("map j in 0:3 { wide[i, j] = " + Repeat(k, "u#[i, 0] + ") + "s }"),
      in_map("map j in 0:n { a[i] += u0[j, 0] }"),
      "array x: f64[n, 3]; map i in 0:n, j in 0:n { a[i] += x[j, 0] }",
      in_map("t0[i] = 2*a[i]") + "; map i in 1:n { b[i] = t0[i - 1]" +
          Repeat(20 * k, " + s") + "}",
      "map i in 1:n { t0[i] = 1" + Repeat(40 * k, " + a[i - #]") + " }",
      in_map("for j in 0:m { t0[i] += w[i, j] }") +
          "; map i in 0:n, j in 0:m { w[i, j] = " +
          Repeat(8 * k, "t0[i]*# + ") + "1 }",
      in_map("for j in 0:m { t0[i] += w[i, j] }") +
          "; map p in 0:n, j in 0:m { w[p, j] = " +
          Repeat(8 * k, "t0[p]*# + ") + "1 }",
      in_map("s += a[i]"),
      in_map(Repeat(k, "wide[0, #] += a[i];")),
      "map i in 0:n, j in 0:m { a[i] += w[i, j] }",
      "map i in 0:n, j in 0:m {" + Repeat(k, "wide[i, #] += w[i, j];") + "}",
      "map i in 0:n, j in 0:m { for k in 0:n { w[i, j] += u0[k, j] } }",
      "map i in 0:n, j in 0:m { for k in 0:n { u1[i, j] = u0[k, j] } }",
      in_map("for j in 0:m { a[i] += w[i, j] }") +
          "; map i in 0:n, j in 0:m { w[i, j] = a[i] }",
      "map i in 0:n, j in 0:m { u0[i, j] = s; w[i, j] = u0[i, j] };" +
          in_map("for j in 0:m { u1[i, j] = s }; a[i] = u1[i, 0]"),
      absl::StrCat("map i in 1:n { t0[i] = ", Repeat(k, "b[i - 1]*# + "), row,
                   " }; s = t0[1]"),
      absl::StrCat(in_map("t0[i] = exp(a[i])"), "; map i in 0:n - ", 4 * k,
                   " { b[i] = ", window, " }"),
      absl::StrCat("for k in 0:steps {", in_map("t0[i] = a[n - 1 - i]"), ";",
                   in_map("a[i] = t0[i]"), "}")};
  bodies.insert(bodies.end(), nests.begin(), nests.end());
  for (std::string& body : bodies) body.insert(0, arrays);
  return bodies;
}

TEST(Bounds, HoldAndAreApproached) {
  Ledger ledger;
  for (const uint64_t seed : Seeds(40)) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    ledger.Audit(RandomGraph(seed, Numerics::kAnyOperation),
                 AcceptingAll(seed % 2 == 0 ? Target::kCpu : Target::kCuda));
  }
  for (const int size : {2, 24}) {
    for (const std::string& text : Adversaries(size)) {
      SCOPED_TRACE(text.substr(text.size() - 70));
      PassSettings settings = AcceptingAll(Target::kCuda);
      ledger.Audit(Parse(text), settings);
      settings.target = Target::kCpu;
      settings.constants = {{"b", 1}};
      if (text.find("b[i] = ") != std::string::npos) settings.constants.clear();
      ledger.Audit(Parse(text), settings);
    }
  }
  ledger.ExpectApproachedWithin(100);
}

// With `k` states in a ring, so that elimination fills in, and calls that
// double at each of `k`/4 levels.
Mechanism Demanding(absl::string_view name, int k) {
  return *ParseMechanism(absl::StrCat(
      "NEURON { SUFFIX ", name, " USEION ca READ cai WRITE ica GLOBAL rate }\n",
      "ASSIGNED { v cai ica rate }\nSTATE {", Repeat(k + 1, " c#"), " }\n",
      "BREAKPOINT { SOLVE scheme METHOD sparse\n ica = c0*cai }\n",
      "KINETIC scheme { rates(v)\n", Repeat(k, "~ c# <-> c^ (rate, 2)\n"),
      "~ c", k, " <-> c0 (1, rate) }\n",
      "PROCEDURE rates(v) { TABLE rate FROM -99 TO 99 WITH 9\n rate = f0(v) "
      "}\n",
      Repeat(k / 4, "FUNCTION f#(x) { f# = f^(x) + f^(x + 1) }\n"),
      "FUNCTION f", k / 4, "(x) { f", k / 4, " = exp(x) }\n"));
}

TEST(Bounds, HoldForLowering) {
  Ledger ledger;
  const Mechanism small = Demanding("small", 1);
  std::vector<Mechanism> many = {Demanding("large", 24)};
  for (int i = 0; i < 30; ++i) {
    many.push_back(*Derive(small, absl::StrCat("copy", i),
                           {{"ca", absl::StrCat("ion", i)}}));
  }
  for (const bool use_tables : {true, false}) {
    const LowerOptions options{use_tables, /*ion_conductances=*/true};
    ledger.AuditLowering({}, options);
    ledger.AuditLowering({small}, options);
    ledger.AuditLowering({many[0]}, options);
    ledger.AuditLowering(many, options);
  }
  ledger.ExpectApproachedWithin(100);
}

TEST_F(PublishedDataTest, BoundsHoldForPublishedMechanisms) {
  namespace fs = std::filesystem;
  std::map<fs::path, std::vector<Mechanism>> by_folder;
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::recursive_directory_iterator(DataFolder() / "corpus")) {
    if (entry.path().extension() == ".mod") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  Ledger ledger;
  for (size_t i = 0; i < files.size(); i += 8) {
    SCOPED_TRACE(files[i]);
    const CheckResult result = CheckFile(files[i]);
    if (!result.ok()) continue;
    ledger.AuditLowering({*result.mechanism}, {});
    ledger.AuditLowering({*result.mechanism}, {.use_tables = false});
    by_folder[files[i].parent_path()].push_back(*result.mechanism);
  }
  ASSERT_FALSE(by_folder.empty());
  int audited = 0;
  for (const auto& [folder, mechanisms] : by_folder) {
    SCOPED_TRACE(folder);
    ledger.AuditLowering(mechanisms, {});
    const absl::StatusOr<Graph> graph = LowerStandAlone(mechanisms);
    if (graph.ok() && ++audited <= 6) ledger.Audit(*graph, {});
  }
  ledger.Print();
}

}  // namespace
}  // namespace mechfuse
