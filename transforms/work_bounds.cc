#include "mechfuse/transforms/work_bounds.h"

#include <algorithm>

#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/work_bounds.h"

namespace mechfuse {
namespace {

Work Walks(Amount count, const Census& c) { return count * WorkOfWalk(c); }
Work Proofs(Amount count, const Census& c) { return count * WorkOfProof(c); }

// Once for each level of nesting, or each of `times` plans.
Work Each(Amount times, const Work& work) { return times * Temporary(work); }

// A pass that adds nothing to the graph, and so retains only its report. A
// message quotes a few names, and some ranges or two elements, whose terms are
// cut at about 100 bytes.
Work InPlace(const Work& analysis, Amount entries, const Census& c) {
  const Amount message = 400 + 8 * c.text + 440 * (c.scope + c.rank);
  const Amount report = BytesFor<ReportEntry>(entries) + entries * message;
  return Work{0, report, report, c.size()} + Temporary(analysis);
}

// Pruning makes each block anew. It may grow by the arm of a branch.
Work WorkOfNewBlocks(const Census& c) {
  return {0, BytesFor<Node>(c.nodes), BytesFor<Node>(c.nodes)};
}

// Distance, on both ends of `ranges` ranges.
Work Distances(Amount ranges, const Census& c) { return Proofs(4 * ranges, c); }

// After terms have been rebuilt, each into at most `factor`. The pool keeps the
// old ones, and the steps between.
Census Rewritten(Census c, Amount factor) {
  c.pooled += 2 * factor * c.terms;
  for (Amount* terms : {&c.terms, &c.node_terms, &c.node_size}) {
    *terms = factor * *terms;
  }
  return c;
}

// After `count` values have each got a scalar, a store to it and a load.
Census WithScalars(Census c, Amount count) {
  for (Amount* total : {&c.stores, &c.terms, &c.names, &c.pooled}) {
    *total += count;
  }
  c.accesses += 2 * count;
  c.text += 16;  // A suffix, or a number to make the name unique.
  return c;
}

// After everything has been copied until there are `count` of it. The copies
// stand in different nodes of a state, so their accesses are never paired.
Census Copied(Census c, Amount count) {
  c.pooled += count * c.terms;
  for (Amount* total : {&c.nodes, &c.stores, &c.terms, &c.names, &c.maps,
                        &c.ranges, &c.accesses, &c.indices, &c.pairs}) {
    *total = count * *total;
  }
  return c;
}

// Three walks find what changes and what is sure to run, and one what does not
// change. A load moves only if it is proved to be in bounds.
Work WorkOfInvariants(const Census& c) {
  return Temporary(
      Work{0, 4 * BytesFor<ExprId>(c.size()), 4 * BytesFor<ExprId>(c.size())} +
      Walks(4, c) + Proofs(c.accesses, c));
}

// Aligning the ranges of a copy of the block, its Dataflow, and each map's own
// races.
Work WorkOfMapGroups(const Census& c) {
  const Amount models = std::min<Amount>(c.maps, 64);
  return WorkOfGraph(c) + Distances(models * c.ranges, c) + Walks(3, c) +
         WorkOfDataflow(c) + Temporary(WorkOfRaceTest(c));
}

// A plan names three maps, reads the bounds of two, tests each pair of accesses
// twice, and searches both ways.
Work WorkOfFusionPlan(const Census& c) {
  return Work{4 * c.node_size} + Proofs(4 * c.scope + 2 * c.rank, c) +
         2 * c.conflicts * (Work{1} + WorkOfProof(c)) + 2 * WorkOfSearch(c);
}

// Each candidate is planned once to rank it and once to fuse it. A fusion joins
// two footprints and moves a node's edges.
Work WorkOfFusion(const Census& c, Amount candidates) {
  const Amount fusion = 3 * c.accesses + c.pairs;
  const Work analysis = Each(c.depth, WorkOfMapGroups(c) + WorkOfCostModel(c) +
                                          Each(1, WorkOfFusionPlan(c))) +
                        Each(2 * candidates, WorkOfFusionPlan(c)) +
                        Work{c.maps * fusion};
  return WorkOfPass(c.maps > 1 ? analysis : Work(), candidates,
                    Rewritten(c, 1));
}

// Each index of an innermost map is looked at for each of its ranges.
Work WorkOfVoting(const Census& c) {
  return Work{(2 + c.scope) * c.nodes} + WorkOfAccesses(c) +
         Proofs(2 * c.indices * c.scope, c);
}

// An edge of a Dataflow joins two nodes by way of an access.
Amount NeighbouringPairs(const Census& c, Amount firsts, Amount seconds) {
  return std::min(firsts * seconds, 2 * c.accesses);
}

// After each promotion the search starts anew. Any pair may be refused for its
// outputs, but a producer passes that test with one consumer only.
Work WorkOfPromoting(const Census& c, Amount producers, Amount consumers) {
  Census after = WithScalars(Rewritten(c, 1), c.stores);
  after.pooled += producers * c.terms;
  after.node_size = after.size();
  const Amount pairs = NeighbouringPairs(c, producers, consumers);
  const Work plan = 3 * WorkOfGraph(c) + WorkOfSearch(c) + Walks(6, after) +
                    WorkOfCoverage(c) + WorkOfFootprint(c) +
                    Proofs(3 * c.indices + c.conflicts, c) + WorkOfRaceTest(c) +
                    WorkOfCostModel(c);
  const Work round = WorkOfDataflow(c) + WorkOfAccesses(c) +
                     Distances(2 * c.accesses * c.scope, c) +
                     Each(pairs, Work{2 * c.nodes + 2 * c.node_terms}) +
                     Each(std::min(producers, pairs), plan);
  const Amount rounds = pairs == 0 ? 1 : producers + 1;
  return WorkOfPass(Each(rounds, round), rounds * pairs, after);
}

}  // namespace

Work WorkOfPass(const Work& analysis, Amount entries, const Census& after) {
  return WorkOfGraph(after) + InPlace(analysis, entries, after);
}

Work WorkOfCostModel(const Census& c) {
  return Temporary(WorkOfFootprint(c) + WorkOfWalk(c));
}

Work WorkOfBindingConstants(const Census& c, const PassSettings& settings) {
  const Amount constants = settings.constants.size();
  return InPlace(Walks(constants, c), constants, c);
}

Work WorkOfPruning(const Census& c, const PassSettings&) {
  return WorkOfNewBlocks(c) +
         InPlace(WorkOfWalk(c) + Distances(c.ranges, c), 1, c);
}

// It looks at the nodes of control flow alone.
Work WorkOfStateFusion(const Census& c, const PassSettings&) {
  return WorkOfNewBlocks(c) +
         InPlace(Work{c.nodes, BytesFor<Node>(c.nodes)}, c.nodes, c);
}

// A term folds into itself or, when a sign moves, into two.
Work WorkOfFolding(const Census& c, const PassSettings&) {
  return WorkOfPass(Walks(1, c), 1, Rewritten(c, 2));
}

// Twice over, up to four sweeps of two walks find the sensitive terms, and one
// walk rewrites the rest. The most that a
// term becomes is the four products of pow(x, 7), or a quotient's.
Work WorkOfAlgebra(const Census& c, const PassSettings&) {
  return WorkOfPass(Each(2, Each(4, Walks(2, c)) + Walks(4, c)), 1,
                    Rewritten(c, 4));
}

// A term is merged with its twin at most once, and only if that makes the work
// less, so two terms become at most one term and two selects.
Work WorkOfSelectSinking(const Census& c, const PassSettings&) {
  return WorkOfPass(Walks(2, c), c.nodes, Rewritten(c, 2));
}

// The sensitive stores are found once, and the invariants of each level of
// nesting. Then some twenty walks take a tasklet through the steps, and in
// mixed mode do so again. A plan is dropped if it has over 30 times the terms,
// and the plain formulas stay beside it.
Work WorkOfGuardedAlgebra(const Census& c, const PassSettings& settings) {
  const Amount tries = settings.math == MathMode::kMixed ? 2 : 1;
  Census after = WithScalars(Rewritten(c, 32), 2 * c.stores + c.nodes);
  after.nodes += 3 * c.nodes;
  after.pooled = tries * after.pooled;
  const Amount levels = std::min(c.loops + c.maps, c.depth);
  const Work analysis = Each(4, Walks(3, c)) +
                        Each(levels, WorkOfInvariants(c)) +
                        Each(5, Walks(2, c)) + Each(4 * tries, Walks(2, after));
  return WorkOfPass(analysis, c.nodes + c.stores, after);
}

// Each loop is read once more before its body is swept.
Work WorkOfDeadCodeElimination(const Census& c, const PassSettings&) {
  const Work seen{0, c.pooled + 8, c.pooled + 8};
  return WorkOfNewBlocks(c) +
         InPlace(seen + Walks(4 + std::min(c.loops, c.depth), c) +
                     Distances(2 * c.ranges, c),
                 1, c);
}

// Privatising and forwarding across loops analyse each level of nesting.
// Forwarding stores compares each access with the stores before it, and may put
// a whole tasklet's terms into an index. It adds a select for each branch
// around a store, and a sum for each addition that a load sees.
Work WorkOfRegisterPromotion(const Census& c, const PassSettings&) {
  Census after = WithScalars(Rewritten(c, 2), 3 * c.stores * (1 + c.loops));
  after.terms += c.stores * c.depth + c.conflicts;
  after.pooled += c.depth * after.terms;
  after.nodes += 2 * c.loops;
  after.index_terms = c.has_computed_index ? after.terms : c.index_terms + 2;
  const Work privatize = WorkOfCoverage(c) + WorkOfRaceTest(c) +
                         2 * WorkOfAccesses(c) + Proofs(8 * c.indices, c);
  const Work across_loops =
      WorkOfRaceTest(c) + WorkOfFootprint(c) +
      Proofs(c.indices * (2 + c.index_terms) + c.accesses + c.conflicts, c);
  const Work forward = WorkOfRaceTest(c) + WorkOfAccesses(after) +
                       Walks(4, after) +
                       Proofs(c.accesses + 6 * c.store_pairs, after);
  return WorkOfPass(WorkOfAccesses(c) + WorkOfGraph(after) +
                        Each(c.scope, privatize) +
                        Each(std::min(c.loops, c.depth), across_loops) +
                        Each(c.depth, forward),
                    c.names + c.loops + 1, after);
}

// A consumer's candidates are the maps with an edge to it.
Work WorkOfMapFusion(const Census& c, const PassSettings&) {
  return WorkOfFusion(c, NeighbouringPairs(c, c.maps, c.maps));
}

// A map's candidates are the latest eight of its range.
Work WorkOfParallelMapFusion(const Census& c, const PassSettings&) {
  return WorkOfFusion(c, c.maps * std::min<Amount>(c.maps, 8));
}

// After each removal the search starts anew, and tries both ends of each copy.
// An index takes the place of an iterator in those of each copy that it is read
// through.
Work WorkOfCopyRemoval(const Census& c, const PassSettings&) {
  if (c.copies == 0) return InPlace(Walks(1, c) + Proofs(c.indices, c), 0, c);
  const Amount added = c.copies * c.rank * (c.index_terms.value() - 1);
  Census after = c;
  after.index_terms += added;
  after.terms += c.accesses * added;
  after.pooled += c.copies * after.terms;
  const Work plan = WorkOfCoverage(after) + WorkOfFootprint(after);
  const Work round = WorkOfAccesses(after) + Walks(5, after) +
                     Proofs(c.indices, after) + Each(2 * c.copies, plan);
  const Amount rounds = c.copies + 1;
  return WorkOfPass(Each(rounds, round), rounds * 2 * c.copies, after);
}

// Likewise, for any map. Each removal adds at most 256 terms, and leaves at
// most as many loads whose indices it has lengthened.
Work WorkOfRecomputation(const Census& c, const PassSettings&) {
  Census after = c;
  const Amount added = 256 * c.maps;
  for (Amount* total :
       {&after.terms, &after.node_terms, &after.node_size, &after.accesses}) {
    *total += added;
  }
  after.indices += added * c.rank;
  after.index_terms =
      c.has_computed_index
          ? after.node_terms
          : std::min(c.index_terms * (1 + c.maps * c.rank), after.node_terms);
  after.pooled += c.maps * after.terms;
  // A plan reads the transient's whole life twice. The rest is of its own map,
  // and so covers the graph once in each round; coverage sees only the store.
  const Work plan = Work{after.nodes} + Each(2, WorkOfAccesses(after));
  const Work round = WorkOfAccesses(after) + WorkOfCoverage(c) +
                     WorkOfCostModel(after) + Walks(6, after) +
                     Each(c.maps, plan);
  return WorkOfPass(Each(c.maps + 1, round), (c.maps + 1) * c.maps, after);
}

// Each node of a map's body gets a map around it, whose range is a block's.
Work WorkOfScanTiling(const Census& c, const PassSettings&) {
  Census after = c;
  after.scope += 1;
  after.index_terms = 2 * c.index_terms + 10;
  const Amount added = c.loops == 0 ? 0 : c.nodes;
  after.nodes += added;
  after.names += 2 * added;
  after.terms += 2 * added * after.index_terms;
  after.pooled += c.maps * 16;
  const Work plan = 2 * WorkOfGraph(after) + WorkOfAccesses(c) +
                    Proofs(3 * c.indices, c) + Each(2, WorkOfRaceTest(after));
  return WorkOfPass(Walks(4, c) + Proofs(10 * c.ranges, c) + plan, c.maps,
                    after);
}

Work WorkOfMapPromotion(const Census& c, const PassSettings&) {
  return WorkOfPromoting(c, c.maps, c.wide_maps);
}

// The producers are tasklets, and only on a GPU.
Work WorkOfTrivialMapElimination(const Census& c,
                                 const PassSettings& settings) {
  const bool promotes = settings.target == Target::kCuda;
  return Walks(2, c) + Distances(c.ranges, c) +
         WorkOfPromoting(c, promotes ? c.loose_tasklets : 0, c.maps);
}

// Each split joins two uneven maps and copies them for up to two rims in each
// dimension. Rims are not planned with, but the search starts anew among them.
Work WorkOfRangeSplitting(const Census& c, const PassSettings&) {
  const Amount splits = c.uneven_maps;
  const Amount rims = 2 * c.scope;
  Census after = Copied(c, 1 + splits * rims);
  after.terms += 4 * splits * rims;
  after.index_terms = 2 * c.index_terms + 1;
  after.text += 16;
  const Amount pairs = NeighbouringPairs(c, splits, splits);
  const Work plan = WorkOfGraph(c) + WorkOfMapGroups(c) + WorkOfFusionPlan(c) +
                    WorkOfCostModel(c) + WorkOfSearch(after) +
                    Proofs(16 * c.scope, c) +
                    Each(rims, WorkOfGraph(c) + WorkOfRaceTest(c));
  const Work round = WorkOfDataflow(after) + Walks(4 * rims, c) +
                     Proofs(12 * c.accesses * c.scope, c) + Each(pairs, plan);
  return WorkOfPass(Each(splits + 1, round), splits * pairs, after);
}

// Each loop is planned on a copy of its body. The tasklets beside its map end
// up in two loops, and each scalar that they write gets a local copy.
Work WorkOfTimeBlocking(const Census& c, const PassSettings&) {
  const Amount levels = std::min(c.loops, c.depth);
  Census after = WithScalars(Copied(c, c.loops == 0 ? 1 : 2),
                             levels * (c.stores + c.locals));
  after.nodes += 4 * c.loops;
  after.terms += 2 * c.loops;
  after.names += 2 * c.loops;
  Census blocked = c;
  blocked.scope += 1;
  const Work plan = 2 * WorkOfGraph(after) + WorkOfAccesses(c) +
                    Walks(6, after) + Proofs(2 * c.indices, c) +
                    Each(2, WorkOfRaceTest(blocked)) + WorkOfCoverage(c) +
                    WorkOfCostModel(c);
  return WorkOfPass(Each(levels, plan), c.loops, after);
}

// A term moves at most once, but may leave behind operands that others share.
Work WorkOfHoisting(const Census& c, const PassSettings&) {
  Census after = WithScalars(Rewritten(c, 2), c.terms);
  after.nodes += 2 * (c.loops + c.maps);
  after.pooled += c.depth * c.terms;
  const Amount levels = std::min(c.loops + c.maps, c.depth);
  return WorkOfPass(Each(levels, WorkOfInvariants(c) + Walks(3, c)),
                    c.loops + c.maps, after);
}

// Each level of a nest is planned on a copy, and tested for races three times.
Work WorkOfMapCollapsing(const Census& c, const PassSettings& settings) {
  if (settings.target != Target::kCuda) return InPlace({}, 0, c);
  const Work plan = WorkOfGraph(c) + Each(3, WorkOfRaceTest(c)) +
                    Each(2, WorkOfCostModel(c)) + WorkOfAccesses(c) +
                    Walks(2, c) + Proofs(3 * c.indices + 4 * c.ranges, c);
  return InPlace(Walks(1, c) + Each(c.depth, plan), c.maps, c);
}

// Each node's footprint joins that of the maps before it, and each move names
// two tasklets.
Work WorkOfTaskletGrouping(const Census& c, const PassSettings& settings) {
  if (settings.target != Target::kCuda) return InPlace({}, 0, c);
  return WorkOfPass(
      2 * WorkOfFootprint(c) + 2 * WorkOfNewBlocks(c) + Walks(3, c),
      c.loose_tasklets, c);
}

Work WorkOfIterationOrder(const Census& c, const PassSettings&) {
  return InPlace(WorkOfVoting(c), c.wide_maps, c);
}

// A padded stride is a product of the other extents, and six terms more.
Work WorkOfTransientStrides(const Census& c, const PassSettings&) {
  const Amount stride = c.rank * (c.index_terms + 1) + 6;
  const Amount added = c.rank > 1 ? c.names * c.rank * stride : 0;
  Census after = c;
  after.terms += added;
  after.pooled += added;
  return WorkOfPass(WorkOfVoting(c), c.names, after);
}

// Each dimension of a wide map is planned on a copy of it, and the plans are
// kept for ranking. A block's bounds hold both of the old ones and ten terms.
Work WorkOfLoopBlocking(const Census& c, const PassSettings&) {
  if (c.wide_maps == 0) return InPlace({}, 0, c);
  Census blocked = c;
  blocked.scope += 1;
  blocked.index_terms = 2 * c.index_terms + 10;
  Census after = WithScalars(Rewritten(blocked, 2), c.terms + c.locals);
  after.nodes += 3 * c.wide_maps;
  after.names += c.ranges + c.wide_maps;
  after.terms += 2 * c.wide_maps * blocked.index_terms;
  after.pooled += c.ranges * 16;
  const Work plan = WorkOfCoverage(c) + WorkOfInvariants(blocked) +
                    Work{c.terms * (1 + c.node_terms)} + Walks(6, c) +
                    Each(2, WorkOfRaceTest(blocked)) + WorkOfCostModel(c);
  return WorkOfPass(c.scope * (WorkOfGraph(c) + Temporary(plan)) +
                        WorkOfGraph(c) + Walks(2, after),
                    c.ranges, after);
}

}  // namespace mechfuse
