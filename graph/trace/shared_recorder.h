// A shared library that includes this offers its recorder to the other copies.
#ifndef MECHFUSE_GRAPH_TRACE_SHARED_RECORDER_H_
#define MECHFUSE_GRAPH_TRACE_SHARED_RECORDER_H_

#include "mechfuse/graph/trace/recorder.h"

extern "C" [[gnu::used, gnu::visibility("default")]] inline void*
MECHFUSE_TRACE_EXPORT() {
  return &mechfuse::trace::OwnRecorder();
}

#endif  // MECHFUSE_GRAPH_TRACE_SHARED_RECORDER_H_
