#include "mechfuse/runtime/files.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace mechfuse {

std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::Status SystemError(absl::string_view action,
                         const std::filesystem::path& path, int error) {
  return absl::UnavailableError(
      absl::StrCat("cannot ", action, " '", path.string(),
                   "': ", std::generic_category().message(error)));
}

absl::StatusOr<std::string> ReadBytes(const std::filesystem::path& path) {
  std::FILE* const file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) return SystemError("read", path, errno);
  std::string bytes;
  std::array<char, 1 << 14> buffer{};
  while (const size_t size =
             std::fread(buffer.data(), 1, buffer.size(), file)) {
    bytes.append(buffer.data(), size);
  }
  const int error = std::ferror(file) != 0 ? errno : 0;
  std::fclose(file);
  if (error != 0) return SystemError("read", path, error);
  return bytes;
}

absl::Status WriteNewFile(const std::filesystem::path& path,
                          absl::string_view bytes) {
  std::FILE* const file = std::fopen(path.c_str(), "wbxe");
  if (file == nullptr) return SystemError("write", path, errno);
  const bool is_whole =
      std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) == 0 && is_whole) return absl::OkStatus();
  return SystemError("write", path, errno);
}

absl::StatusOr<TemporaryFolder> TemporaryFolder::Create() {
  std::error_code error;
  std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (!error) parent = std::filesystem::absolute(parent, error);
  if (error) parent = "/tmp";
  std::string path = parent / "mechfuse-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) {
    return SystemError("make a temporary folder (set TMPDIR) in", parent,
                       errno);
  }
  return TemporaryFolder(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
}

}  // namespace mechfuse
