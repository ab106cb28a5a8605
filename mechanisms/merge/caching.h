// Caches the terms that are the same for all instances. NEURON runs a block
// once for each instance, and has no place ahead of that loop to compute them.
#ifndef MECHFUSE_MECHANISMS_MERGE_CACHING_H_
#define MECHFUSE_MECHANISMS_MERGE_CACHING_H_

#include <optional>

#include "mechfuse/mechanisms/merge/routine.h"

namespace mechfuse::merge {

// Whether the tasklets cost more than to compare their inputs with the last
// ones.
bool IsWorthCaching(const Graph& graph, const Block& uniform);

// Appends to the routine code that runs `uniform` only if one of its inputs has
// changed. With a flag `checked`, it looks only if that is clear, and sets it.
void AppendCached(Routine& routine, Block uniform,
                  const std::optional<Memlet>& checked);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_CACHING_H_
