#include "mechfuse/runtime/shared_library.h"

#include <dlfcn.h>

namespace mechfuse {

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::string& path) {
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return absl::UnavailableError(dlerror());
  return SharedLibrary(handle);
}

SharedLibrary::SharedLibrary(void* handle) : handle_(handle, dlclose) {}

void* SharedLibrary::AddressOf(const char* name) const {
  return dlsym(handle_.get(), name);
}

}  // namespace mechfuse
