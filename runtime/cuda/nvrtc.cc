#include "mechfuse/runtime/cuda/nvrtc.h"

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cache.h"
#include "mechfuse/runtime/cuda/device.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/runtime/shared_library.h"

namespace mechfuse {
namespace {

// The part of nvrtc.h that is used here. Each function returns 0 for success.
struct Nvrtc {
  using Handle = void*;
  static constexpr int kInvalidOption = 5;

  std::vector<SharedLibrary> libraries;
  cuda::Release release;
  int (*version)(int* major, int* minor);
  const char* (*error_text)(int result);
  int (*create)(Handle*, const char* source, const char* name, int header_count,
                const char* const* headers, const char* const* header_names);
  int (*compile)(Handle, int option_count, const char* const* options);
  int (*log_size)(Handle, size_t*);
  int (*log)(Handle, char*);
  int (*cubin_size)(Handle, size_t*);
  int (*cubin)(Handle, char*);
  int (*ptx_size)(Handle, size_t*);
  int (*ptx)(Handle, char*);
  int (*destroy)(Handle*);
};

bool FindFunctions(const SharedLibrary& library, Nvrtc& nvrtc) {
  const auto find = [&]<typename Function>(const char* name, Function*& slot) {
    slot = library.Find<Function>(name);
    return slot != nullptr;
  };
  return find("nvrtcVersion", nvrtc.version) &&
         find("nvrtcGetErrorString", nvrtc.error_text) &&
         find("nvrtcCreateProgram", nvrtc.create) &&
         find("nvrtcCompileProgram", nvrtc.compile) &&
         find("nvrtcGetProgramLogSize", nvrtc.log_size) &&
         find("nvrtcGetProgramLog", nvrtc.log) &&
         find("nvrtcGetCUBINSize", nvrtc.cubin_size) &&
         find("nvrtcGetCUBIN", nvrtc.cubin) &&
         find("nvrtcGetPTXSize", nvrtc.ptx_size) &&
         find("nvrtcGetPTX", nvrtc.ptx) &&
         find("nvrtcDestroyProgram", nvrtc.destroy);
}

// NVRTC opens this companion by its bare name, which fails in a folder that the
// loader does not search, unless it is loaded already.
void LoadBuiltins(const std::filesystem::path& folder, Nvrtc& nvrtc) {
  absl::StatusOr<SharedLibrary> builtins = SharedLibrary::Open(
      folder / absl::StrCat("libnvrtc-builtins.so.", nvrtc.release.major, ".",
                            nvrtc.release.minor));
  if (builtins.ok()) nvrtc.libraries.push_back(*std::move(builtins));
}

// The empty path stands for the loader's own search.
std::vector<std::filesystem::path> SearchPath(
    const std::vector<std::string>& folders) {
  std::vector<std::filesystem::path> path;
  if (const std::filesystem::path home = Setting("CUDA_HOME"); !home.empty()) {
    path = {home / "lib64", home / "lib"};
  }
  path.emplace_back();
  path.insert(path.end(), folders.begin(), folders.end());
  path.emplace_back("/usr/local/cuda/lib64");
  return path;
}

absl::StatusOr<Nvrtc> Load(const std::filesystem::path& file) {
  MF_ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(file));
  Nvrtc nvrtc{};
  if (!FindFunctions(library, nvrtc) ||
      nvrtc.version(&nvrtc.release.major, &nvrtc.release.minor) != 0) {
    return absl::UnavailableError("it is not NVRTC 11.2 or later");
  }
  nvrtc.libraries.push_back(std::move(library));
  LoadBuiltins(file.parent_path(), nvrtc);
  return nvrtc;
}

absl::StatusOr<Nvrtc> Search(const std::string& setting,
                             const std::vector<std::string>& folders) {
  if (!setting.empty()) {
    absl::StatusOr<Nvrtc> nvrtc = Load(setting);
    if (nvrtc.ok()) return nvrtc;
    return absl::FailedPreconditionError(
        absl::StrCat("MECHFUSE_NVRTC does not name a working libnvrtc.so: ",
                     nvrtc.status().message()));
  }
  // A driver loads the cubins of its own major release and of earlier ones. A
  // newer NVRTC is the last resort, as it can still compile for other machines.
  const std::optional<cuda::Release> driver = cuda::DriverRelease();
  std::optional<Nvrtc> too_new;
  for (const std::filesystem::path& folder : SearchPath(folders)) {
    for (const char* name : {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12",
                             "libnvrtc.so.11.2"}) {
      absl::StatusOr<Nvrtc> nvrtc = Load(folder / name);
      if (!nvrtc.ok()) continue;
      if (!driver || nvrtc->release.major <= driver->major) return nvrtc;
      if (!too_new) too_new = *std::move(nvrtc);
    }
  }
  if (too_new) return *std::move(too_new);
  return absl::FailedPreconditionError(
      "compiling CUDA needs NVRTC (libnvrtc.so), which was not found. Install "
      "NVIDIA's wheel (pip install nvidia-cuda-nvrtc), or the CUDA Toolkit "
      "and set CUDA_HOME to its folder.");
}

// Once found, NVRTC stays loaded.
absl::StatusOr<const Nvrtc*> FindNvrtc(
    const std::vector<std::string>& folders) {
  static std::mutex mutex;
  static auto& found = *new std::map<std::string, Nvrtc>;
  const std::string setting = Setting("MECHFUSE_NVRTC");
  const std::lock_guard lock(mutex);
  if (!found.contains(setting)) {
    MF_ASSIGN_OR_RETURN(found[setting], Search(setting, folders));
  }
  return &found[setting];
}

absl::StatusOr<std::string> Build(const Nvrtc& nvrtc, const std::string& source,
                                  const std::vector<std::string>& options,
                                  bool is_ptx) {
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  // NVRTC's own cache calls cuInit, after which a forked child cannot use CUDA.
  if (nvrtc.release >= cuda::Release{12, 9}) words.push_back("--no-cache");

  Nvrtc::Handle program = nullptr;
  const auto fetch = [&](auto size_of, auto copy, std::string& bytes) {
    size_t size = 0;
    if (const int result = size_of(program, &size); result != 0) return result;
    bytes.resize(size);
    return copy(program, bytes.data());
  };
  std::string image;
  std::string log;
  int result =
      nvrtc.create(&program, source.c_str(), "program.cu", 0, nullptr, nullptr);
  if (result == 0) {
    result =
        nvrtc.compile(program, static_cast<int>(words.size()), words.data());
    if (result == 0) {
      result = is_ptx ? fetch(nvrtc.ptx_size, nvrtc.ptx, image)
                      : fetch(nvrtc.cubin_size, nvrtc.cubin, image);
    }
    if (fetch(nvrtc.log_size, nvrtc.log, log) != 0) log = "(no log)";
    if (const int freed = nvrtc.destroy(&program); result == 0) result = freed;
  }
  if (result == 0) return image;
  return absl::Status(
      result == Nvrtc::kInvalidOption ? absl::StatusCode::kInvalidArgument
                                      : absl::StatusCode::kInternal,
      absl::StrCat("NVRTC failed with ", options.front(), ": ",
                   nvrtc.error_text(result), "\n", log.c_str()));
}

absl::StatusOr<std::string> CompileThroughCache(
    const std::string& source, const std::string& architecture,
    const std::vector<std::string>& folders, bool is_ptx) {
  MF_ASSIGN_OR_RETURN(const Nvrtc* nvrtc, FindNvrtc(folders));
  std::vector<std::string> options = CudaFlags();
  options.insert(options.begin(), "--gpu-architecture=" + architecture);
  std::vector<std::string> inputs = options;
  inputs.push_back(
      absl::StrCat("NVRTC ", nvrtc->release.major, ".", nvrtc->release.minor));
  inputs.push_back(WithoutCommentLines(source));
  MF_ASSIGN_OR_RETURN(
      Artifact artifact,
      BuildThroughCache(inputs, is_ptx ? ".ptx" : ".cubin", [&] {
        return Build(*nvrtc, inputs.back(), options, is_ptx);
      }));
  return std::move(artifact.bytes);
}

}  // namespace

absl::StatusOr<cuda::Release> NvrtcRelease(
    const std::vector<std::string>& folders) {
  MF_ASSIGN_OR_RETURN(const Nvrtc* nvrtc, FindNvrtc(folders));
  return nvrtc->release;
}

absl::StatusOr<std::string> CompileToCubin(
    const std::string& source, const std::string& architecture,
    const std::vector<std::string>& folders) {
  // A virtual architecture, such as compute_80, would give an empty cubin.
  if (!absl::StartsWith(architecture, "sm_")) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", architecture, "' is not a CUDA architecture such as sm_80"));
  }
  return CompileThroughCache(source, architecture, folders, /*is_ptx=*/false);
}

absl::StatusOr<std::string> CompileToPtx(
    const std::string& source, const std::string& architecture,
    const std::vector<std::string>& folders) {
  return CompileThroughCache(source, architecture, folders, /*is_ptx=*/true);
}

}  // namespace mechfuse
