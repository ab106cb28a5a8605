// Bounds on the work of the analyses in this folder, from which passes and code
// generators compose their own (adr/0007).
//
// Each bounds one analysis of the whole graph, or several analyses of parts
// that do not overlap. A step that repeats an analysis at each level of nesting
// multiplies by Census::depth. What an analysis returns counts as retained.
#ifndef MECHFUSE_GRAPH_WORK_BOUNDS_H_
#define MECHFUSE_GRAPH_WORK_BOUNDS_H_

#include "mechfuse/graph/budget.h"
#include "mechfuse/graph/census.h"

namespace mechfuse {

// Looking at each node and term, with a table of a few words for each.
Work WorkOfWalk(const Census& census);

// One question to affine.h or dependence.h, or one walk of an index.
Work WorkOfProof(const Census& census);

Work WorkOfAccesses(const Census& census);   // CollectAccesses.
Work WorkOfFootprint(const Census& census);  // Making a Footprint.
Work WorkOfRaceTest(const Census& census);   // ContendedData, or rule 8.
Work WorkOfDataflow(const Census& census);   // Making one, and its Order.
Work WorkOfSearch(const Census& census);     // One Dataflow::NodeBetween.
Work WorkOfCoverage(const Census& census);   // Making a Coverage.
Work WorkOfValidation(const Census& census);

// Building or copying a graph; this is its output.
Work WorkOfGraph(const Census& census);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_WORK_BOUNDS_H_
