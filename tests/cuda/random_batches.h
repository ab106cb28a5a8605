#ifndef MECHFUSE_TESTS_CUDA_RANDOM_BATCHES_H_
#define MECHFUSE_TESTS_CUDA_RANDOM_BATCHES_H_

#include <cstdint>

namespace mechfuse {

// Joins ten random graphs into one program, and expects the first CUDA device
// to give the interpreter's results. Half of the graphs are optimised for a
// GPU, and half are as they were drawn.
void ExpectAgreementOnBatch(uint64_t seed);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_CUDA_RANDOM_BATCHES_H_
