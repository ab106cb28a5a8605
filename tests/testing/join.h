// Makes one graph of many, since the C++ compiler is slow to start.
#ifndef MECHFUSE_TESTS_TESTING_JOIN_H_
#define MECHFUSE_TESTS_TESTING_JOIN_H_

#include "absl/strings/string_view.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Puts `part` after what `whole` holds. They share the argument symbols and
// iterators that have one name, and nothing else. The names of its containers
// get `prefix`.
void AppendGraph(Graph& whole, const Graph& part, absl::string_view prefix);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_JOIN_H_
