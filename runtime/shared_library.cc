#include "mechfuse/runtime/shared_library.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <functional>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/descriptor.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

// Given the path of a library that is still loaded, dlopen returns that library
// without a look at the file, and descriptors' numbers soon repeat. So the path
// spells a hash of the bytes in binary, with "./" for 1 and "/" for 0. Equal
// libraries then share one mapping, and others are told apart.
std::string PathOf(const Descriptor& file, absl::string_view bytes) {
  // A debugger would take "self" for itself.
  std::error_code ignored;
  std::string path = absl::StrCat(
      "/proc/", std::filesystem::read_symlink("/proc/self", ignored).string(),
      "/fd/");
  for (size_t bits =
           std::hash<std::string_view>()({bytes.data(), bytes.size()});
       bits != 0; bits /= 2) {
    path += bits % 2 == 1 ? "./" : "/";
  }
  return absl::StrCat(path, file.number());
}

}  // namespace

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::string& path) {
  // A library that was linked with -ffast-math flushes subnormal numbers in the
  // thread that loads it.
  std::fenv_t environment;
  std::fegetenv(&environment);
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::fesetenv(&environment);
  if (handle == nullptr) return absl::UnavailableError(dlerror());
  return SharedLibrary(handle);
}

absl::StatusOr<SharedLibrary> SharedLibrary::FromBytes(
    absl::string_view bytes) {
  // In memory, the copy needs no folder that allows both writing and running.
  const Descriptor memory(memfd_create("mechfuse-kernel", MFD_CLOEXEC));
  if (memory && memory.Write(bytes)) {
    if (auto library = Open(PathOf(memory, bytes)); library.ok()) {
      return library;
    }
  }
  // Some systems have no /proc, or forbid running such memory.
  static std::atomic<uint64_t> copies = 0;
  MF_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  const std::string copy =
      folder.path() / absl::StrCat("kernel", copies++, ".so");
  MF_RETURN_IF_ERROR(WriteNewFile(copy, bytes));
  return Open(copy);
}

SharedLibrary::SharedLibrary(void* handle) : handle_(handle, dlclose) {}

void* SharedLibrary::AddressOf(const char* name) const {
  return dlsym(handle_.get(), name);
}

}  // namespace mechfuse
