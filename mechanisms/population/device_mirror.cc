#include "mechfuse/mechanisms/population/device_mirror.h"

#include <iterator>

#include "mechfuse/graph/status_macros.h"

namespace mechfuse {

absl::StatusOr<void*> DeviceMirror::Add(absl::Span<double> array,
                                        bool written) {
  MF_ASSIGN_OR_RETURN(
      const cuda::Memory device,
      cuda::Memory::Allocate(stream_.device(), array.size() * sizeof(double)));
  entries_[array.data()] = {array, device, written};
  return cuda::AsPointer(device.address());
}

void DeviceMirror::Read(absl::Span<const double> part) {
  Entry& entry = std::prev(entries_.upper_bound(part.data()))->second;
  if (!entry.host_is_stale || !status_.ok()) return;
  const size_t first = part.data() - entry.host.data();
  status_ = stream_.Fetch(entry.host.data() + first,
                          entry.device.address() + first * sizeof(double),
                          part.size() * sizeof(double));
  entry.host_is_stale = part.size() < entry.host.size();
}

void DeviceMirror::Edit(const double* array) {
  Entry& entry = entries_.at(array);
  Read(entry.host);
  entry.device_is_stale = true;
}

void DeviceMirror::Follow(const double* array) {
  entries_.at(array).followed = true;
  Edit(array);
}

void DeviceMirror::Publish() {
  for (const auto& [array, entry] : entries_) {
    if (entry.followed) Edit(array);
  }
}

absl::Status DeviceMirror::BeforeRun() {
  for (auto& [array, entry] : entries_) {
    if (std::exchange(entry.device_is_stale, false) && status_.ok()) {
      status_ =
          stream_.Upload(entry.device.address(), array, entry.device.bytes());
    }
  }
  status_.Update(stream_.Finish());
  return status_;
}

void DeviceMirror::AfterRun() {
  for (auto& [array, entry] : entries_) entry.host_is_stale = entry.written;
}

}  // namespace mechfuse
