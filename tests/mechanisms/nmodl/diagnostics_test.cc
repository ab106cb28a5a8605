// What the reader says of faulty, risky and one-dialect text.
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mechfuse/mechanisms/nmodl/limits.h"
#include "mechfuse/mechanisms/nmodl/reader.h"

namespace mechfuse::nmodl {
namespace {

using testing::HasSubstr;
using Case = std::pair<std::string, const char*>;

// Both simulators accept this. What is tested starts on line 2.
Module ReadAfterPrelude(absl::string_view text) {
  return ReadText(
      absl::StrCat("NEURON { SUFFIX s } PARAMETER { alpha = 1 } STATE { m h } "
                   "ASSIGNED { q } BREAKPOINT { }\n",
                   text));
}

std::string Messages(const Module& module) {
  std::string messages;
  for (const Diagnostic& diagnostic : module.diagnostics) {
    absl::StrAppend(&messages, ToString(diagnostic), "\n");
  }
  return messages;
}

std::string Repeat(absl::string_view text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) absl::StrAppend(&repeated, text);
  return repeated;
}

void ExpectOneDiagnostic(Severity severity, std::initializer_list<Case> cases) {
  for (const auto& [text, message] : cases) {
    const Module module = ReadAfterPrelude(text);
    SCOPED_TRACE(text.substr(0, 200));
    ASSERT_EQ(module.diagnostics.size(), 1) << Messages(module);
    EXPECT_EQ(module.diagnostics[0].severity, severity);
    EXPECT_GE(module.diagnostics[0].location.line, 2);
    EXPECT_THAT(Messages(module), HasSubstr(message));
  }
}

TEST(Diagnostics, ExplainSyntaxErrors) {
  ExpectOneDiagnostic(
      Severity::kError,
      {
          {"INITIAL { m = (1 + 2\n h = 1 }",
           "2:21: error: expected ')', found 'h'"},
          {"INITIAL { m = 1; }", "no semicolons"},
          {"INITIAL { m = 2**3 }", "a^b"},
          {"INITIAL { m = \xE2\x88\x92 1 }", "outside ASCII"},
          {"INITIAL { IF (m = 1) { h = 1 } ELSE { h = 2 } }",
           "compare with '=='"},
          {"INITIAL { IF (m > 1) {\n h = 1\nPROCEDURE p() { }",
           "'{' on line 2 is still open"},
          {"INITIAL { } }", "no '{' to match"},
          {"INITIAL { local x\n x = 1 }", "did you mean 'LOCAL'?"},
          {"PARAMETERS { b = 1 }", "did you mean 'PARAMETER'?"},
          {"NEURON { RNAGE q }", "did you mean 'RANGE'?"},
          {"NEURON { SUFFIX other }", "already named 's'"},
          {"PARAMETER { b = 1/3 }", "one number"},
          {"PARAMETER { b = 1e999 }", "too large"},
          {"PARAMETER { b (mV\n }", "not closed"},
          {"ASSIGNED { b = 1 }", "assign it in INITIAL"},
          {"ASSIGNED { b[0] }", "length cannot be 0"},
          {"COMMENT\n", "never closed"},
          {"INITIAL { ~ m <-> h (1, 2) }", "belong in KINETIC"},
          {"KINETIC k { ~ m + h << (1) }", "one species"},
          {"UNITS { F = (faraday) (coolomb) }", "'coolomb' is not known"},
          {"UNITS { F = (faraday) (1e3 coul) }", "elementary charge"},
          {"INCLUDE \"a.inc\"", "cannot INCLUDE"},
      });
}

TEST(Diagnostics, ExplainWrongNames) {
  ExpectOneDiagnostic(
      Severity::kError,
      {
          {"INITIAL { m = alpah + alpah }", "did you mean 'alpha'?"},
          {"INITIAL { m = epx(1) }", "did you mean 'exp'?"},
          {"INITIAL { SOLVE stats } DERIVATIVE states { }",
           "did you mean 'states'?"},
          {"INITIAL { SOLVE d METHOD cnxep } DERIVATIVE d { }",
           "did you mean 'cnexp'?"},
          {"INITIAL { SOLVE k METHOD cnexp } KINETIC k { }",
           "cannot solve a KINETIC"},
          {"INITIAL { SOLVE f } FUNCTION f() { }", "cannot be solved"},
          {"INITIAL { IF (1) { LOCAL x } m = x }", "'x' is not declared"},
          {"INITIAL { m = flag }", "'flag' is not declared"},
          {"PARAMETER { flag } NET_RECEIVE(w) { m = flag }", "its own 'flag'"},
          {"ASSIGNED { alpha }", "the one at text.mod:1:33"},
          {"PROCEDURE p(x, x) { }", "declared twice"},
          {"PROCEDURE p() { } FUNCTION p() { }", "defined twice"},
          {"FUNCTION q() { }", "already a variable"},
          {"STATE { v }", "belongs to the simulator"},
          {"NEURON { USEION k READ ena }", "it has ik, ek, ki and ko"},
          {"NEURON { USEION k WRITE ik NONSPECIFIC_CURRENT ik }",
           "cannot be a current"},
          {"INITIAL { m = exp(1, 2) }", "takes 1 argument, not 2"},
          {"INITIAL { p() } PROCEDURE p(x, y) { }", "takes 2 arguments, not 0"},
          {"INITIAL { m = alpha(1) }", "not a function"},
          {"INITIAL { m = exp(\"1\") }", "only printf"},
          {"INITIAL { m[0] = 1 }", "not an array"},
          {"INITIAL { LOCAL z[2] m = z }", "is an array"},
          {"INITIAL { LOCAL z[2] z[2] = 1 }", "from 0 to 1"},
          {"INITIAL { m' = 1 }", "belongs in DERIVATIVE"},
          {"DERIVATIVE d { q' = 1 }", "needs a STATE"},
          {"WHITE_NOISE { W } INITIAL { W = 1 }", "cannot be assigned"},
          {"PROCEDURE p(x, y) { TABLE q FROM 0 TO 1 WITH 2 }", "one argument"},
          {"FUNCTION f() { f = g() } FUNCTION g() { g = f() }",
           "recursion (f -> g -> f)"},
          {"PROCEDURE p() { SOLVE d } DERIVATIVE d { p() }",
           "recursion (p -> d -> p)"},
      });
}

TEST(Diagnostics, NameUnsupportedFeatures) {
  ExpectOneDiagnostic(
      Severity::kError,
      {
          {"NET_RECEIVE(w) { WATCH (v > 0) 2\n m = w }",
           "WATCH is not supported"},
          {"NET_RECEIVE(w) { FOR_NETCONS(x) {\n x = 1 } }",
           "FOR_NETCONS is not supported"},
          {"NEURON { BBCOREPOINTER p }", "BBCOREPOINTER is not supported"},
          {"DISCRETE d { m = m@1 }", "DISCRETE is not supported"},
          {"KINETIC k { LONGITUDINAL_DIFFUSION 1 {m} }",
           "LONGITUDINAL_DIFFUSION is not supported"},
          {"DERIVATIVE d { m'' = 1 }", "second derivative is not supported"},
          {"INITIAL { m = ramp(1) }", "'ramp' is not supported"},
          {"INITIAL { FROM i = 0 TO 2 { i = 1 } }", "index is not supported"},
          {"INITIAL { VERBATIM\n /* a */\n exit(1);\n ENDVERBATIM\n }",
           "4:2: error: C code in VERBATIM"},
          {"INITIAL { VERBATIM\n m = _ion_cai;\n ENDVERBATIM\n }",
           "C code in VERBATIM"},
          {"VERBATIM\n#include \"mine.h\"\nENDVERBATIM", "C code in VERBATIM"},
      });
  EXPECT_THAT(Messages(ReadText("NEURON { ARTIFICIAL_CELL a }")),
              HasSubstr("ARTIFICIAL_CELL is not supported"));
}

TEST(Diagnostics, WarnOfTextThatMayNotMeanWhatItSays) {
  ExpectOneDiagnostic(
      Severity::kWarning,
      {
          {"INITIAL { m = 2 (alpha + 1) }", "read as a unit"},
          {"NEURON { USEION ca READ cao } CONSTANT { cao = 2 }",
           "this value is ignored"},
          {"CONSTANT { c = 3 } INITIAL { c = 2 }", "taken as a PARAMETER"},
          {"NEURON { RANGE q GLOBAL q }", "takes it as GLOBAL"},
          {"ASSIGNED { flag } NET_RECEIVE(w) { m = flag }", "its own 'flag'"},
          {"LOCAL q", "hides the earlier 'q'"},
          {"UNITS { F = (faraday) (volt) }", "different things"},
          {"COMMENT a ENDCOMMENT\nINITIAL { }\nCOMMENT\nENDCOMMENT",
           "goes on to line 5"},
          {"COMMENT\nENDCOMMENT INITIAL { }", "is ignored"},
      });
}

TEST(Diagnostics, EnforceTheLimits) {
  constexpr int kMany = 5000;
  std::string chain = "PROCEDURE p0() { }";
  for (int i = 1; i <= kMaxCallDepth; ++i) {
    absl::StrAppend(&chain, " PROCEDURE p", i, "() { p", i - 1, "() }");
  }
  ExpectOneDiagnostic(
      Severity::kError,
      {
          {"INITIAL { m = " + Repeat("(", kMany) + " }", "nesting is deeper"},
          {"INITIAL { m = " + Repeat("-", kMany) + "1 }", "nesting is deeper"},
          {"INITIAL { m = " + Repeat("2^", kMany) + "1 }", "nesting is deeper"},
          {"INITIAL " + Repeat("{", kMany) + Repeat("}", kMany),
           "nesting is deeper"},
          {"INITIAL { " + Repeat("IF (1) { } ELSE ", kMany) + "{ } }",
           "nesting is deeper"},
          {"INITIAL { m = " + Repeat("1 + ", kMany) + "1 }",
           "chains more than"},
          {"STATE { " + Repeat("x", kMany) + " }", "name is longer"},
          {absl::StrCat("STATE { x[", kMaxArrayLength + 1, "] }"),
           "the limit of"},
          {chain, "calls nest deeper"},
      });
  const Module module =
      ReadAfterPrelude("INITIAL {\n" + Repeat("m = *\n", kMany) + "}");
  EXPECT_EQ(module.diagnostics.size(), kMaxErrors + 1);
  EXPECT_THAT(module.diagnostics.back().message, HasSubstr("stopped after"));
}

TEST(Diagnostics, ComeSeveralAtATimeInTheOrderOfTheText) {
  const Module module = ReadAfterPrelude(
      "INITIAL {\n m = oops\n h = 1 +* 2\n IF (m > ) {\n q = 1\n }\n q = "
      "exp()\n}");
  std::string lines;
  for (const Diagnostic& diagnostic : module.diagnostics) {
    absl::StrAppend(&lines, diagnostic.location.line);
  }
  EXPECT_EQ(lines, "3458") << Messages(module);
}

TEST(Diagnostics, CopeWithAnyBytes) {
  EXPECT_THAT(Messages(ReadText("")), HasSubstr("holds no mechanism"));
  EXPECT_THAT(Messages(ReadText("\xFF\xFEN")), HasSubstr("UTF-16"));
  EXPECT_THAT(Messages(ReadText(std::string("N\0E\0", 4))),
              HasSubstr("UTF-16"));
  // A file's name keeps its bytes, so that it can be opened.
  EXPECT_THAT(Messages(ReadText("x " + Repeat("\xE2\x88\x92", 99), "\xB5.mod")),
              testing::StartsWith("\xB5.mod:1:"));
}

TEST(Dialects, TellWhichSimulatorRefusesAndWhy) {
  const auto verdict = [](absl::string_view text) {
    const Module module = ReadAfterPrelude(text);
    const auto& [neuron, arbor] = module.dialects;
    return absl::StrCat(Messages(module), neuron ? neuron->message : "",
                        arbor ? arbor->message : "");
  };
  EXPECT_EQ(verdict("INITIAL { m = exp(v) } : \xC2\xB5"), "");
  const Case only_arbor[] = {
      {"INITIAL { m = exprelr(v) }", "the function 'exprelr'"},
      {"INITIAL { m = 1\n LOCAL x }", "LOCAL after the start of a block"},
      {"CONSTANT { c = 1 } PARAMETER { b = -c }", "a name as a value"},
      {"UNITS { (ms) = (millisecond) }", "a new definition of the unit 'ms'"},
      {"NEURON { USEION ca WRITE cai READ ica }", "READ after WRITE"},
      {"NEURON { USEION ca WRITE cad }", "the diffusive concentration 'cad'"},
  };
  for (const auto& [text, reason] : only_arbor) {
    EXPECT_EQ(verdict(text), absl::StrCat("NEURON does not accept ", reason));
  }
  const Case only_neuron[] = {
      {"PROCEDURE p(x) { LOCAL x }",
       "hiding an argument or a FUNCTION's result"},
      {"ASSIGNED { v }", "'v' in ASSIGNED"},
      {"INITIAL { alpha = 2 }\nDEFINE N 2", "assignment to a PARAMETER"},
      {"INITIAL { m = 1 (mV) }", "a unit after a number"},
      {"FUNCTION f() { f = v }", "'v' in a FUNCTION unless it is an argument"},
      {"KINETIC k { ~ m <-> h (1, 2)\n q = 1 }",
       "other statements after a reaction"},
      {"DERIVATIVE d { m' = 1\n m' = 2 }", "a second equation for one state"},
  };
  for (const auto& [text, reason] : only_neuron) {
    EXPECT_EQ(verdict(text), absl::StrCat("Arbor does not accept ", reason));
  }
}

}  // namespace
}  // namespace mechfuse::nmodl
