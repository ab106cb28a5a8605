// Early returns for absl::Status and absl::StatusOr.
#ifndef MECHFUSE_GRAPH_STATUS_MACROS_H_
#define MECHFUSE_GRAPH_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define MF_RETURN_IF_ERROR(expression)                          \
  do {                                                          \
    if (absl::Status mf_status = (expression); !mf_status.ok()) \
      return mf_status;                                         \
  } while (false)

// MF_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(text));
#define MF_ASSIGN_OR_RETURN(target, expression) \
  MF_ASSIGN_OR_RETURN_VIA(MF_JOIN(mf_result_, __LINE__), target, expression)

#define MF_ASSIGN_OR_RETURN_VIA(result, target, expression) \
  auto result = (expression);                               \
  if (!(result).ok()) return (result).status();             \
  target = *std::move(result)

#define MF_JOIN(a, b) MF_JOIN_EXPANDED(a, b)
#define MF_JOIN_EXPANDED(a, b) a##b

#endif  // MECHFUSE_GRAPH_STATUS_MACROS_H_
