#include "mechfuse/runtime/cuda/timeline.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>

#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/recorder.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse::cuda {
namespace {

constexpr size_t kMaxPending = 2048;

struct Nvtx {
  int (*push)(const char*) = nullptr;
  int (*pop)() = nullptr;
};

// CUDA 13 has the first of these libraries, and earlier releases the second.
Nvtx LoadNvtx() {
  std::vector<std::string> paths = {Setting("MECHFUSE_NVTX")};
  if (paths.front().empty()) {
    paths.clear();
    const std::string setting = Setting("CUDA_HOME");
    const std::string home = setting.empty() ? "/usr/local/cuda" : setting;
    for (const std::string& folder :
         {std::string(), home + "/lib64/", home + "/lib/"}) {
      paths.push_back(folder + "libnvtx3interop.so.1");
      paths.push_back(folder + "libnvToolsExt.so.1");
    }
  }
  for (const std::string& path : paths) {
    void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) continue;
    const Nvtx nvtx = {
        reinterpret_cast<int (*)(const char*)>(
            dlsym(library, "nvtxRangePushA")),
        reinterpret_cast<int (*)()>(dlsym(library, "nvtxRangePop"))};
    if (nvtx.push != nullptr && nvtx.pop != nullptr) return nvtx;
  }
  return {};
}

absl::Status InNvtxRange(const trace::Kind& kind,
                         absl::FunctionRef<absl::Status()> work) {
  static const Nvtx nvtx = LoadNvtx();
  if (nvtx.push == nullptr) return work();
  nvtx.push(kind.name().c_str());
  absl::Status status = work();
  nvtx.pop();
  return status;
}

}  // namespace

absl::StatusOr<Owned> Timeline::Mark(const Stream& stream) {
  const Device& device = stream.device();
  Owned event;
  if (spare_events_.empty()) {
    Handle handle = nullptr;
    const absl::Status status =
        device.Call(&DriverApi::create_event, &handle, 0U);
    event = Own(device, handle, &DriverApi::destroy_event);
    MF_RETURN_IF_ERROR(status);
  } else {
    event = std::move(spare_events_.back());
    spare_events_.pop_back();
  }
  MF_RETURN_IF_ERROR(
      device.Call(&DriverApi::record_event, event.get(), stream.handle()));
  return event;
}

absl::Status Timeline::Time(const Stream& stream, const trace::Kind& kind,
                            int64_t amount,
                            absl::FunctionRef<absl::Status()> enqueue) {
  if (!kind.is_on()) return enqueue();
  if (pending_.size() >= kMaxPending) MF_RETURN_IF_ERROR(stream.Finish());
  Pending run{kind.index(), amount, trace::Ticks()};
  MF_ASSIGN_OR_RETURN(run.begin, Mark(stream));
  MF_RETURN_IF_ERROR(InNvtxRange(kind, enqueue));
  MF_ASSIGN_OR_RETURN(run.end, Mark(stream));
  pending_.push_back(std::move(run));
  return absl::OkStatus();
}

// Events tell only the time between them. One more, on the idle stream, ties
// them to the host's clock.
absl::Status Timeline::Collect(const Stream& stream) {
  if (pending_.empty()) return absl::OkStatus();
  const std::vector<Pending> runs = std::exchange(pending_, {});
  const Device& device = stream.device();
  MF_ASSIGN_OR_RETURN(const Owned anchor, Mark(stream));
  MF_RETURN_IF_ERROR(device.Call(&DriverApi::synchronize, stream.handle()));
  const uint64_t now = trace::Ticks();

  static std::atomic<uint16_t> streams = 0;
  if (track_ == 0) track_ = ++streams;
  trace::Recorder& recorder = trace::TheRecorder();
  const double ticks_per_millisecond = 1e6 / recorder.NanosecondsPerTick();
  const auto ticks_between =
      [&](const Owned& first, const Owned& second) -> absl::StatusOr<uint64_t> {
    float milliseconds = 0;
    MF_RETURN_IF_ERROR(device.Call(&DriverApi::elapsed_time, &milliseconds,
                                   first.get(), second.get()));
    return static_cast<uint64_t>(std::max(milliseconds, 0.0F) *
                                 ticks_per_millisecond);
  };
  for (const Pending& run : runs) {
    MF_ASSIGN_OR_RETURN(const uint64_t age, ticks_between(run.begin, anchor));
    MF_ASSIGN_OR_RETURN(const uint64_t length,
                        ticks_between(run.begin, run.end));
    const uint64_t begin =
        std::max({now - std::min(age, now), run.enqueued, busy_until_});
    busy_until_ = begin + length;
    recorder.Add({begin, busy_until_, run.amount, run.kind,
                  trace::Place::kStream, track_});
    spare_events_.insert(spare_events_.end(), {run.begin, run.end});
  }
  spare_events_.push_back(anchor);
  return absl::OkStatus();
}

}  // namespace mechfuse::cuda
