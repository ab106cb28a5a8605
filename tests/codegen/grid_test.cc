// The last of the hazards in tests/transforms/hazards_test.cc.
#include "backends.h"
#include "gmock/gmock.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

// A kernel takes a one-dimensional grid of any size, so no extent can exceed an
// axis of it. The CUDA text runs on an emulated grid.
TEST(Hazard35, NoRangeIsTooLongForTheGridOrRunsBackwards) {
  ExpectAgreement(Parse(R"(symbol n; array a: f32[n, 8]
                        map i in 0:n, j in 0:8 { a[i, j] += 1 })"),
                  {{{"n", 131'071}}, {{"n", 0}}});
  EXPECT_THAT(MessageOf(ParseGraph(R"(mechfuse 1; symbol n; array a: f64[n]
                                   map i in n - 1:0:-1 { a[i] = 1 })")),
              testing::HasSubstr("a range has no step"));
}

}  // namespace
}  // namespace mechfuse
