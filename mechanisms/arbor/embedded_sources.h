// The files that the library carries as text.
#ifndef MECHFUSE_MECHANISMS_ARBOR_EMBEDDED_SOURCES_H_
#define MECHFUSE_MECHANISMS_ARBOR_EMBEDDED_SOURCES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/fusion/embedded_sources.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::arbor {

// Those of host/, for fusion::HostText.
absl::Span<const EmbeddedFile> HostFiles();

// The mechanisms of builtin/, which stand in for Arbor's of the same names.
absl::StatusOr<std::vector<Mechanism>> BuiltInMechanisms();

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_EMBEDDED_SOURCES_H_
