// The last of the hazards in tests/transforms/hazards_test.cc.
#include "backends.h"
#include "gmock/gmock.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

// A kernel takes a grid of any size, so no extent can exceed an axis of it.
TEST(Hazards, NoRangeIsTooLongForTheGridOrRunsBackwards) {
  ExpectAgreement(Parse(R"(symbol n; array a: f32[n, 8]
                        map i in 0:n, j in 0:8 { a[i, j] += 1 })"),
                  {{{"n", 131'071}}, {{"n", 0}}});
  EXPECT_THAT(MessageOf(ParseGraph(R"(mechfuse 1; symbol n; array a: f64[n]
                                   map i in n - 1:0:-1 { a[i] = 1 })")),
              testing::HasSubstr("a range has no step"));
}

TEST(Grid, TakesAnyNumberOfRangesAndIteratorsBeyond32Bits) {
  ExpectAgreement(Parse(R"(
    symbol n, far
    array a: i64[n, 3, 5, n]; array b: f32[n, n, 2]; array rows: f64[n]
    map h in 0:n, i in 1:3, j in -2:3, k in 0:n { a[h, i, j + 2, k] += h*i - j*k }
    map i in far:far + n, j in 0:n, k in -far:2 - far {
      b[i - far, j, k + far] = f32(i % 7 - k % 5)
    }
    map i in 0:n, j in 0:n { rows[i] += f64(b[i, j, 1]) })"),
                  {{{"n", 0}, {"far", 0}},
                   {{"n", 3}, {"far", kMaxSymbolValue}},
                   {{"n", 67}, {"far", 1L << 32}}});
}

}  // namespace
}  // namespace mechfuse
