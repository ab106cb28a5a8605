// The sets that most analyses work with.
#ifndef MECHFUSE_TRANSFORMS_ANALYSIS_ID_SETS_H_
#define MECHFUSE_TRANSFORMS_ANALYSIS_ID_SETS_H_

#include "absl/container/flat_hash_set.h"
#include "mechfuse/graph/expr.h"

namespace mechfuse {

using DataSet = absl::flat_hash_set<DataId>;
using ExprSet = absl::flat_hash_set<ExprId>;

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ANALYSIS_ID_SETS_H_
