#include "mechfuse/runtime/private_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "absl/strings/str_cat.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

constexpr int kFolderFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

bool IsPrivate(const Descriptor& file, mode_t type) {
  struct stat facts{};
  return fstat(file.number(), &facts) == 0 &&
         (facts.st_mode & S_IFMT) == type &&
         (facts.st_uid == geteuid() || facts.st_uid == 0) &&
         (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

absl::StatusOr<PrivateFolder> PrivateFolder::Open(
    const std::filesystem::path& path) {
  Descriptor folder(open(path.c_str(), kFolderFlags));
  if (!folder) {
    std::filesystem::path so_far;
    for (const std::filesystem::path& part : path) {
      mkdir((so_far /= part).c_str(), S_IRWXU);
    }
    folder = Descriptor(open(path.c_str(), kFolderFlags));
  }
  if (!folder) return SystemError("open", path, errno);
  if (IsPrivate(folder, S_IFDIR)) return PrivateFolder(std::move(folder));

  const std::string name = absl::StrCat("user-", geteuid());
  mkdirat(folder.number(), name.c_str(), S_IRWXU);
  Descriptor own(
      openat(folder.number(), name.c_str(), kFolderFlags | O_NOFOLLOW));
  if (IsPrivate(own, S_IFDIR)) return PrivateFolder(std::move(own));
  return absl::PermissionDeniedError(absl::StrCat(
      "another user can write to '", path.string(), "', and '", name,
      "' in it cannot be made a folder that is yours alone"));
}

Descriptor PrivateFolder::OpenFile(const std::string& name, int flags) const {
  // Without O_NONBLOCK, opening a named pipe would wait.
  Descriptor file(openat(folder_.number(), name.c_str(),
                         flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                         S_IRUSR | S_IWUSR));
  if (!file || IsPrivate(file, S_IFREG)) return file;
  errno = EPERM;
  return Descriptor();
}

bool PrivateFolder::Replace(const std::string& name,
                            absl::string_view bytes) const {
  const std::string draft =
      absl::StrCat(name, ".", std::random_device()(), ".part");
  // Closed before it is renamed, since NFS sends the bytes only then.
  const bool is_whole =
      OpenFile(draft, O_WRONLY | O_CREAT | O_EXCL).Write(bytes);
  if (is_whole && renameat(folder_.number(), draft.c_str(), folder_.number(),
                           name.c_str()) == 0) {
    return true;
  }
  Remove(draft);
  return false;
}

bool PrivateFolder::Remove(const std::string& name) const {
  return unlinkat(folder_.number(), name.c_str(), 0) == 0;
}

std::map<std::string, struct stat> PrivateFolder::List() const {
  std::map<std::string, struct stat> files;
  DIR* const stream = fdopendir(openat(folder_.number(), ".", kFolderFlags));
  if (stream == nullptr) return files;
  while (const dirent* const item = readdir(stream)) {
    struct stat facts{};
    if (fstatat(folder_.number(), item->d_name, &facts, AT_SYMLINK_NOFOLLOW) ==
            0 &&
        S_ISREG(facts.st_mode)) {
      files.emplace(item->d_name, facts);
    }
  }
  closedir(stream);
  return files;
}

}  // namespace mechfuse
