// A loaded shared library.
#ifndef MECHFUSE_RUNTIME_SHARED_LIBRARY_H_
#define MECHFUSE_RUNTIME_SHARED_LIBRARY_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mechfuse {

// Unloaded when the last copy goes.
class SharedLibrary {
 public:
  // A `path` with no slash is a name for the loader to search for.
  static absl::StatusOr<SharedLibrary> Open(const std::string& path);
  // Loads a copy that no other process can change or take away.
  static absl::StatusOr<SharedLibrary> FromBytes(absl::string_view bytes);

  // Null if the library has no such function.
  template <typename Function>
  Function* Find(const char* name) const {
    return reinterpret_cast<Function*>(AddressOf(name));
  }

 private:
  explicit SharedLibrary(void* handle);
  void* AddressOf(const char* name) const;

  std::shared_ptr<void> handle_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_SHARED_LIBRARY_H_
