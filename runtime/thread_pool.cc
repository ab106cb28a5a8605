#include "mechfuse/runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <ctime>
#include <deque>
#include <exception>
#include <limits>
#include <mutex>
#include <thread>

#include "mechfuse/runtime/cgroup.h"

namespace mechfuse {
namespace {

constexpr size_t kStackBytes = size_t{8} << 20;
// An idle thread ends after this long, as Python warns of a fork beside
// threads.
constexpr std::chrono::seconds kIdleLife{5};

// What a kept thread takes over from the one that it works for, as a new thread
// would inherit it.
class ThreadSettings {
 public:
  static ThreadSettings OfThisThread() {
    ThreadSettings settings;
    std::fegetenv(&settings.environment_);
    sched_getaffinity(0, sizeof(cpu_set_t), &settings.cpus_);
    return settings;
  }

  void Adopt() const {
    std::fesetenv(&environment_);
    thread_local cpu_set_t adopted{};
    if (CPU_EQUAL(&adopted, &cpus_)) return;
    sched_setaffinity(0, sizeof(cpu_set_t), &cpus_);
    adopted = cpus_;
  }

 private:
  // Rounding and denormal modes, so that a result does not depend on the thread
  // that computes it.
  std::fenv_t environment_{};
  cpu_set_t cpus_{};
};

// Calls `server.Serve()` on a new thread, if the system gives one. That blocks
// signals, which are for the application's threads, except those of a crash.
template <typename Server>
bool StartServing(Server& server) {
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int crash : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) {
    sigdelset(&blocked, crash);
  }
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread{};
  const int error = pthread_create(
      &thread, &attributes,
      [](void* self) -> void* {
        static_cast<Server*>(self)->Serve();
        return nullptr;
      },
      &server);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error == 0;
}

struct Job {
  void TakeTasks() {
    try {
      for (int64_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      if (!has_thrown.exchange(true)) thrown = std::current_exception();
    }
  }

  absl::FunctionRef<void(int64_t)> task;
  int64_t count;
  std::atomic<int64_t> next = 0;
  std::atomic<bool> has_thrown = false;
  std::exception_ptr thrown;
  ThreadSettings settings;
};

class Pool {
 public:
  void Run(int helpers, Job& job) {
    const bool shared = Offer(helpers, job);
    job.TakeTasks();
    if (!shared) return;
    std::unique_lock lock(mutex_);
    vacancies_ = 0;
    finished_.wait(lock, [&] { return helping_ == 0; });
    job_ = nullptr;
  }

  void Serve() {
    std::unique_lock lock(mutex_);
    while (offered_.wait_for(lock, kIdleLife, [&] { return vacancies_ > 0; })) {
      --vacancies_;
      ++helping_;
      Job& job = *job_;
      lock.unlock();
      job.settings.Adopt();
      job.TakeTasks();
      lock.lock();
      if (--helping_ == 0) finished_.notify_one();
    }
    --workers_;
  }

 private:
  bool Offer(int helpers, Job& job) {
    job.settings = ThreadSettings::OfThisThread();
    std::unique_lock lock(mutex_);
    if (job_ != nullptr) return false;
    while (workers_ < helpers && StartServing(*this)) ++workers_;
    job_ = &job;
    vacancies_ = helpers;
    lock.unlock();
    for (int i = 0; i < helpers; ++i) offered_.notify_one();
    return true;
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  Job* job_ = nullptr;
  int workers_ = 0;
  int vacancies_ = 0;
  int helping_ = 0;
};

// A thread for each piece of work that is under way.
class Background {
 public:
  std::future<absl::Status> Start(absl::FunctionRef<absl::Status()> work) {
    std::unique_lock lock(mutex_);
    if (idle_ == 0 && StartServing(*this)) ++idle_;
    if (idle_ == 0) {
      lock.unlock();
      std::promise<absl::Status> result;
      result.set_value(work());
      return result.get_future();
    }
    --idle_;
    errands_.push_back({work, ThreadSettings::OfThisThread()});
    std::future<absl::Status> result = errands_.back().result.get_future();
    lock.unlock();
    posted_.notify_one();
    return result;
  }

  void Serve() {
    std::unique_lock lock(mutex_);
    while (
        posted_.wait_for(lock, kIdleLife, [&] { return !errands_.empty(); })) {
      Errand errand = std::move(errands_.front());
      errands_.pop_front();
      lock.unlock();
      errand.settings.Adopt();
      absl::Status status;
      std::exception_ptr thrown;
      try {
        status = errand.work();
      } catch (const std::exception&) {
        thrown = std::current_exception();
      }
      // Idle before the caller knows, whose next call then finds this thread.
      lock.lock();
      ++idle_;
      lock.unlock();
      thrown ? errand.result.set_exception(thrown)
             : errand.result.set_value(status);
      lock.lock();
    }
    --idle_;
  }

 private:
  struct Errand {
    absl::FunctionRef<absl::Status()> work;
    ThreadSettings settings;
    std::promise<absl::Status> result;
  };

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Errand> errands_;
  int idle_ = 0;  // The threads that no errand has a claim on.
};

// Never destroyed, as its threads outlive main(). A forked child has none of
// the threads and may have a locked mutex, so it abandons the parent's.
template <typename Server>
Server& Shared() {
  static Server* server = [] {
    pthread_atfork(nullptr, nullptr, [] { server = new Server; });
    return new Server;
  }();
  return *server;
}

// Reading the limit takes longer than a small call, so it holds for a second.
int RecentCpuLimit() {
  static std::atomic<int> limit = 0;
  static std::atomic<time_t> read_at = 0;
  if (const time_t now = time(nullptr); read_at != now) {
    limit = CgroupCpuLimit().value_or(std::numeric_limits<int>::max());
    read_at = now;
  }
  return limit;
}

}  // namespace

int UsableCpus() {
  cpu_set_t mask;
  const int cpus = sched_getaffinity(0, sizeof(mask), &mask) == 0
                       ? CPU_COUNT(&mask)
                       : static_cast<int>(std::thread::hardware_concurrency());
  return std::clamp(cpus, 1, RecentCpuLimit());
}

void ForEachInParallel(int threads, int64_t count,
                       absl::FunctionRef<void(int64_t)> task) {
  Job job{task, count};
  const auto helpers =
      static_cast<int>(std::min<int64_t>({threads, count, kMaxThreads})) - 1;
  if (helpers > 0) {
    Shared<Pool>().Run(helpers, job);
  } else {
    job.TakeTasks();
  }
  if (job.thrown) std::rethrow_exception(job.thrown);
}

std::future<absl::Status> StartInBackground(
    absl::FunctionRef<absl::Status()> work) {
  return Shared<Background>().Start(work);
}

}  // namespace mechfuse
