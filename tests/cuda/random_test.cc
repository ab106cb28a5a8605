#include <cstdlib>

#include "cuda_double/user.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/status.h"
#include "random_batches.h"

namespace mechfuse {
namespace {

TEST(RandomGraphs, AgreeOnTheDouble) {
  setenv("MECHFUSE_CACHE_DIR", TEST_CACHE_DIR, /*replace=*/0);
  const UsingCudaDouble on_the_double;
  for (const uint64_t seed : Seeds(3)) ExpectAgreementOnBatch(seed);
}

}  // namespace
}  // namespace mechfuse
