// What a population knows of its guards: how often they have failed, and
// whether it has stopped trying them (fusion/host/guard_watch.h).
#ifndef MECHFUSE_MECHANISMS_POPULATION_GUARD_RECORD_H_
#define MECHFUSE_MECHANISMS_POPULATION_GUARD_RECORD_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "mechfuse/graph/trace/guard_counts.h"
#include "mechfuse/mechanisms/fusion/host/guard_watch.h"
#include "mechfuse/mechanisms/population/archive.h"

namespace mechfuse {

class GuardRecord {
 public:
  // For a program to add to.
  trace::GuardTotals* totals() const { return totals_.get(); }
  // By source line, since the last Restart.
  std::map<std::string, int64_t> Failures() const { return totals_->Read(); }
  bool has_given_up() const { return has_given_up_; }

  // After so many steps since initialisation, each of so many instances. No
  // call may go past a multiple of fusion::kStepsPerVerdict.
  void AfterSteps(int64_t steps, int64_t instances) {
    if (steps % fusion::kStepsPerVerdict != 0) return;
    const int64_t all = Total();
    has_given_up_ |= fusion::KeepsFailing(all - judged_,
                                          instances * fusion::kStepsPerVerdict);
    judged_ = all;
  }

  void Restart() {
    totals_->Read(/*clear=*/true);
    judged_ = 0;
    has_given_up_ = false;
  }

  void Transfer(Archive& archive) {
    std::map<std::string, int64_t> failures = totals_->Read(/*clear=*/true);
    archive(failures, judged_, has_given_up_);
    for (const auto& [line, count] : failures) totals_->Add(line, count);
  }

 private:
  int64_t Total() const {
    int64_t total = 0;
    for (const auto& [line, count] : Failures()) total += count;
    return total;
  }

  std::unique_ptr<trace::GuardTotals> totals_ =
      std::make_unique<trace::GuardTotals>();
  int64_t judged_ = 0;  // The failures that earlier verdicts have seen.
  bool has_given_up_ = false;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_GUARD_RECORD_H_
