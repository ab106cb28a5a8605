#include "mechfuse/runtime/build_lock.h"

#include <fcntl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iostream>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace mechfuse {
namespace {

constexpr std::chrono::seconds kTouchPeriod(1);
constexpr std::chrono::seconds kSilenceToTellOf(3);
constexpr std::chrono::seconds kSilenceToEndLock(10);
constexpr std::chrono::seconds kWaitToTellOf(60);

struct stat FactsOf(const Descriptor& file) {
  struct stat facts{};
  fstat(file.number(), &facts);
  return facts;
}

// What a lock file says: the id of a process, its host, and its container.
std::vector<std::string> ThisProcess() {
  utsname system{};
  uname(&system);
  struct stat space{};
  stat("/proc/self/ns/pid", &space);
  return {absl::StrCat(getpid()), system.nodename, absl::StrCat(space.st_ino)};
}

bool IsKnownToBeDead(const std::vector<std::string>& holder) {
  const std::vector<std::string> self = ThisProcess();
  pid_t id = 0;
  return holder[1] == self[1] && holder[2] == self[2] &&
         absl::SimpleAtoi(holder[0], &id) && id > 0 && kill(id, 0) != 0 &&
         errno == ESRCH;
}

}  // namespace

BuildLock::~BuildLock() {
  if (!folder_) return;
  release_.set_value();
  if (toucher_.valid()) toucher_.wait();
  // If this process was suspended, the lock may be another's by now.
  const bool is_ours = FactsOf(folder_->OpenFile(name_, O_RDONLY)).st_ino ==
                       FactsOf(file_).st_ino;
  file_ = Descriptor();  // NFS would keep an open file under another name.
  if (is_ours) folder_->Remove(name_);
}

bool BuildLock::TryToTake(PrivateFolder folder, Clock::time_point now) {
  file_ = folder.OpenFile(name_, O_WRONLY | O_CREAT | O_EXCL);
  if (!file_) {
    if (errno != EEXIST) return true;
    const Descriptor lock = folder.OpenFile(name_, O_RDONLY);
    if (!lock) return errno != ENOENT && errno != ESTALE;
    // A lock that cannot be removed must not keep anybody waiting.
    return IsAbandoned(lock, now) && !folder.Remove(name_) && errno != ENOENT;
  }
  folder_ = std::move(folder);
  file_.Write(absl::StrJoin(ThisProcess(), "\n"));
  toucher_ = std::async([this, released = release_.get_future()] {
    while (released.wait_for(kTouchPeriod) == std::future_status::timeout) {
      futimens(file_.number(), nullptr);
    }
  });
  return true;
}

// Goes by this host's clock alone, since the file system's may differ.
bool BuildLock::IsAbandoned(const Descriptor& lock, Clock::time_point now) {
  const std::string note = lock.Read().value_or("");
  std::vector<std::string> holder = absl::StrSplit(note, '\n');
  holder.resize(3, "?");
  if (IsKnownToBeDead(holder)) return true;

  const timespec touched = FactsOf(lock).st_mtim;
  const std::string sign =
      absl::StrCat(note, " ", touched.tv_sec, " ", touched.tv_nsec);
  if (std::exchange(last_sign_, sign) != sign) last_sign_time_ = now;
  if (!waiting_since_) waiting_since_ = now;
  const bool is_silent = now - last_sign_time_ > kSilenceToTellOf;
  if ((is_silent || now - *waiting_since_ > kWaitToTellOf) &&
      !std::exchange(has_told_, true)) {
    std::cerr << absl::StrCat(
        "mechfuse: waiting for process ", holder[0], " on ", holder[1],
        ", which compiles the same code",
        is_silent ? " but seems to have stopped; this one will soon take over"
                  : "",
        "\n");
  }
  return now - last_sign_time_ > kSilenceToEndLock;
}

}  // namespace mechfuse
