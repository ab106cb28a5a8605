#include "cuda/random_batches.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

TEST(RandomGraphs, AgreeOnTheDevice) {
  for (const uint64_t seed : Seeds(3)) ExpectAgreementOnBatch(seed);
}

}  // namespace
}  // namespace mechfuse
