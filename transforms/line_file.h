// Small text files of one entry a line, such as schedules and lists of groups.
//
//   mechfuse schedule 1    # The heading: a keyword and a format version.
//   interleave 2
#ifndef MECHFUSE_TRANSFORMS_LINE_FILE_H_
#define MECHFUSE_TRANSFORMS_LINE_FILE_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace mechfuse {

struct LineFormat {
  absl::string_view keyword;  // "schedule".
  absl::string_view noun;     // "a schedule", for messages.
  int version;

  std::string Heading() const;
};

// Checks the heading, and gives `read` each other line that is not blank,
// without its comment. An error gets the `file` and the line.
absl::Status ReadLines(const LineFormat& format, absl::string_view text,
                       absl::string_view file,
                       absl::FunctionRef<absl::Status(absl::string_view)> read);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_LINE_FILE_H_
