#ifndef MECHFUSE_TESTS_CUDA_DOUBLE_USER_H_
#define MECHFUSE_TESTS_CUDA_DOUBLE_USER_H_

#include <array>
#include <optional>
#include <string>

#include "cuda_double/control.h"

namespace mechfuse {

// While this lives, mechfuse compiles CUDA for the double, and runs it there.
class UsingCudaDouble {
 public:
  UsingCudaDouble();
  UsingCudaDouble(const UsingCudaDouble&) = delete;
  UsingCudaDouble& operator=(const UsingCudaDouble&) = delete;
  ~UsingCudaDouble();

 private:
  std::array<std::optional<std::string>, 2> saved_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_CUDA_DOUBLE_USER_H_
