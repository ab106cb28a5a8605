// How a fuzz target reports a broken promise.
#ifndef MECHFUSE_TESTS_FUZZ_REQUIRE_H_
#define MECHFUSE_TESTS_FUZZ_REQUIRE_H_

#include <cstdlib>
#include <iostream>

#include "absl/strings/string_view.h"

namespace mechfuse {

inline void Require(bool holds, absl::string_view promise,
                    absl::string_view evidence) {
  if (holds) return;
  std::cerr << "broken: " << promise << "\n" << evidence << "\n";
  std::abort();
}

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_FUZZ_REQUIRE_H_
