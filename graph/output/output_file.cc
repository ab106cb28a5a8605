#include "mechfuse/graph/output/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <utility>

namespace mechfuse {
namespace {

constexpr off_t kSampledBytes = off_t{1} << 20;  // From each end of a file.
constexpr int kMostLinks = 40;

std::string_view NameIn(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Empty, with errno set, if there is no such thing.
std::string WithoutLinks(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) == nullptr ? "" : resolved;
}

// Where `path` leads, which need not exist; or empty, with errno set. The links
// in /proc/PID/fd stand for open streams, and so are not followed.
std::string FollowLinks(std::string path) {
  for (int links = 0; links < kMostLinks; ++links) {
    const std::string folder = WithoutLinks(FolderOf(path));
    if (folder.empty()) return "";
    path.replace(0, path.size() - NameIn(path).size(), folder + "/");
    if (folder.starts_with("/proc/")) return path;
    char link[PATH_MAX];
    const ssize_t length = readlink(path.c_str(), link, sizeof(link));
    if (length <= 0) return path;
    path = (link[0] == '/' ? "" : folder + "/") + std::string(link, length);
  }
  errno = ELOOP;
  return "";
}

bool IsSameFile(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

// The descriptor through which this process writes to `target` already, or -1.
int StreamOfThisProcess(const std::string& target, const struct stat& file) {
  int named = -1;
  if (target.starts_with("/proc/")) {
    const std::string_view name = NameIn(target);
    std::from_chars(name.data(), name.data() + name.size(), named);
  }
  for (const int descriptor : {named, STDOUT_FILENO, STDERR_FILENO}) {
    struct stat open_file{};
    if (fstat(descriptor, &open_file) == 0 && IsSameFile(open_file, file)) {
      return descriptor;
    }
  }
  return -1;
}

// Fewer than `count` at the end of the file, or after an error.
std::string BytesAt(int file, off_t offset, off_t count) {
  std::string bytes(count, '\0');
  off_t done = 0;
  while (done < count) {
    const ssize_t more = pread(file, &bytes[done], count - done, offset + done);
    if (more > 0) {
      done += more;
    } else if (more == 0 || errno != EINTR) {
      break;
    }
  }
  bytes.resize(done);
  return bytes;
}

// Sets errno if it fails.
bool WriteAllBytes(int file, std::string_view bytes,
                   void (*on_signal)() = nullptr) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{file, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
    if (!bytes.empty() && on_signal != nullptr) on_signal();
  }
  return true;
}

bool CopyAllBytes(int from, int to) {
  const off_t size = lseek(from, 0, SEEK_END);
  for (off_t done = 0; done < size; done += kSampledBytes) {
    const off_t count = std::min(kSampledBytes, size - done);
    const std::string bytes = BytesAt(from, done, count);
    if (std::ssize(bytes) < count || !WriteAllBytes(to, bytes)) return false;
  }
  return size >= 0;
}

// As far as the file system, and this user's rights, allow.
void CopyOwnerAndMode(const struct stat& from, int to) {
  [[maybe_unused]] const bool has_group =
      fchown(to, from.st_uid, from.st_gid) == 0 ||
      fchown(to, static_cast<uid_t>(-1), from.st_gid) == 0;
  fchmod(to, from.st_mode & 0777);
}

std::atomic<int> pending_signal = 0;

// While one exists, a signal that would have killed the process waits.
class TerminationDelay {
 public:
  TerminationDelay() {
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_DFL) continue;
      std::signal(number, [](int received) { pending_signal = received; });
      delayed_.push_back(number);
    }
  }
  TerminationDelay(const TerminationDelay&) = delete;
  TerminationDelay& operator=(const TerminationDelay&) = delete;

  ~TerminationDelay() {
    for (const int number : delayed_) std::signal(number, SIG_DFL);
    if (const int number = pending_signal.exchange(0)) kill(getpid(), number);
  }

 private:
  std::vector<int> delayed_;
};

}  // namespace

OutputFile::OutputFile(std::string path, const OutputKind& kind,
                       std::vector<std::string> inputs)
    : path_(std::move(path)), kind_(&kind), inputs_(std::move(inputs)) {
  Open();
}

void OutputFile::Open() {
  if (NameIn(path_).empty()) {
    error_ = "cannot write '" + path_ + "': it is not the name of a file";
    return;
  }
  const std::string target = FollowLinks(path_);
  if (target.empty()) return Fail(errno);
  if (!SparesTheInputs()) return;
  if (struct stat file{}; stat(target.c_str(), &file) == 0) {
    if (S_ISBLK(file.st_mode)) return Refuse("a disk");
    // A copy shares the stream's position, so neither overwrites the other.
    if (const int own = StreamOfThisProcess(target, file); own >= 0) {
      return OpenStream(fcntl(own, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    }
    if (!S_ISREG(file.st_mode) || target.starts_with("/proc/")) {
      return OpenStream(
          open(target.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC));
    }
  } else if (errno != ENOENT) {
    return Fail(errno);
  }
  target_ = target;
  if (MayReplace()) OpenDraft();
}

void OutputFile::OpenStream(int descriptor) {
  if (descriptor < 0) return Fail(errno);
  descriptor_ = descriptor;
  if ((fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY) return Fail(EBADF);
  lseek(descriptor, 0, SEEK_END);
}

void OutputFile::OpenDraft() {
  descriptor_ =
      open(FolderOf(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  if (descriptor_ >= 0) return;
  // NFS and Lustre have no O_TMPFILE.
  const TerminationDelay until_unlinked;
  const std::string name = SpareName();
  descriptor_ = open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor_ < 0) return Fail(errno);
  unlink(name.c_str());
}

bool OutputFile::SparesTheInputs() {
  struct stat file{};
  if (stat(path_.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return true;
  for (const std::string& name : inputs_) {
    struct stat input{};
    if (stat(name.c_str(), &input) != 0 || !IsSameFile(input, file)) continue;
    Refuse(name == path_ ? "an input" : "the input " + name);
  }
  return error_.empty();
}

bool OutputFile::MayReplace() {
  struct stat file{};
  if (stat(target_.c_str(), &file) != 0) return true;
  if (file.st_size > 0 && !HoldsKind(target_, *kind_)) {
    Refuse("not " + std::string(kind_->description));
  } else if (access(target_.c_str(), W_OK) != 0 && errno != ENOENT) {
    Fail(errno);
  }
  return error_.empty();
}

bool OutputFile::Claim(std::string_view stand_in) {
  if (!error_.empty() || target_.empty()) return true;
  claim_ = open(target_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (claim_ >= 0) {
    WriteAllBytes(claim_, stand_in);
  } else {
    claim_ = open(target_.c_str(), O_WRONLY | O_CLOEXEC);
  }
  // A file system without locks gives another error, and no protection.
  return flock(claim_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void OutputFile::Write(std::string_view bytes, void (*on_signal)()) {
  if (error_.empty() && !WriteAllBytes(descriptor_, bytes, on_signal)) {
    Fail(errno);
  }
}

void OutputFile::Commit() {
  if (!error_.empty() || target_.empty()) return;
  if (std::exchange(is_committed_, true)) {
    if (fsync(descriptor_) != 0 && errno != EINVAL) Fail(errno);
    return;
  }
  // Something else may have been saved there during the work.
  if (!MayReplace()) return;
  struct stat old{};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces) CopyOwnerAndMode(old, descriptor_);
  // Or else a power cut could leave neither the old bytes nor the new.
  if (replaces && fsync(descriptor_) != 0 && errno != EINVAL) {
    return Fail(errno);
  }
  const TerminationDelay until_renamed;
  const std::string name = SpareName();
  if (!NameDraft(name) || std::rename(name.c_str(), target_.c_str()) != 0) {
    Fail(errno);
    unlink(name.c_str());
  }
}

// A draft that is not from O_TMPFILE cannot be linked, and is copied.
bool OutputFile::NameDraft(const std::string& name) {
  const std::string draft = "/proc/self/fd/" + std::to_string(descriptor_);
  if (linkat(AT_FDCWD, draft.c_str(), AT_FDCWD, name.c_str(),
             AT_SYMLINK_FOLLOW) == 0) {
    return true;
  }
  const int copy =
      open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (copy < 0) return false;
  if (struct stat old{}; stat(target_.c_str(), &old) == 0) {
    CopyOwnerAndMode(old, copy);
  }
  const bool is_whole =
      CopyAllBytes(descriptor_, copy) && (fsync(copy) == 0 || errno == EINVAL);
  const int error = errno;
  close(std::exchange(descriptor_, copy));
  errno = error;
  return is_whole;
}

// Process ids alone repeat among the hosts that share a folder.
std::string OutputFile::SpareName() const {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return FolderOf(target_) + ".mechfuse-" +
         std::to_string(syscall(SYS_gettid)) + "-" +
         std::to_string(now.tv_nsec);
}

void OutputFile::Close() {
  // Closing alone would leave the lock held by a forked child.
  if (claim_ >= 0) flock(claim_, LOCK_UN);
  Abandon();
}

void OutputFile::Abandon() {
  if (claim_ >= 0) close(std::exchange(claim_, -1));
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

void OutputFile::Refuse(std::string_view what) {
  if (!error_.empty()) return;
  error_ = "will not replace " + path_ + ", which is " + std::string(what) +
           "; write to another place, or move that file away";
}

void OutputFile::Fail(int error_number) {
  if (!error_.empty()) return;
  error_number_ = error_number;
  error_ = "cannot write " + path_ + ": " + std::strerror(error_number);
}

bool HoldsKind(const std::string& path, const OutputKind& kind) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return false;
  }
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const off_t size = status.st_size;
  const std::string bytes =
      kind.needs_all_bytes || size <= 2 * kSampledBytes
          ? BytesAt(file, 0, size)
          : BytesAt(file, 0, kSampledBytes) +
                BytesAt(file, size - kSampledBytes, kSampledBytes);
  close(file);
  return kind.matches({NameIn(path), bytes});
}

}  // namespace mechfuse
