// Where the time of a step goes, in NEURON's first thread. It times one pass in
// a few dozen, from one evaluation of the currents to the next.
#ifndef MECHFUSE_MECHANISMS_NEURON_PROFILE_H_
#define MECHFUSE_MECHANISMS_NEURON_PROFILE_H_

#include <chrono>
#include <deque>
#include <map>

namespace mechfuse::nrn {

class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  // The means over the latest timed passes, in seconds.
  struct Times {
    double total = 0;
    std::map<int, double> by_type;  // In its hooks.
  };

  // Call it as each pass begins.
  void Tick() {
    if (is_timing_ || --countdown_ == 0) Turn();
  }
  bool is_timing() const { return is_timing_; }
  void Add(int type, Clock::time_point start) {
    current_.by_type[type] +=
        std::chrono::duration<double>(Clock::now() - start).count();
  }
  // The pass under way is not a step, as when the model is initialised.
  void Interrupt();
  void Clear();

  Times Means() const;

 private:
  void Turn();

  bool is_timing_ = false;
  int countdown_ = 2;
  Clock::time_point start_;
  Times current_;
  std::deque<Times> passes_;
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_PROFILE_H_
