// Keeps host arrays and their copies on a GPU in step, and moves an array only
// when the other side needs it. The first copy that fails is remembered in
// status().
#ifndef MECHFUSE_MECHANISMS_POPULATION_DEVICE_MIRROR_H_
#define MECHFUSE_MECHANISMS_POPULATION_DEVICE_MIRROR_H_

#include <map>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/runtime/cuda/device.h"

namespace mechfuse {

// A `const double*` names the array that starts there on the host.
class DeviceMirror {
 public:
  explicit DeviceMirror(cuda::Stream stream) : stream_(std::move(stream)) {}

  // Returns the device's copy. Kernels change it only if it is `written`.
  absl::StatusOr<void*> Add(absl::Span<double> array, bool written);
  void Remove(const double* array) { entries_.erase(array); }

  // Both bring the host's values up to date. Read fetches a part of an array,
  // for reading. Edit fetches all of it, and sends it back before the next run.
  void Read(absl::Span<const double> part);
  void Edit(const double* array);

  // Follow marks an array of which the user holds a view. Publish calls Edit on
  // each such array.
  void Follow(const double* array);
  void Publish();

  // These go around each run of the program.
  absl::Status BeforeRun();
  void AfterRun();

  // The first failure. After it, the values on either side mean nothing.
  const absl::Status& status() const { return status_; }

 private:
  struct Entry {
    absl::Span<double> host;
    cuda::Memory device;
    bool written = false;
    bool followed = false;
    bool host_is_stale = false;
    bool device_is_stale = true;
  };

  cuda::Stream stream_;
  std::map<const double*, Entry> entries_;
  absl::Status status_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_DEVICE_MIRROR_H_
