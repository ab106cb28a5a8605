// What generated source and its analyses promise beyond the right result.
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/codegen/cpu/instruction_order.h"
#include "mechfuse/codegen/cpu/varying_locals.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/graph/analysis/coverage.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

// The text after the preludes.
std::string OwnCode(const absl::StatusOr<GeneratedSource>& source) {
  return source->text.substr(source->text.rfind("// namespace mf"));
}

std::vector<std::string> Names(const Graph& graph,
                               const absl::flat_hash_set<DataId>& data) {
  std::vector<std::string> names;
  for (const DataId id : data) names.push_back(graph.data(id).name);
  return names;
}

const Node& FirstMap(const Graph& graph) {
  return graph.body().front().As<State>()->body.front();
}

TEST(Source, KeepsUniformsScalarAndProvedAccessesUnchecked) {
  const Graph graph = Parse(R"(
    symbol n, m
    array a: f64[m, n]; array b: f64[m, n]; array w: f64[m]; scalar dt: f64
    map j in 0:m, i in 1:n { b[j, i] = a[j, i - 1]*exp(dt*w[j]) @ "k.mod":7 }
  )");
  EXPECT_THAT(OwnCode(GenerateCpu(graph, InstructionSet::kAvx2)),
              AllOf(HasSubstr("Load(a_ + "), HasSubstr("Store(b_ + "),
                    HasSubstr("mf::exp("), HasSubstr("// k.mod:7"),
                    HasSubstr("const double* __restrict__ a_"),
                    Not(HasSubstr("Gather")), Not(HasSubstr("utside"))));
  EXPECT_THAT(OwnCode(GenerateCpu(graph, InstructionSet::kScalar)),
              Not(HasSubstr("F64")));
}

TEST(Source, GuardsContendedSumsOnly) {
  const Graph graph = Parse(R"(
    symbol n
    array any: i32[n]; array once: i32[n] unique
    array shared: f64[n]; array own: f64[n]
    map i in 0:n { shared[any[i]] += 1; own[once[i]] += 1 }
  )");
  EXPECT_THAT(
      OwnCode(GenerateCuda(graph)),
      AllOf(HasSubstr("atomic(shared_"), Not(HasSubstr("atomic(own_"))));
  EXPECT_THAT(OwnCode(GenerateCpu(graph, InstructionSet::kAvx2)),
              Not(HasSubstr("mf::Split")));
}

TEST(Source, DoesNotDependOnIds) {
  const auto source = [](absl::string_view lets) {
    Graph graph = Parse(absl::StrCat(
        "symbol n; array a: f64[n]; array b: f64[n]\nmap i in 0:n { tasklet {",
        lets, "; a[i] = x/y + y } }"));
    ForEachNode(graph.body(), [](Node& node) {
      node.location = {};
      if (auto* tasklet = node.As<Tasklet>()) tasklet->stores[0].location = {};
    });
    return GenerateCpu(graph, InstructionSet::kAvx2)->text +
           GenerateCuda(graph)->text;
  };
  EXPECT_EQ(source("let x = exp(a[i]); let y = log(b[i])"),
            source("let y = log(b[i]); let x = exp(a[i])"));
}

TEST(Source, RefusesLocalsThatWouldOverflowAStack) {
  std::string text = "map i in 0:1 {\n";
  for (int k = 0; k < 17; ++k) {
    absl::StrAppend(&text, "local w", k, ": f64[4096]\n");
  }
  EXPECT_THAT(MessageOf(GenerateCpu(Parse(text + "}"), InstructionSet::kAvx2)),
              HasSubstr("make some of them transients"));
}

TEST(Schedule, InterleavesIndependentChains) {
  const Graph graph = Parse(R"(
    array a: f64[4]; array b: f64[4]
    map i in 0:4 { tasklet { a[i] = log(exp(a[i])); b[i] = log(exp(b[i])) } }
  )");
  const auto order = [&](auto schedule) {
    const Node& node = FirstMap(graph).As<Map>()->body.front();
    std::string text;
    for (const Step& step : schedule(graph.exprs(), *node.As<Tasklet>())) {
      if (step.is_partial) continue;
      absl::StrAppend(
          &text, step.expr ? Name(graph.exprs()[*step.expr].op) : "store", " ");
    }
    return text;
  };
  EXPECT_EQ(order(DepthFirst), "symbol load exp log store load exp log store ");
  EXPECT_EQ(order([](const ExprPool& exprs, const Tasklet& tasklet) {
              return Interleaved(exprs, tasklet, 1);
            }),
            "symbol load load exp exp log log store store ");
}

TEST(VaryingLocals, FollowValuesIndicesAndControl) {
  const Graph graph = Parse(R"(
    symbol n
    map j in 0:n, i in 0:n {
      local same: i64; local value: i64; local earlier: i64
      local indexed: i64[2]; local guarded: i64; local counted: i64
      for k in 0:2 { same += j + k; earlier = value; value = i }
      indexed[i % 2] = 1
      if i > 0 { guarded = 1 }
      for k in 0:i { counted += 1 }
    }
  )");
  EXPECT_THAT(Names(graph, VaryingLocals(graph, *FirstMap(graph).As<Map>())),
              UnorderedElementsAre("value", "earlier", "indexed", "guarded",
                                   "counted"));
}

TEST(TransientsToZero, AreThoseThatMayBeReadUnwritten) {
  const Graph graph = Parse(R"(
    symbol n, steps
    array at: i32[n]; array out: f64[n]
    transient whole: f64[n]; transient inner: f64[n]; transient rim: f64[n]
    transient plane: f64[n, n]; transient diagonal: f64[n, n]
    transient maybe: f64[n]; transient sum: f64[n]; transient even: f64[2*n]
    transient set: f64; transient looped: f64; transient late: f64[n]
    set = 1
    for step in 0:steps { looped = 1 }
    map i in 0:n {
      whole[i] = 1; diagonal[i, i] = 1; sum[i] += 1; even[2*i] = 1
      if at[i] > 0 { maybe[i] = 1 }
      map j in 0:n { plane[i, j] = 1 }
    }
    map i in 1:n - 1 { inner[i] = 1; rim[i] = 1 }
    map i in 2:n - 2 {
      out[i] = whole[at[i]] + inner[i - 1] + inner[i + 1] + rim[i + 2] + set +
          plane[0, i] + diagonal[0, i] + maybe[i] + even[i] + looped + late[i]
    }
    map i in 0:n { late[i] = 1 }
  )");
  EXPECT_THAT(Names(graph, TransientsToZero(graph)),
              UnorderedElementsAre("rim", "diagonal", "maybe", "sum", "even",
                                   "looped", "late"));
}

}  // namespace
}  // namespace mechfuse
