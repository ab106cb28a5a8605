// Evens out the ways in which editors save a file. NMODL's syntax is ASCII, so
// the bytes of a comment stay as they are, whether UTF-8 or Latin-1. They are
// decoded only to be shown (python/bindings/text.h).
#ifndef MECHFUSE_MECHANISMS_NMODL_SOURCE_TEXT_H_
#define MECHFUSE_MECHANISMS_NMODL_SOURCE_TEXT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mechfuse::nmodl {

// NEURON ends a file at either of these, Ctrl-Z and Ctrl-D, and Arbor does not.
inline constexpr absl::string_view kEndMarks = "\x1A\x04";

// Gives the text LF line ends, and drops a byte order mark and any end marks
// that no text follows. Refuses UTF-16 and binary data.
absl::StatusOr<std::string> DecodeSource(absl::string_view bytes);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_SOURCE_TEXT_H_
