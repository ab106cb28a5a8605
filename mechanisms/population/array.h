// A block of doubles whose allocation can fail without an exception.
#ifndef MECHFUSE_MECHANISMS_POPULATION_ARRAY_H_
#define MECHFUSE_MECHANISMS_POPULATION_ARRAY_H_

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace mechfuse {

// Moving an array does not move its values.
class Array {
 public:
  Array() = default;
  // The values start on a cache line.
  static absl::StatusOr<Array> Filled(int64_t size, double value);

  int64_t size() const { return size_; }
  double* data() const { return values_.get(); }
  double& operator[](int64_t index) const { return data()[index]; }
  absl::Span<double> span() const {
    return {data(), static_cast<size_t>(size_)};
  }

 private:
  struct Free {
    void operator()(double* values) const { std::free(values); }
  };

  std::unique_ptr<double, Free> values_;
  int64_t size_ = 0;
};

// absl::ResourceExhaustedError if `count` doubles exceed the machine's memory,
// or what the limit of the process's cgroup leaves. The count is a double so
// that the caller's product cannot overflow.
absl::Status CheckFitsInMemory(double count, absl::string_view what);

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_ARRAY_H_
