#include "mechfuse/runtime/cuda/gpu.h"

#include <dlfcn.h>

#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>

#include "mechfuse/runtime/cuda/gpu_timeline.h"

namespace mechfuse::cuda {
namespace {

// For the functions that need no context.
template <typename Function, typename... Arguments>
void CallDirectly(const DriverApi& api, const Function& entry,
                  Arguments... arguments) {
  const Outcome outcome{entry.name, entry.call(arguments...)};
  if (!outcome.ok()) throw Error(outcome.result, FailureText(api, outcome));
}

Error NoGpu(const std::string& reason) {
  return {Error::kNoGpu,
          "the target 'cuda' needs an NVIDIA GPU and its driver, but " +
              reason +
              ". See what nvidia-smi and CUDA_VISIBLE_DEVICES say, or use the "
              "target 'cpu'."};
}

// The driver that the environment names now. It may not be initialised. Neither
// it nor its contexts are ever released: each takes a good part of a second to
// set up, and threads of its own run in it.
const DriverApi& LoadedDriver() {
  static std::mutex mutex;
  static auto& drivers = *new std::map<std::string, DriverApi>;
  const char* setting = std::getenv("MECHFUSE_CUDA_DRIVER");
  const std::string path =
      setting == nullptr || *setting == '\0' ? "libcuda.so.1" : setting;
  const std::lock_guard lock(mutex);
  if (drivers.contains(path)) return drivers.at(path);
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw NoGpu(std::string("the driver was not found (") + dlerror() + ")");
  }
  const DriverApi api{{handle, dlsym}};
  if (api.library.missing != nullptr) {
    throw NoGpu(path + " is too old, or no driver: it lacks " +
                api.library.missing);
  }
  return drivers.emplace(path, api).first->second;
}

const DriverApi& InitializedDriver() {
  const DriverApi& api = LoadedDriver();
  const Outcome outcome{api.init.name, api.init.call(0)};
  if (!outcome.ok()) throw NoGpu(FailureText(api, outcome));
  return api;
}

}  // namespace

int DriverVersion() {
  const DriverApi& api = LoadedDriver();
  int version = 0;
  CallDirectly(api, api.release, &version);
  return version;
}

std::optional<int> OrdinalOf(const void* pointer) {
  if (pointer == nullptr) return std::nullopt;
  const DriverApi& api = InitializedDriver();
  int type = 0;
  int ordinal = 0;
  std::array<int, 2> attributes = {kMemoryType, kOwningDevice};
  std::array<void*, 2> values = {&type, &ordinal};
  CallDirectly(api, api.pointer_attributes, 2U, attributes.data(),
               values.data(), AddressOf(pointer));
  return type == kDeviceMemory ? std::optional(ordinal) : std::nullopt;
}

std::optional<Image> ImageNamed(std::string_view name, std::string_view bytes) {
  Image image{0, name.starts_with("compute_"), bytes};
  if (!image.is_ptx && !name.starts_with("sm_")) return std::nullopt;
  const char* const end = name.data() + name.size();
  const auto [rest, error] = std::from_chars(name.data() + name.find('_') + 1,
                                             end, image.architecture);
  if (error != std::errc() || rest != end) return std::nullopt;
  return image;
}

Gpu::Gpu(const DriverApi& api, Handle context, int device)
    : api_(&api), context_(context) {
  const auto ask = [&](int attribute) {
    int value = 0;
    CallDirectly(api, api.device_attribute, &value, attribute, device);
    return value;
  };
  architecture_ = 10 * ask(kMajorVersion) + ask(kMinorVersion);
  limits_ = {{ask(kMaxGridX), ask(kMaxGridY), ask(kMaxGridZ)},
             ask(kMultiprocessors)};
}

std::shared_ptr<const Gpu> Gpu::Open(int ordinal) {
  struct Opened {
    Handle context = nullptr;
    std::weak_ptr<const Gpu> gpu;
  };
  static std::mutex mutex;
  static auto& all = *new std::map<std::pair<const void*, int>, Opened>;
  const DriverApi& api = InitializedDriver();
  const std::lock_guard lock(mutex);
  Opened& opened = all[{&api, ordinal}];
  if (auto gpu = opened.gpu.lock()) return gpu;

  int device = 0;
  const Outcome found{api.get_device.name,
                      api.get_device.call(&device, ordinal)};
  if (!found.ok()) throw NoGpu(FailureText(api, found));
  if (opened.context == nullptr) {
    CallDirectly(api, api.retain_context, &opened.context, device);
  }
  auto gpu = std::make_shared<const Gpu>(Gpu(api, opened.context, device));
  opened.gpu = gpu;
  return gpu;
}

Gpu Gpu::Current() {
  const DriverApi& api = LoadedDriver();
  Handle context = nullptr;
  CallDirectly(api, api.current_context, &context);
  if (context == nullptr) {
    throw Error(Error::kNoGpu,
                "a GPU hook was called in a thread without a CUDA context");
  }
  int device = 0;
  CallDirectly(api, api.current_device, &device);
  return {api, context, device};
}

void Gpu::Check(Outcome outcome) const {
  if (!outcome.ok()) throw Error(outcome.result, FailureText(*api_, outcome));
}

// A release that fails has nobody to tell. It does so once the context is lost,
// which the call that lost it has reported, or as the process ends.
Owned Gpu::Allocate(size_t bytes, bool in_default_stream) const {
  if (bytes == 0) return nullptr;
  Address address = 0;
  const Outcome outcome = Try(&DriverApi::allocate, &address, bytes);
  Owned memory(AsPointer(address), [gpu = *this, in_default_stream](void* own) {
    if (own == nullptr) return;
    if (in_default_stream && !gpu.Try(&DriverApi::synchronize, nullptr).ok()) {
      return;
    }
    static_cast<void>(gpu.Try(&DriverApi::free, AddressOf(own)));
  });
  if (outcome.ok()) return memory;
  throw Error(outcome.result,
              "cannot allocate " + std::to_string(bytes) +
                  " bytes on the GPU: " + FailureText(*api_, outcome));
}

// A cubin runs on later minor versions of its own major one, and PTX on
// anything later, once the driver has compiled it.
const Image* Gpu::BestImage(const std::vector<Image>& images) const {
  const Image* best = nullptr;
  const auto merit = [](const Image& image) {
    return std::pair(!image.is_ptx, image.architecture);
  };
  for (const Image& image : images) {
    if (image.architecture <= architecture_ &&
        (image.is_ptx || image.architecture / 10 == architecture_ / 10) &&
        (best == nullptr || merit(image) > merit(*best))) {
      best = &image;
    }
  }
  return best;
}

Handle Gpu::Kernel(const Image& image, const std::string& name) const {
  static std::mutex mutex;
  static auto& modules =
      *new std::map<std::tuple<const void*, Handle, const Image*>, Handle>;
  const std::lock_guard lock(mutex);
  Handle& loaded = modules[{api_, context_, &image}];
  if (loaded == nullptr) {
    Handle fresh = nullptr;
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
    Call(&DriverApi::load_module, &fresh, image.bytes.data());
    loaded = fresh;
  }
  Handle kernel = nullptr;
  Call(&DriverApi::get_function, &kernel, loaded, name.c_str());
  return kernel;
}

Owned Gpu::Zeros(size_t bytes) const {
  Owned memory = Allocate(bytes, /*in_default_stream=*/true);
  Clear(memory, bytes);
  return memory;
}

void Gpu::Clear(const Owned& memory, size_t bytes) const {
  Call(&DriverApi::fill, AddressOf(memory.get()), uint8_t{0}, bytes, nullptr);
}

void Gpu::Launch(Handle kernel, int64_t blocks, unsigned block_size,
                 void** arguments, const trace::Kind& kind,
                 int64_t amount) const {
  const auto launch = [&] {
    return Try(&DriverApi::launch, kernel, static_cast<unsigned>(blocks), 1U,
               1U, block_size, 1U, 1U, 0U, nullptr, arguments, nullptr);
  };
  Check(kind.is_on()
            ? TimeInDefaultStream(*api_, context_, kind, amount, launch)
            : launch());
}

}  // namespace mechfuse::cuda
