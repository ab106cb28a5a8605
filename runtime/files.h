// Files and the environment, with failures as values.
#ifndef MECHFUSE_RUNTIME_FILES_H_
#define MECHFUSE_RUNTIME_FILES_H_

#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mechfuse {

// The value of an environment variable; empty if it is not set.
std::string Setting(const char* name);

// "cannot <action> '<path>': <the text for `error`, an errno>".
absl::Status SystemError(absl::string_view action,
                         const std::filesystem::path& path, int error);

absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& path);

// For scratch files. A user's files go through graph/output/output_file.h.
absl::Status WriteNewFile(const std::filesystem::path& path,
                          absl::string_view bytes);

// A folder under $TMPDIR that only this user can enter. It goes, with all that
// it holds, when this object does.
class TemporaryFolder {
 public:
  static absl::StatusOr<TemporaryFolder> Create();
  TemporaryFolder(TemporaryFolder&& other) noexcept
      : path_(std::exchange(other.path_, {})) {}
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::filesystem::path path)
      : path_(std::move(path)) {}

  std::filesystem::path path_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_FILES_H_
