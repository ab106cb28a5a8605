// Turns the bytes of a file, however it was saved, into one form of text.
#ifndef MECHFUSE_MECHANISMS_NMODL_SOURCE_TEXT_H_
#define MECHFUSE_MECHANISMS_NMODL_SOURCE_TEXT_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mechfuse::nmodl {

// Keeps what is valid UTF-8, and reads any other byte as Latin-1.
std::string ToUtf8(absl::string_view bytes);

// NEURON ends a file at either of these, Ctrl-Z and Ctrl-D, and Arbor does not.
inline constexpr absl::string_view kEndMarks = "\x1A\x04";

// UTF-8 with LF line ends, and without a byte order mark, or end marks that no
// text follows. Refuses UTF-16 and binary data.
absl::StatusOr<std::string> DecodeSource(absl::string_view bytes);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_SOURCE_TEXT_H_
