// What can be said of the text that the parser skips: C code, and each block
// with a statement such as WATCH.
#ifndef MECHFUSE_MECHANISMS_NMODL_UNPARSED_H_
#define MECHFUSE_MECHANISMS_NMODL_UNPARSED_H_

#include <set>
#include <string>

#include "absl/strings/string_view.h"

namespace mechfuse::nmodl {

struct Unparsed {
  void Add(absl::string_view text);

  size_t pieces = 0;
  std::set<std::string> words;
  std::set<std::string> macros;  // The words after `#define`.
};

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_UNPARSED_H_
