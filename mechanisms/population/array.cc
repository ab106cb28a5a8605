#include "mechfuse/mechanisms/population/array.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/str_format.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cgroup.h"

namespace mechfuse {

absl::StatusOr<Array> Array::Filled(int64_t size, double value) {
  MF_RETURN_IF_ERROR(CheckFitsInMemory(static_cast<double>(size), "an array"));
  constexpr size_t kLine = 64;
  const size_t lines = static_cast<size_t>(size) * sizeof(double) / kLine + 1;
  Array array;
  array.values_.reset(
      static_cast<double*>(std::aligned_alloc(kLine, lines * kLine)));
  if (array.values_ == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("could not allocate %d bytes", lines * kLine));
  }
  array.size_ = size;
  std::fill_n(array.data(), size, value);
  return array;
}

absl::Status CheckFitsInMemory(double count, absl::string_view what) {
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) *
                        static_cast<double>(sysconf(_SC_PAGESIZE));
  const double bytes = count * sizeof(double);
  if (bytes < 0 || !(bytes <= memory)) {
    return absl::ResourceExhaustedError(
        absl::StrFormat("%s would need %.3g GB, and this machine has %.3g GB",
                        what, bytes / 1e9, memory / 1e9));
  }
  if (CgroupHasRoomFor(bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "%s would need %.3g GB, and the memory limit of this container or job "
      "leaves %.3g GB",
      what, bytes / 1e9, CgroupMemoryLeft().value_or(0) / 1e9));
}

}  // namespace mechfuse
