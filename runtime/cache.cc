#include "mechfuse/runtime/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <cerrno>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

constexpr size_t kDigestSize = 36;

// 122 bits of SHA-1, as text.
std::string Digest(absl::string_view bytes) {
  const boost::uuids::name_generator_sha1 hash(boost::uuids::ns::oid());
  return boost::uuids::to_string(hash(bytes.data(), bytes.size()));
}

std::string KeyOf(const std::vector<std::string>& inputs) {
  std::string joined;
  for (const std::string& input : inputs) {
    absl::StrAppend(&joined, input.size(), ":", input);
  }
  return Digest(joined);
}

// Covers the entry's name too, so that one entry cannot pass for another.
std::string Checksum(const std::filesystem::path& path,
                     absl::string_view bytes) {
  return Digest(absl::StrCat(path.filename().string(), bytes));
}

std::optional<Artifact> ReadEntry(const std::filesystem::path& path) {
  absl::StatusOr<std::string> bytes = ReadBytes(path);
  if (!bytes.ok() || bytes->size() < kDigestSize) return std::nullopt;
  const std::string checksum = bytes->substr(bytes->size() - kDigestSize);
  bytes->resize(bytes->size() - kDigestSize);
  if (checksum != Checksum(path, *bytes)) return std::nullopt;
  const trace::Scope hit(
      trace::Kind("cache", "hit " + path.extension().string()));
  return Artifact{*std::move(bytes), path};
}

// Only saves work: where a file system has no locks, each process builds the
// entry for itself. The kernel releases the lock of a process that is killed.
class BuildLock {
 public:
  explicit BuildLock(const std::filesystem::path& entry)
      : path_(entry.string() + ".lock"),
        file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    while (file_ >= 0 && flock(file_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  ~BuildLock() {
    if (file_ < 0) return;
    unlink(path_.c_str());
    flock(file_, LOCK_UN);  // Closing would leave it held by a forked child.
    close(file_);
  }

 private:
  std::string path_;
  int file_;
};

}  // namespace

std::filesystem::path CacheFolder() {
  for (const auto& [variable, suffix] : {std::pair("MECHFUSE_CACHE_DIR", ""),
                                         {"XDG_CACHE_HOME", "/mechfuse"},
                                         {"HOME", "/.cache/mechfuse"}}) {
    if (const std::string root = Setting(variable); !root.empty()) {
      return root + suffix;
    }
  }
  return {};
}

absl::StatusOr<Artifact> BuildThroughCache(
    const std::vector<std::string>& inputs, absl::string_view extension,
    absl::FunctionRef<absl::StatusOr<std::string>()> build) {
  const std::filesystem::path folder = CacheFolder();
  const std::filesystem::path path =
      folder / absl::StrCat(KeyOf(inputs), extension);
  std::optional<BuildLock> lock;
  if (!folder.empty()) {
    if (auto entry = ReadEntry(path)) return *std::move(entry);
    std::error_code ignored;
    std::filesystem::create_directories(folder, ignored);
    lock.emplace(path);
    if (auto entry = ReadEntry(path)) return *std::move(entry);
  }
  const trace::Scope traced(
      trace::Kind("compile", absl::StrCat("make ", extension)));
  Artifact artifact;
  MF_ASSIGN_OR_RETURN(artifact.bytes, build());
  if (!folder.empty() &&
      WriteAtomically(path, artifact.bytes + Checksum(path, artifact.bytes))
          .ok()) {
    artifact.path = path;
  }
  return artifact;
}

}  // namespace mechfuse
