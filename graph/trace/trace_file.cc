#include "mechfuse/graph/trace/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace mechfuse::trace {
namespace {

// `--trace a.mod b.mod` is an easy slip, and must not cost the user a.mod.
bool HoldsOtherThanJson(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  char first = 0;
  const bool is_other =
      read(file, &first, 1) == 1 && first != '{' && first != '[';
  close(file);
  return is_other && !path.ends_with(".json");
}

}  // namespace

TraceFile::TraceFile(std::string path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) {
  struct stat status{};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) {
    Fail(std::strerror(errno));
    return;
  }
  if (!S_ISREG(status.st_mode)) return;
  // A file system without locks gives another error, and no protection.
  is_taken_ =
      flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (is_taken_) {
    Fail("another trace is being recorded there; give each its own file");
  } else if (HoldsOtherThanJson(path_)) {
    Fail("it holds something else; remove it, or choose another name");
  }
  must_empty_ = true;
  Append("{\"traceEvents\":[]}\n");
  must_empty_ = true;
}

void TraceFile::Append(std::string_view text) {
  if (!error_.empty()) return;
  if (std::exchange(must_empty_, false) &&
      (ftruncate(descriptor_, 0) != 0 ||
       lseek(descriptor_, 0, SEEK_SET) != 0)) {
    Fail(std::strerror(errno));
  }
  while (!text.empty() && error_.empty()) {
    const ssize_t written = write(descriptor_, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno != EINTR) {
      Fail(std::strerror(errno));
    }
  }
}

void TraceFile::Close() {
  if (descriptor_ < 0) return;
  flock(descriptor_,
        LOCK_UN);  // Closing would leave it held by a forked child.
  if (close(std::exchange(descriptor_, -1)) != 0) Fail(std::strerror(errno));
}

void TraceFile::Abandon() { close(std::exchange(descriptor_, -1)); }

void TraceFile::Fail(std::string_view reason) {
  if (!error_.empty()) return;
  error_.append("cannot write the trace '").append(path_).append("': ") +=
      reason;
}

std::string Tagged(const std::string& path, const std::string& tag) {
  const size_t dot = path.rfind('.');
  const size_t name = path.rfind('/') + 1;
  const size_t at = dot != std::string::npos && dot > name ? dot : path.size();
  return std::string(path).insert(at, "." + tag);
}

}  // namespace mechfuse::trace
