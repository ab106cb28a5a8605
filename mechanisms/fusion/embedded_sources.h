// The sources that mechfuse carries as text, to compile into the libraries that
// it builds: those of host/, and the parts of lower layers that a host needs.
// An adapter passes the files of its own host/ as `own`.
#ifndef MECHFUSE_MECHANISMS_FUSION_EMBEDDED_SOURCES_H_
#define MECHFUSE_MECHANISMS_FUSION_EMBEDDED_SOURCES_H_

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/codegen/common/embedded_files.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse::fusion {

// The files with these paths, with the ones that they include put in place.
std::string HostText(absl::Span<const absl::string_view> names,
                     absl::Span<const EmbeddedFile> own = {});

// Likewise all .cc files: for kCpu those that every library needs, and for
// kCuda those that one for GPUs needs as well.
std::string HostSources(Target target, absl::Span<const EmbeddedFile> own);

// A C++ literal.
std::string Quoted(absl::string_view text);

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_EMBEDDED_SOURCES_H_
