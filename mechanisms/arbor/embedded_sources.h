// The files that the library carries as text.
#ifndef MECHFUSE_MECHANISMS_ARBOR_EMBEDDED_SOURCES_H_
#define MECHFUSE_MECHANISMS_ARBOR_EMBEDDED_SOURCES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::arbor {

// Those files of host/ and graph/trace/, with the ones that they include put in
// place.
std::string HostText(absl::Span<const absl::string_view> names);
// What every catalogue needs, or what one for GPUs needs as well.
std::vector<absl::string_view> HostSourceNames(Target target);

// The mechanisms of builtin/, which stand in for Arbor's of the same names.
absl::StatusOr<std::vector<Mechanism>> BuiltInMechanisms();

// A C++ literal.
std::string Quoted(absl::string_view text);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_EMBEDDED_SOURCES_H_
