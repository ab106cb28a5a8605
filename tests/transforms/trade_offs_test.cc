// Plans that are legal but that a pass advises against, and those that it gives
// up to bound its own work. Neither is reported as a refusal.
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {
namespace {

// The pass's first entry whose message has `words`. Checks the results too.
ReportEntry EntryOf(const std::string& pass, const std::string& body,
                    absl::string_view words, const Policy& policy) {
  const Graph graph = Parse(R"(symbol n, m; array a: f64[n]; array b: f64[n]
    array p: f64[n, m]; transient t: f64[n]
  )" + body);
  OptimizeOptions options{.passes = {{pass}}};
  options.settings.math = MathMode::kStrict;
  options.settings.policy = policy;
  const Optimized best = AutoOptimize(graph, options).value();
  const Sample input(graph, {{"n", 7}, {"m", 5}});
  EXPECT_TRUE(
      Interpreted(best.graph, input).HasTheBitsOf(Interpreted(graph, input)));
  for (const ReportEntry& entry : best.report.entries) {
    if (absl::StrContains(entry.message, words)) return entry;
  }
  ADD_FAILURE() << "no '" << words << "' in\n" << ToString(best.report);
  return {};
}

Verdict AcceptAll(const Proposal&) { return {}; }

void ExpectObjection(const std::string& pass, Reason reason,
                     absl::string_view words, const std::string& body) {
  const ReportEntry entry = EntryOf(pass, body, words, DefaultPolicy);
  EXPECT_EQ(entry.outcome, Outcome::kDeclined) << entry.message;
  EXPECT_EQ(entry.reason, reason);
  EXPECT_EQ(EntryOf(pass, body, words, AcceptAll).outcome, Outcome::kApplied);
}

void ExpectWorkLimit(const std::string& pass, const std::string& body) {
  const ReportEntry entry = EntryOf(pass, body, "the limit", AcceptAll);
  EXPECT_EQ(entry.outcome, Outcome::kSkipped);
  EXPECT_EQ(entry.reason, Reason::kWorkLimit);
}

// A sum of so many exponentials of a[i].
std::string Costly(int terms) {
  std::string formula = "1";
  for (int k = 1; k <= terms; ++k) {
    absl::StrAppend(&formula, " + exp(a[i]/", k, ")");
  }
  return formula;
}

TEST(TradeOffs, RecomputingWhatFusionServes) {
  ExpectObjection(
      "recomputation", Reason::kLeftToFusion, "recompute 't'",
      "map i in 0:n { t[i] = 2*a[i] }; map i in 0:n { b[i] = t[i] + 1 }");
}

TEST(TradeOffs, RecomputingInADeeperNest) {
  ExpectObjection("recomputation", Reason::kTooLarge, "recompute 't'",
                  "map i in 0:n { t[i] = 2*a[i] }; map j in 0:n, k in 0:m { "
                  "p[j, k] = t[j] }");
}

TEST(TradeOffs, BlockingWithNothingToHoist) {
  ExpectObjection("loop-blocking", Reason::kNothingToHoist, "block",
                  "map i in 0:n, k in 0:m { p[i, k] = 2*p[i, k] }");
}

TEST(TradeOffs, ALargeLocalArray) {
  ExpectObjection("register-promotion", Reason::kTooLarge, "keep 'w'",
                  R"(transient w: f64[n, 129]
    map i in 0:n { for k in 0:129 { w[i, k] = a[i] + f64(k) }; b[i] = w[i, 99] })");
}

TEST(TradeOffs, SpeculatingACostlyArm) {
  ExpectObjection("register-promotion", Reason::kTooLarge, "into selects",
                  "map i in 0:n { if a[i] > 0 { b[i] = " + Costly(8) + " } }");
}

TEST(TradeOffs, SinkingASelectForOneProduct) {
  ExpectObjection("select-sinking", Reason::kSmallGain, "select",
                  "map i in 0:n { b[i] = select(a[i] > 0, 2*a[i], 3*a[i]) }");
}

TEST(TradeOffs, APolicyMayKeepACheapBranch) {
  const ReportEntry entry = EntryOf(
      "register-promotion", "map i in 0:n { if a[i] > 0 { b[i] = 1 } }",
      "into selects", [](const Proposal&) { return Verdict{.accept = false}; });
  EXPECT_EQ(entry.outcome, Outcome::kDeclined);
}

TEST(OwnLimits, NoPolicyOverrulesThem) {
  const std::string producer = "map i in 0:n { t[i] = " + Costly(70) + " }; ";
  ExpectWorkLimit("recomputation",
                  producer + "map i in 1:n { b[i] = t[i - 1] }");
  ExpectWorkLimit("range-splitting", producer + "map i in 1:n { b[i] = t[i] }");
}

}  // namespace
}  // namespace mechfuse
