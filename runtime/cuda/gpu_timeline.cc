#include "mechfuse/runtime/cuda/gpu_timeline.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "mechfuse/graph/trace/recorder.h"

namespace mechfuse::cuda {

struct Nvtx {
  int (*push)(const char*) = [](const char*) { return 0; };
  int (*pop)() = [] { return 0; };
};

namespace {

constexpr size_t kMaxPending = 2048;

std::string SettingOr(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? otherwise : value;
}

// CUDA 13 has the first of these libraries, and earlier releases the second.
std::vector<std::string> NvtxPaths() {
  const std::string setting = SettingOr("MECHFUSE_NVTX", "");
  if (!setting.empty()) return {setting};
  std::vector<std::string> paths;
  const std::string home = SettingOr("CUDA_HOME", "/usr/local/cuda");
  for (const std::string& folder :
       {std::string(), home + "/lib64/", home + "/lib/"}) {
    paths.push_back(folder + "libnvtx3interop.so.1");
    paths.push_back(folder + "libnvToolsExt.so.1");
  }
  return paths;
}

// Without a library, its functions do nothing.
Nvtx LoadNvtx(const std::vector<std::string>& paths) {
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

const Nvtx& LoadedNvtx() {
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::vector<std::string>, Nvtx>;
  const std::vector<std::string> paths = NvtxPaths();
  const std::lock_guard lock(mutex);
  if (!loaded.contains(paths)) loaded[paths] = LoadNvtx(paths);
  return loaded.at(paths);
}

struct DefaultStream final : trace::Backlog {
  DefaultStream(const DriverApi& api, Handle context)
      : timeline(api, context, nullptr) {}

  std::string HandOver() override {
    const std::lock_guard lock(mutex);
    const Outcome outcome = timeline.Collect();
    return outcome.ok() ? "" : FailureText(timeline.api(), outcome);
  }

  std::mutex mutex;
  Timeline timeline;
};

DefaultStream& DefaultStreamOf(const DriverApi& api, Handle context) {
  static std::mutex mutex;
  static auto& streams =
      *new std::map<std::pair<const void*, Handle>, DefaultStream>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] =
      streams.try_emplace({&api, context}, api, context);
  if (is_new) trace::TheRecorder().Watch(entry->second);
  return entry->second;
}

}  // namespace

// A release that fails has nobody to tell.
Timeline::~Timeline() {
  for (Handle event : events_) {
    static_cast<void>(CallIn(api_, context_, api_.destroy_event, event));
  }
}

Outcome Timeline::Mark(size_t event) {
  if (event == events_.size()) {
    Handle fresh = nullptr;
    const Outcome made = CallIn(api_, context_, api_.create_event, &fresh, 0U);
    if (fresh != nullptr) events_.push_back(fresh);
    if (!made.ok()) return made;
  }
  return CallIn(api_, context_, api_.record_event, events_[event], stream_);
}

Outcome Timeline::Time(const trace::Kind& kind, int64_t amount,
                       const Enqueue& enqueue) {
  if (nvtx_ == nullptr) {
    nvtx_ = &LoadedNvtx();
    track_ = trace::TheRecorder().NewStream();
  }
  if (pending_.size() == kMaxPending) {
    if (const Outcome collected = Collect(); !collected.ok()) return collected;
  }
  const uint64_t now = trace::Ticks();
  Outcome outcome = Mark(2 * pending_.size());
  if (!outcome.ok()) return outcome;
  nvtx_->push(kind.name().c_str());
  outcome = enqueue();
  nvtx_->pop();
  if (outcome.ok()) outcome = Mark(2 * pending_.size() + 1);
  if (outcome.ok()) pending_.push_back({kind.index(), amount, now});
  return outcome;
}

// Events tell only the time between them. One more, for which the host waits,
// ties them to its clock.
Outcome Timeline::Collect() {
  if (pending_.empty()) return {};
  const std::vector<Pending> runs = std::exchange(pending_, {});
  const size_t anchor = 2 * runs.size();
  Outcome outcome = Mark(anchor);
  if (!outcome.ok()) return outcome;
  outcome = CallIn(api_, context_, api_.await_event, events_[anchor]);
  const uint64_t now = trace::Ticks();

  trace::Recorder& recorder = trace::TheRecorder();
  const double ticks_per_millisecond = 1e6 / recorder.NanosecondsPerTick();
  const auto ticks_between = [&](size_t first, size_t second) {
    float milliseconds = 0;
    if (outcome.ok()) {
      outcome = CallIn(api_, context_, api_.elapsed_time, &milliseconds,
                       events_[first], events_[second]);
    }
    return static_cast<uint64_t>(std::max(milliseconds, 0.0F) *
                                 ticks_per_millisecond);
  };
  for (size_t k = 0; k < runs.size(); ++k) {
    const uint64_t age = ticks_between(2 * k, anchor);
    const uint64_t length = ticks_between(2 * k, 2 * k + 1);
    if (!outcome.ok()) break;
    const uint64_t begin =
        std::max({now - std::min(age, now), runs[k].enqueued, busy_until_});
    busy_until_ = begin + length;
    recorder.Add({begin, busy_until_, runs[k].amount, runs[k].kind,
                  trace::Place::kStream, track_});
  }
  return outcome;
}

Outcome TimeInDefaultStream(const DriverApi& api, Handle context,
                            const trace::Kind& kind, int64_t amount,
                            const Enqueue& launch) {
  DefaultStream& stream = DefaultStreamOf(api, context);
  const std::lock_guard lock(stream.mutex);
  return stream.timeline.Time(kind, amount, launch);
}

}  // namespace mechfuse::cuda
