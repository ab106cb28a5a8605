#include "mechfuse/transforms/work_bounds.h"

#include <algorithm>

namespace mechfuse {

Work Walks(Amount count, const Census& c) { return count * WorkOfWalk(c); }

Work Proofs(Amount count, const Census& c) { return count * WorkOfProof(c); }

Work Distances(Amount ranges, const Census& c) { return Proofs(4 * ranges, c); }

Work Each(Amount times, const Work& work) { return times * Temporary(work); }

Work WorkOfNewBlocks(const Census& c) {
  return {0, BytesFor<Node>(c.nodes), BytesFor<Node>(c.nodes)};
}

Work WorkOfCostModel(const Census& c) {
  return Temporary(WorkOfFootprint(c) + WorkOfWalk(c));
}

Amount NeighbouringPairs(const Census& c, Amount firsts, Amount seconds) {
  return std::min(firsts * seconds, 2 * c.accesses);
}

Census Rewritten(Census c, Amount factor) {
  c.pooled += 2 * factor * c.terms;
  for (Amount* terms : {&c.terms, &c.node_terms, &c.node_size}) {
    *terms = factor * *terms;
  }
  return c;
}

Census WithScalars(Census c, Amount count) {
  for (Amount* total : {&c.stores, &c.terms, &c.names, &c.pooled}) {
    *total += count;
  }
  c.accesses += 2 * count;
  c.text += 16;  // A suffix, or a number to make the name unique.
  return c;
}

Census Copied(Census c, Amount count) {
  c.pooled += count * c.terms;
  for (Amount* total : {&c.nodes, &c.stores, &c.terms, &c.names, &c.maps,
                        &c.ranges, &c.accesses, &c.indices, &c.pairs}) {
    *total = count * *total;
  }
  return c;
}

// A message quotes a few names, and some ranges or two elements, whose terms
// are cut at about 100 bytes.
Work InPlace(const Work& analysis, Amount entries, const Census& c) {
  const Amount message = 400 + 8 * c.text + 440 * (c.scope + c.rank);
  const Amount report = BytesFor<ReportEntry>(entries) + entries * message;
  // A walk holds a scope for each level.
  const Work scopes{0, BytesFor<Range>(c.depth * c.scope)};
  return Work{0, report, report, c.size()} + Temporary(scopes + analysis);
}

Work WorkOfPass(const Work& analysis, Amount entries, const Census& after) {
  return WorkOfGraph(after) + InPlace(analysis, entries, after);
}

}  // namespace mechfuse
