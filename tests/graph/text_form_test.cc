#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "mechfuse/graph/dot.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Every construct, as the printer writes it.
constexpr char kEverything[] = R"(mechfuse 2
graph everything
target cuda

symbol n, ld
variable k
array a: f64[n, 2] strides [1, ld]
array `in`: f32[n + 1] = 0.5 of hh
array idx: i32[n] unique sorted
scalar array: i64
transient t: f64[n]
transient s: f64

while k < 2 and not array == 7 {
  edge k = k + 1
}
for step in 0:k @ "a \"b\"\n.mod":3 {
  state first {
    s = -(s - 1e-07)*neg(2.0)/-inf @ "x.mod":4
    map i in 0:n, j in 0:2 as hh.current, `map` {
      local w: f64[3]
      local ok: bool
      ok = a[i, j] > 0.0 or false
      call rates {
        w[0] = s
      }
      if ok unlikely {
        t[idx[i]] += f64(`in`[i + 1]*0.1f)
      } else if i % 2 == j // 1 likely {
        for m in 0:3 {
          w[m] = muladd(s, nan, select(ok, 1.0, -0.0))
        }
      } else {
        tasklet {
          let _1 = a[i, j]
          let _2 = exp(_1)
          a[i, j] = _2 - (_2 - 1.0)
          w[0] = _1
        }
      }
    }
  }
}
)";

TEST(TextForm, PrintsWhatItRead) {
  ASSERT_OK_AND_ASSIGN(const Graph graph, ParseGraph(kEverything));
  EXPECT_EQ(ToString(graph), kEverything);
}

TEST(TextForm, TakesAnyLineEndAndAByteOrderMark) {
  for (const char* end : {"\r\n", "\r", " # é\n\n"}) {
    const std::string text =
        "\xEF\xBB\xBF" + absl::StrReplaceAll(kEverything, {{"\n", end}});
    ASSERT_OK_AND_ASSIGN(const Graph graph, ParseGraph(text));
    EXPECT_EQ(ToString(graph), kEverything);
  }
}

TEST(TextForm, GivesOperatorsAndLiteralsTheirUsualMeaning) {
  const Graph graph = Parse(R"(array x: f64[4]; array k: i64[3]
    x[0] = 1 - 2.0 - 3*4.0/
           8
    x[1] = -7/2; x[2] = 5e-324; x[3] = f64(f32(16777217))
    k[0] = -7 // 2; k[1] = -7 % 2; k[2] = i64(not 1 < 2 or 2 < 3))");
  const Sample result = Interpreted(graph, Sample(graph, {}));
  EXPECT_THAT(result.Get("x"), ElementsAre(-2.5, -3.5, 5e-324, 16777216));
  EXPECT_THAT(result.Get("k"), ElementsAre(-4, 1, 1));
}

TEST(TextForm, PrintsDeepSharedExpressionsInLinearSpace) {
  std::string text = "scalar x: f64; tasklet { let e0 = x\n";
  for (int i = 1; i <= 20000; ++i) {
    absl::StrAppend(&text, "let e", i, " = e", i - 1, "*e", i - 1, "\n");
  }
  const std::string printed = ToString(Parse(text + "x = e20000 }"));
  EXPECT_LT(printed.size(), 2 * text.size());
  ASSERT_OK_AND_ASSIGN(const Graph again, ParseGraph(printed));
  EXPECT_EQ(ToString(again), printed);
}

TEST(TextForm, PointsAtAMistake) {
  EXPECT_EQ(MessageOf(ParseGraph("mechfuse 1\nscalar alpha: f64\nalpha = alpah",
                                 "g.sdfg")),
            "g.sdfg:3:9: error: 'alpah' is not declared\n"
            "alpha = alpah\n        ^\ndid you mean 'alpha'?");
}

TEST(TextForm, FindsTheGuardsOfVersion1) {
  const std::string text = R"(; array a: f64[9]; scalar call: f64; call = 1
    map i in 0:9 {
      local risk: f64
      if not risk < 1e200 { a[i] = call }
      if not risk < 1e100 { a[i] = 2 }
    })";
  for (const std::string version : {"1", "2"}) {
    const std::string printed =
        ToString(ParseGraph(absl::StrCat("mechfuse ", version, text)).value());
    EXPECT_THAT(printed,
                HasSubstr(version == "1" ? "1e+200 unlikely {" : "1e+200 {"));
    EXPECT_THAT(printed, HasSubstr("1e+100 {"));
  }
}

TEST(TextForm, RefusesWhatItWouldMisread) {
  const std::string start = "mechfuse 1; symbol n; array a: f64[n]\n";
  for (const auto& [text, message] :
       std::vector<std::pair<std::string, std::string>>{
           {"symbol n", "starts with the line 'mechfuse 2'"},
           {"mechfuse 3", "upgrade mechfuse"},
           {start + "array a: f64[n]", "already declared"},
           {start + "a[0] = 1e999", "not a number in range"},
           {start + "a[0] = 0x10", "not a number in range"},
           {start + "a[0] = a[0] + n", "'add' does not take (f64, i64)"},
           {start + "a[n/2] = 1", "divide integers with //"},
           {start + "a[0] = a[0]^2", "pow(x, y)"},
           {start + "a[0] = epx(1)", "did you mean 'exp'?"},
           {start + "a[0] = pow(1)", "takes 2 operands"},
           {start + "a = 1", "has 1 dimensions, not 0"},
           {start + "a[0] = 1 2", "the end of the statement"},
           {start + "map i in 0:n:2 {}", "no step"},
           {start + "map i in 0:n {", "expected '}'"},
           {start + "map i in 0:n { map i in 0:n {} }", "already declared"},
           {start + "tasklet { a[0] = 1; a[1] = a[0] }", "below a store"},
           {start + "a[0] = " + std::string(100000, '('), "nests more than"},
           {start + "a[0] = " + std::string(100000, '-'), "nests more than"},
       }) {
    EXPECT_THAT(MessageOf(ParseGraph(text)), HasSubstr(message));
  }
}

TEST(Dot, DrawsMemletsAndOrderingEdges) {
  const std::string dot = ToDot(Parse(R"(
    symbol n; array a: f64[n + 1]; array b: f64[n]
    map i in 0:n { b[i] += a[i + 1] }
    map i in 0:n { a[i] = 0 })"));
  EXPECT_THAT(dot, HasSubstr("-> node0_0 [label=\"[i + 1]\"]"));
  EXPECT_THAT(dot, HasSubstr("[label=\"[i] +=\"]"));
  EXPECT_THAT(dot, HasSubstr("node0_0 -> node0_1 [style=dashed]"));
}

TEST(Names, DoNotDependOnWhatWasRemoved) {
  Graph graph;
  graph.AddData({"t"});
  const DataId first = graph.AddData({"t"});
  graph.AddData({"t"});
  graph.RemoveData(first);
  EXPECT_EQ(graph.data(graph.AddData({"t"})).name, "t_1");
  EXPECT_EQ(graph.data(graph.AddData({"t"})).name, "t_3");
}

}  // namespace
}  // namespace mechfuse
