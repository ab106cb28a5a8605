// The cache holds code that will be run, so no other user but root may be able
// to write to it. This class opens only folders and files for which that holds.
#ifndef MECHFUSE_RUNTIME_PRIVATE_FOLDER_H_
#define MECHFUSE_RUNTIME_PRIVATE_FOLDER_H_

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/runtime/descriptor.h"

namespace mechfuse {

// Everything is checked once it is open, so nothing can be exchanged between
// its check and its use.
class PrivateFolder {
 public:
  // Makes what is missing of `path`. If others can write to that, opens its
  // sub-folder `user-<id>` instead; absl::PermissionDeniedError if they can
  // write there too.
  static absl::StatusOr<PrivateFolder> Open(const std::filesystem::path& path);

  // `flags` are those of open(2). Fails unless the file is plain and private.
  Descriptor OpenFile(const std::string& name, int flags) const;
  // Readers see the old file or the whole new one. The draft is named
  // `<name>.<number>.part`.
  bool Replace(const std::string& name, absl::string_view bytes) const;
  bool Remove(const std::string& name) const;
  // The plain files, by name.
  std::map<std::string, struct stat> List() const;

 private:
  explicit PrivateFolder(Descriptor folder) : folder_(std::move(folder)) {}

  Descriptor folder_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_PRIVATE_FOLDER_H_
