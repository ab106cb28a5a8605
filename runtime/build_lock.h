// Lets one of the processes that want an entry of the cache build it while the
// others wait. It only saves work: two builders would give the same entry.
//
// The lock is a file that its holder creates and then touches every second.
// Unlike flock, that works across the hosts of any shared file system, and
// shows when the holder is suspended.
#ifndef MECHFUSE_RUNTIME_BUILD_LOCK_H_
#define MECHFUSE_RUNTIME_BUILD_LOCK_H_

#include <chrono>
#include <future>
#include <optional>
#include <string>

#include "mechfuse/runtime/private_folder.h"

namespace mechfuse {

class BuildLock {
 public:
  using Clock = std::chrono::steady_clock;

  explicit BuildLock(const std::string& entry) : name_(entry + ".lock") {}
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  ~BuildLock();

  // False if the caller should wait a little, and ask again. True if it has the
  // lock, or if `folder` takes none. A holder that has died loses the lock at
  // once, and one that shows no sign of life after ten seconds.
  bool TryToTake(PrivateFolder folder, Clock::time_point now = Clock::now());

 private:
  bool IsAbandoned(const Descriptor& lock, Clock::time_point now);

  const std::string name_;

  // While waiting.
  std::string last_sign_;
  Clock::time_point last_sign_time_;
  std::optional<Clock::time_point> waiting_since_;
  bool has_told_ = false;

  // While holding.
  std::optional<PrivateFolder> folder_;
  Descriptor file_;
  std::promise<void> release_;
  std::future<void> toucher_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_BUILD_LOCK_H_
