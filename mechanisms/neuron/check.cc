#include "mechfuse/mechanisms/neuron/check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/neuron/trial_data.h"

namespace mechfuse::nrn {
namespace {

constexpr int kMaxInstances = 96;
// A unit with few instances takes more rounds, to see this many voltages.
constexpr int kLeastSamples = 64;

// Of a variable's largest value. Right kernels differ by about 1e-11.
constexpr double kTolerance = 1e-8;
constexpr double kMixedTolerance = 2e-4;
// NEURON's slopes are differences over 0.001 mV, which magnify the rounding of
// the current. Likewise an almost empty state has that of the fullest.
constexpr double kSlopeNoise = 1e-11;
constexpr double kStateNoise = 1e-13;

class HookCheck {
 public:
  HookCheck(Simulator& simulator, const Unit& unit, Hook hook,
            const TrialData& data, int count)
      : simulator_(simulator),
        unit_(unit),
        hook_(hook),
        data_(data),
        count_(count),
        scales_(data.regions().size()),
        errors_(data.regions().size()) {
    for (const Placement* placement : unit.members) {
      const StepSource* source = placement->member->source();
      iterates_ |= source != nullptr && source->iterates && hook == kStates;
    }
  }

  absl::Status Run(double tolerance, const void* token) {
    const TrialData::Values before = data_.Save();
    const Job* job = unit_.jobs[hook_].get();
    // Other parameters could make a solver fail, or an index leave its array.
    const bool is_delicate =
        iterates_ || (job != nullptr && job->kernel().fault_count > 0);
    std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): repeatable.
    absl::Status skipped;
    bool has_compared = false;
    for (int round = 0; round < std::max(2, kLeastSamples / count_); ++round) {
      const absl::Cleanup restore = [&] { data_.Restore(before); };
      data_.Disturb(hook_, !is_delicate && round % 2 == 1, random);
      const absl::Status status = Round(token);
      if (absl::IsAborted(status)) return status;
      has_compared |= status.ok();
      skipped.Update(status);
    }
    return has_compared ? Judge(tolerance) : skipped;
  }

  // Runs the hook on the model's true data, and puts those back.
  void Rehearse(const void* token) {
    const TrialData::Values before = data_.Save();
    Round(token).IgnoreError();
    data_.Restore(before);
  }

 private:
  template <typename Work>
  bool Try(Work work) {
    return simulator_.Try(
        [](void* closure) { (*static_cast<Work*>(closure))(); }, &work);
  }

  // The kernel goes first, because its failures are quiet. NEURON's solver is
  // never given data on which that one fails.
  absl::Status Round(const void* token) {
    const TrialData::Values given = data_.Save();
    bool has_run = false;
    if (!Try([&] { has_run = unit_.Run(hook_, 0, count_); })) {
      return absl::AbortedError("NEURON cannot evaluate its FUNCTION_TABLE");
    }
    if (!has_run) {
      return absl::FailedPreconditionError(unit_.jobs[hook_]->failure());
    }
    const TrialData::Values ours = Outcome();
    if (iterates_ && HasBlownUp(given, ours)) {
      return absl::FailedPreconditionError("its solver gives no finite values");
    }
    data_.Restore(given);
    const auto call_originals = [&] {
      for (const Placement* placement : unit_.members) {
        List list = placement->list;
        list.count = count_;
        list.token = token;
        list.is_in_cvode = placement->member->variant.is_variable_step;
        simulator_.CallOriginal(hook_, list, 0);
      }
    };
    if (!Try(call_originals)) {
      return absl::AbortedError(
          "NEURON's own code fails on the data of the check");
    }
    Compare(ours, Outcome());
    return absl::OkStatus();
  }

  TrialData::Values Outcome() const {
    if (hook_ == kCurrents) data_.PoolSlopes();
    return data_.Save();
  }

  static bool HasBlownUp(const TrialData::Values& given,
                         const TrialData::Values& ours) {
    for (size_t r = 0; r < ours.size(); ++r) {
      for (size_t k = 0; k < ours[r].size(); ++k) {
        if (std::isfinite(given[r][k]) && !std::isfinite(ours[r][k])) {
          return true;
        }
      }
    }
    return false;
  }

  void Compare(const TrialData::Values& ours, const TrialData::Values& theirs) {
    for (size_t r = 0; r < ours.size(); ++r) {
      for (size_t k = 0; k < ours[r].size(); ++k) {
        const double a = ours[r][k];
        const double b = theirs[r][k];
        if (std::isfinite(a) && std::isfinite(b)) {
          scales_[r] = std::max(scales_[r], std::abs(b));
          errors_[r] = std::max(errors_[r], std::abs(a - b));
        } else if (std::isfinite(a) || std::isfinite(b)) {
          errors_[r] = std::numeric_limits<double>::infinity();
        }
      }
    }
  }

  double NoiseIn(const Region& region) const {
    using enum Region::Role;
    const bool is_slope = region.role == kSlope || region.role == kIonSlope;
    if (!is_slope && region.role != kState && region.role != kRate) return 0;
    double largest = 0;
    for (size_t r = 0; r < scales_.size(); ++r) {
      const Region& other = data_.regions()[r];
      if (is_slope ? other.role == kSum || other.role == kIonCurrent
                   : other.role == region.role && other.owner == region.owner) {
        largest = std::max(largest, scales_[r]);
      }
    }
    return largest * (is_slope ? kSlopeNoise : kStateNoise);
  }

  absl::Status Judge(double tolerance) const {
    for (size_t r = 0; r < errors_.size(); ++r) {
      const Region& region = data_.regions()[r];
      if (!region.is_compared ||
          errors_[r] <= tolerance * scales_[r] + NoiseIn(region)) {
        continue;
      }
      return absl::DataLossError(absl::StrFormat(
          "in a check of its %s, %s differs from NEURON's by %.1g of its size",
          fusion::kHookNames[hook_], region.name, errors_[r] / scales_[r]));
    }
    return absl::OkStatus();
  }

  Simulator& simulator_;
  const Unit& unit_;
  const Hook hook_;
  const TrialData& data_;
  const int count_;
  bool iterates_ = false;
  std::vector<double> scales_;  // By region, over all rounds.
  std::vector<double> errors_;
};

}  // namespace

absl::Status CheckAgainstNeuron(Simulator& simulator, const Unit& unit,
                                MathMode math, const void* token) {
  const Placement& first = *unit.members.front();
  const int count = std::min(first.list.count, kMaxInstances);
  const StepSource* source = first.member->source();
  for (int k = kCurrents; k < kHooks; ++k) {
    const auto hook = static_cast<Hook>(k);
    const bool is_called =
        absl::c_any_of(unit.members, [&](const Placement* placement) {
          return placement->member->info().has_hook[hook];
        });
    if (!unit.Covers(hook) || !is_called) continue;
    MF_ASSIGN_OR_RETURN(const TrialData data,
                        TrialData::Of(simulator, unit, hook, count));
    if (unit.jobs[hook] != nullptr) unit.jobs[hook]->BeginTrial();
    const absl::Status status =
        HookCheck(simulator, unit, hook, data, count)
            .Run(math == MathMode::kMixed ? kMixedTolerance : kTolerance,
                 token);
    // NEURON's hook has left a disturbed v in its C static.
    if (source != nullptr && source->leaves_last_instance) {
      MF_ASSIGN_OR_RETURN(
          const TrialData all,
          TrialData::Of(simulator, unit, hook, first.list.count));
      HookCheck(simulator, unit, hook, all, first.list.count).Rehearse(token);
    }
    if (unit.jobs[hook] != nullptr) unit.jobs[hook]->TryAgain();
    MF_RETURN_IF_ERROR(status);
  }
  return absl::OkStatus();
}

}  // namespace mechfuse::nrn
