#include "mechfuse/graph/validator.h"

#include <string>

#include "gmock/gmock.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using ::testing::HasSubstr;

const std::string kDeclarations = R"(symbol n, m; variable k; scalar s: f64
  scalar count: i64; array a: f64[n]; array b: f64[n]; array g: f64[n, m]
  array idx: i32[n]; array perm: i32[n] unique
)";

std::string Complaint(const std::string& text) {
  return MessageOf(ParseGraph("mechfuse 2;" + kDeclarations + text));
}

TEST(Validator, CitesTheRuleThatIsBroken) {
  for (const auto& [text, rule] : std::vector<std::pair<std::string, int>>{
           {"state { state {} }", 1},
           {"state { if true {} }", 1},
           {"map i in 0:n { edge k = 1 }", 1},
           {"s = n", 2},
           {"if s {}", 2},
           {"a[s] = 1", 2},
           {"count = i32(s)", 2},
           {"edge n = 1", 3},
           {"map i in 0:n, j in 0:i {}", 3},
           {"transient t: f64[k]", 4},
           {"transient t: f64 = 1", 4},
           {"map i in 0:n { local w: f64[i] }", 4},
           {"if a[0] > 0 {}", 5},
           {"map i in 0:idx[0] {}", 5},
           {"for i in 0:k { edge k = 1 }", 6},
           {"for i in 0:count { count = 1 }", 6},
           {"perm[0] = 1", 7},
           {"array u: f64[n] unique", 7},
           {"map i in 0:n { s = a[i] }", 8},
           {"map i in 0:n lanes, j in 0:n {}", 11},
           {"map i in 0:n, j in 0:n threads {}", 11},
           {"map i in 0:n lanes { map j in 0:n {} }", 11},
       }) {
    EXPECT_THAT(Complaint(text),
                HasSubstr("(rule " + std::to_string(rule) + ")"))
        << text;
  }
}

TEST(Validator, RefusesMapsWhoseIterationsMayMeet) {
  for (const char* map : {
           "map i in 1:n { a[i] = a[i - 1] }",
           "map i in 0:n - 1 { a[i + 1] = b[i]; a[i] = s }",
           "map i in 0:n { a[i] = a[n - 1 - i] }",
           "map i in 0:n { a[i] = a[0] }",
           "map i in 0:n { a[idx[i]] = b[i] }",
           "map i in 0:n { a[perm[i]] = a[i] }",
           "map i in 0:n { a[perm[idx[i]]] = 1 }",
           "map i in 0:n { a[idx[i]] += 1; b[i] = a[idx[i]] }",
           "map i in 0:n { a[i // 2] = 1 }",
           "map i in 0:n { a[i*m] = 1 }",
           "map i in 0:n { a[i*4611686018427387904] = 1 }",
           "map i in 0:n, j in 0:m { a[i] = g[i, j] }",
           "map i in 0:n, j in 0:m { a[i + j] = 1 }",
           "map i in 0:n, j in 0:n { g[i, j] = g[j, i] }",
           "map i in 0:n { for j in 0:3 { a[2*i + j] = 1 } }",
           "map i in 0:n { local j: i64; j = idx[i]; a[i + j] = 1 }",
           "map i in 0:n { map j in 0:m { a[i] = g[i, j] } }",
       }) {
    EXPECT_THAT(Complaint(map), HasSubstr("(rule 8)")) << map;
  }
}

TEST(Validator, AcceptsMapsWhoseIterationsCannotMeet) {
  for (const char* map : {
           "map i in 0:n { a[n - 1 - i] = a[-i + n - 1] }",
           "map i in 0:n { a[idx[i]] += b[i]; s += 1 }",
           "map i in 0:n { a[perm[i]] = 2*a[perm[i]] }",
           "map i in 1:n { a[i] = a[0] }",
           "map i in 0:m { a[i + m] = a[i] }",
           "map i in 0:m { a[2*i] = a[2*i + 3] }",
           "map i in 0:m { a[2*i] = 1; a[2*i + 1] = a[2*i] }",
           "map i in 1:n { g[i, 0] = g[i - 1, 1] }",
           "map i in 0:1 { s = 1 }",
           "map i in 0:n, j in 0:8 { a[8*i + j] = 1 }",
           "map i in 0:n, j in 0:m { g[i, i + j] = 1 }",
           "map i in 0:n { for j in 1:m { g[i, j] = g[i, j - 1] } }",
           "map c in 0:m { map i in 8*c:min(8*c + 8, n) { a[i] = 2*a[i] } }",
       }) {
    EXPECT_EQ(Complaint(map), "") << map;
  }
}

TEST(Validator, RefusesALocalOutsideItsMap) {
  Graph graph = Parse("scalar s: f64; map i in 0:1 { local w: f64 }; s = 1");
  Node& store = graph.body()[0].As<State>()->body[1];
  store.As<Tasklet>()->stores[0].value = graph.Load(*graph.FindData("w"));
  EXPECT_THAT(MessageOf(Validate(graph)), HasSubstr("(rule 3)"));
}

TEST(Affine, ProvesOnlyAccessesThatAreInBounds) {
  for (const auto& [text, in_bounds] :
       std::vector<std::pair<std::string, bool>>{
           {"map i in 1:n - 1 { s += a[i - 1] + a[i + 1] }", true},
           {"map i in 0:n { s += a[n - 1 - i] + a[0] }", true},
           {"map i in 0:n { s += a[max(i - 1, 0)] + a[min(i + 1, n - 1)] }",
            true},
           {"map i in 0:n { s += a[max(0, min(idx[i], n - 1))] }", true},
           {"map c in 0:m { for i in 8*c:min(8*c + 8, n) { s += a[i] } }",
            true},
           {"map i in 0:n { local w: f64[4]; w[i % 4] = 1 }", true},
           {"map i in 0:n { local w: f64[4]; w[i % 5] = 1 }", false},
           {"map i in 0:n { s += a[i + 1] }", false},
           {"map i in 0:n { s += a[i - 1] }", false},
           {"map i in 0:n { s += a[1] }", false},
           {"map i in 0:n { s += a[max(i, 1)] }", false},
           {"map i in 0:m { s += a[i] }", false},
           {"map i in 0:n { s += a[idx[i]] }", false},
           {"s = a[0]", false},
           {"map i in 0:n { s += a[min(2*max(idx[i], 0), n - 1)] }", true},
           {"map i in 0:n { s += a[min(2*max(i64(b[i]), 0), n - 1)] }", false},
           {"map i in 0:n { s += a[min(max(k, 0) + 1, n - 1)] }", false},
       }) {
    const Graph graph = Parse(kDeclarations + text);
    bool all = true;
    for (const Access& access : CollectAccesses(graph, graph.body())) {
      all = all && IsProvablyInBounds(graph, access.memlet, access.scope);
    }
    EXPECT_EQ(all, in_bounds) << text;
  }
}

}  // namespace
}  // namespace mechfuse
