// What the host inside NEURON makes of a file's text. The Python tests compare
// its kernels with NEURON itself.
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/neuron/step_graphs.h"
#include "mechfuse/testing/status.h"

namespace mechfuse::nrn {
namespace {

using fusion::Source;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

StepSource SourceOf(const std::string& text, bool is_thread_safe = true,
                    bool is_point = false) {
  return StepSource({.name = "m",
                     .file = "/build/m.mod",
                     .text = text.c_str(),
                     .is_point = is_point,
                     .is_thread_safe = is_thread_safe});
}

absl::StatusOr<fusion::KernelGraphs> KernelsOf(const StepSource& source,
                                               Variant variant = {}) {
  MF_RETURN_IF_ERROR(source.Refusal(variant));
  return OptimizeStep({{&source, variant}}, {});
}

std::string RefusalOf(const StepSource& source, Variant variant = {}) {
  return std::string(KernelsOf(source, variant).status().message());
}

// The variables that the hook writes through ports of this source.
std::set<std::string> Written(const StepSource& source, Hook hook,
                              Source through) {
  const absl::StatusOr<fusion::KernelGraphs> kernels = KernelsOf(source);
  EXPECT_OK(kernels.status());
  std::set<std::string> names;
  if (!kernels.ok()) return names;
  for (const fusion::Port& port : (*kernels)[hook].value().ports) {
    if (port.source == through && port.is_written) {
      names.insert(source.module().variables[port.index].name);
    }
  }
  return names;
}

TEST(NeuronStep, StoresOnlyWhatCanBeSeen) {
  const StepSource source = SourceOf(R"(
    NEURON { POINT_PROCESS m NONSPECIFIC_CURRENT i RANGE shown }
    ASSIGNED { v i shown scratch for_event for_c for_script reset }
    BREAKPOINT {
      scratch = 2*v  shown = scratch  for_event = v  for_c = v  for_script = v  reset = v
      i = 0.1*shown
    }
    FUNCTION peek() { peek = for_script }
    NET_RECEIVE (w) {
      reset = 0
      w = w + for_event + reset
      VERBATIM
      puts(for_c > 0 ? "up" : "down");
      ENDVERBATIM
    })",
                                     true, true);
  // C code may skip any statement of its block, such as the one that resets.
  EXPECT_THAT(Written(source, kCurrents, Source::kColumn),
              UnorderedElementsAre("i", "shown", "for_event", "for_c",
                                   "for_script", "reset"));
}

TEST(NeuronStep, NeedNotStoreWhatInitialSetsFirst) {
  const StepSource source = SourceOf(R"(
    NEURON { SUFFIX m }
    ASSIGNED { v inf sometimes }
    STATE { n }
    INITIAL { rates()  n = inf + sometimes }
    BREAKPOINT { SOLVE gate METHOD cnexp }
    DERIVATIVE gate { rates()  n' = inf - n }
    PROCEDURE rates() { inf = v  IF (v > 0) { sometimes = v } })");
  EXPECT_THAT(Written(source, kStates, Source::kColumn),
              UnorderedElementsAre("n", "sometimes"));
}

TEST(NeuronStep, KeepsTheLastValueOfAGlobal) {
  const StepSource source = SourceOf(R"(
    NEURON { SUFFIX m NONSPECIFIC_CURRENT i GLOBAL always, sometimes }
    ASSIGNED { v i always sometimes }
    BREAKPOINT { always = v  IF (v > 0) { sometimes = v }  i = always })");
  EXPECT_THAT(Written(source, kCurrents, Source::kLastValue),
              UnorderedElementsAre("always"));
  EXPECT_THAT(Written(source, kCurrents, Source::kLastWritten),
              UnorderedElementsAre("sometimes"));
}

TEST(NeuronStep, TellsSumsThroughPointersFromOtherWrites) {
  const StepSource source = SourceOf(R"(
    NEURON { SUFFIX m POINTER sum, set, scaled, used }
    ASSIGNED { v sum set scaled used }
    AFTER SOLVE { sum = sum - v  used = used + v  set = used  scaled = 2*scaled + v })");
  EXPECT_THAT(Written(source, kAfterSolve, Source::kPointerSum),
              UnorderedElementsAre("sum"));
  EXPECT_THAT(Written(source, kAfterSolve, Source::kPointerStore),
              UnorderedElementsAre("set"));
  EXPECT_THAT(Written(source, kAfterSolve, Source::kPointer),
              UnorderedElementsAre("scaled", "used"));
}

TEST(NeuronStep, RefusesCCodeInAnyPartOfTheStep) {
  constexpr char kStart[] =
      "NEURON { SUFFIX m } ASSIGNED { x }\nBREAKPOINT { x = 1 }\n";
  constexpr char kCode[] = "{ VERBATIM\nf();\nENDVERBATIM\n}\n";
  EXPECT_EQ(RefusalOf(SourceOf(absl::StrCat(kStart, "PROCEDURE p() ", kCode))),
            "");
  for (const char* block :
       {"BREAKPOINT ", "AFTER SOLVE { p() } PROCEDURE p() "}) {
    EXPECT_EQ(RefusalOf(SourceOf(absl::StrCat(kStart, block, kCode))),
              "m.mod:4: C code in VERBATIM is not supported");
  }
}

TEST(NeuronStep, ReachesAFileLocalOnlyIfTheFileIsThreadSafe) {
  constexpr char kText[] = R"(
    NEURON { SUFFIX m NONSPECIFIC_CURRENT i }
    ASSIGNED { v i }
    LOCAL factor
    INITIAL { factor = 2 }
    BREAKPOINT { i = factor*v })";
  EXPECT_EQ(RefusalOf(SourceOf(kText, true)), "");
  EXPECT_THAT(RefusalOf(SourceOf(kText, false)),
              HasSubstr("m.mod:6: 'factor' passes"));
}

TEST(NeuronStep, RefusesSynapsesThatWouldSeeEachOther) {
  EXPECT_THAT(RefusalOf(SourceOf(R"(
    NEURON { POINT_PROCESS m USEION ca WRITE cai }
    STATE { cai }
    BREAKPOINT { SOLVE pool METHOD cnexp }
    DERIVATIVE pool { cai' = -cai })",
                                 true, true)),
              HasSubstr("each other's 'cai'"));
}

TEST(NeuronStep, RefusesATableThatTheCheckCouldFill) {
  EXPECT_THAT(
      RefusalOf(SourceOf(R"(
    NEURON { SUFFIX m RANGE k }
    PARAMETER { k = 1 }
    STATE { n }
    BREAKPOINT { SOLVE gate METHOD cnexp }
    DERIVATIVE gate { n' = goal(v) - n }
    FUNCTION goal(x) { TABLE FROM -100 TO 100 WITH 10  goal = k*x })",
                         false)),
      HasSubstr("m.mod:7: NEURON fills this TABLE in the middle of a step"));
}

TEST(NeuronStep, RefusesNamesThatMayNotMeanWhatTheySay) {
  const auto refusal = [](const char* more) {
    return RefusalOf(SourceOf(absl::StrCat(
        "NEURON { SUFFIX m RANGE x } ASSIGNED { v x } CONSTANT { q = 1 }\n"
        "BREAKPOINT { x = q*fabs(v) }\n",
        more)));
  };
  EXPECT_EQ(
      refusal("INITIAL { x = q }\nVERBATIM\n#define other(x) x\nENDVERBATIM\n"),
      "");
  EXPECT_THAT(refusal("INITIAL { q = 2 }"),
              HasSubstr("m.mod:2: 'q' is a CONSTANT"));
  EXPECT_THAT(refusal("INITIAL { VERBATIM\nq = 2;\nENDVERBATIM\n}"),
              HasSubstr("m.mod:2: 'q' is a CONSTANT"));
  EXPECT_THAT(refusal("VERBATIM\n# define fabs(x) x\nENDVERBATIM\n"),
              HasSubstr("m.mod:2: 'fabs' is a macro"));
}

TEST(NeuronStep, RefusesStaticsThatOtherCodeWouldSee) {
  constexpr char kLocal[] = R"(
    NEURON { SUFFIX m RANGE k, x }
    ASSIGNED { v k x }
    LOCAL slope
    BREAKPOINT { slope = k  x = goal(v) }
    FUNCTION goal(u) { goal = u/slope })";
  constexpr char kInstance[] = R"(
    NEURON { SUFFIX m RANGE k, x }
    ASSIGNED { v k x }
    AFTER SOLVE { x = scaled(v) }
    FUNCTION scaled(u) { scaled = k*u })";
  EXPECT_EQ(RefusalOf(SourceOf(kLocal, true)), "");
  EXPECT_THAT(RefusalOf(SourceOf(kLocal, false)), HasSubstr("'slope' passes"));
  EXPECT_EQ(RefusalOf(SourceOf(kInstance, true)), "");
  EXPECT_THAT(RefusalOf(SourceOf(kInstance, false)),
              HasSubstr("another instance's 'k'"));
}

TEST(NeuronStep, FlushesOnlyIfEventsCannotTell) {
  const auto may_flush = [](const char* event) {
    const StepSource source = SourceOf(absl::StrCat(R"(
      NEURON { POINT_PROCESS m }
      ASSIGNED { x }
      STATE { g }
      BREAKPOINT { SOLVE decay METHOD cnexp }
      DERIVATIVE decay { g' = -g }
      PROCEDURE test() { IF (g) { x = 1 } }
      NET_RECEIVE (w) { )",
                                                    event, "\n}"),
                                       true, true);
    return KernelsOf(source).value()[kStates].value().may_flush;
  };
  EXPECT_TRUE(may_flush("IF (w > 0) { g = g/2 + w*exp(-t) }"));
  EXPECT_TRUE(may_flush("g = g + w\nVERBATIM\nf(x);\nENDVERBATIM"));
  for (const char* event : {"w = g > 0", "x = 2*g  w = w/x", "w = log(g)",
                            "test()", "VERBATIM\nf(g);\nENDVERBATIM"}) {
    EXPECT_FALSE(may_flush(event)) << event;
  }
}

TEST(NeuronStep, LeavesAtTimeToCvode) {
  const StepSource source = SourceOf(R"(
    NEURON { SUFFIX m NONSPECIFIC_CURRENT i }
    ASSIGNED { i }
    BREAKPOINT { i = at_time(1) })");
  EXPECT_EQ(RefusalOf(source), "");
  EXPECT_THAT(RefusalOf(source, {.is_variable_step = true}),
              HasSubstr("'at_time'"));
}

}  // namespace
}  // namespace mechfuse::nrn
