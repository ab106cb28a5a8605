#include "mechfuse/graph/builder.h"

#include <utility>

#include "gmock/gmock.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using ::testing::HasSubstr;

TEST(GraphBuilder, BuildsWhatTheTextSays) {
  GraphBuilder b;
  const Term n = b.Symbol("n");
  const Term k = b.Symbol("k", SymbolKind::kVariable);
  const DataId a = b.Argument("a", DataType::kFloat64, {n});
  const DataId sum = b.Transient("sum", DataType::kFloat64);
  const Term i = b.Iterator("i");
  const Term j = b.Iterator("j");
  b.While(Call(Op::kLt, k, n), [&] {
    b.Map({{i, b.Int(0), n}}, [&] {
      const DataId s = b.Local("s", DataType::kFloat64);
      b.For({j, k, n}, [&] { b.Accumulate(s, {}, b.Real(0.5)); });
      b.If(
          Call(Op::kGt, i, k), [&] { b.Store(a, {i}, 2.0 * b.Load(s)); },
          [&] { b.Accumulate(sum, {}, b.Load(a, {i})); });
    });
    b.Edge(k, k + 1);
  });
  b.State("last", [&] { b.Store(a, {b.Int(0)}, b.Load(sum)); });
  ASSERT_OK_AND_ASSIGN(const Graph graph, std::move(b).Build());
  EXPECT_EQ(ToString(graph), ToString(Parse(R"(
    symbol n; variable k; array a: f64[n]; transient sum: f64
    while k < n {
      map i in 0:n {
        local s: f64
        for j in k:n { s += 0.5 }
        if i > k { a[i] = 2*s } else { sum += a[i] }
      }
      edge k = k + 1
    }
    state last { a[0] = sum })")));
}

TEST(GraphBuilder, ReportsMistakes) {
  const auto complaint = [](void (*build)(GraphBuilder&)) {
    GraphBuilder b;
    build(b);
    return MessageOf(std::move(b).Build());
  };
  EXPECT_THAT(
      complaint([](GraphBuilder& b) { b.Local("s", DataType::kInt64); }),
      HasSubstr("inside a map"));
  EXPECT_THAT(complaint([](GraphBuilder& b) {
                b.Symbol("n");
                b.Argument("n", DataType::kInt64);
              }),
              HasSubstr("already declared"));
  EXPECT_THAT(complaint([](GraphBuilder& b) {
                GraphBuilder other;
                b.Store(b.Argument("s", DataType::kInt64), {}, other.Int(1));
              }),
              HasSubstr("another builder"));
  EXPECT_THAT(complaint([](GraphBuilder& b) {
                b.Store(b.Argument("s", DataType::kInt64), {}, b.Real(1));
              }),
              HasSubstr("(rule 2)"));
}

}  // namespace
}  // namespace mechfuse
