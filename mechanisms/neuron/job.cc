#include "mechfuse/mechanisms/neuron/job.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "absl/strings/str_replace.h"
#include "mechfuse/mechanisms/fusion/host/flush_to_zero.h"

namespace mechfuse::nrn {
namespace {

constexpr int64_t kAnyExtent = int64_t{1} << 40;
// A NaN that no arithmetic gives. It marks what no instance has written.
constexpr uint64_t kUnwritten = 0x7FF4'DEAD'BEEF'0001;
// A kernel runs once more for each FUNCTION_TABLE whose argument another gives.
constexpr int kMaxAnswers = 3;
// A failure wastes a kernel's time. Past this many, a job gives up if more than
// one call in this share fails.
constexpr int64_t kTolerated = 32;
constexpr int64_t kShare = 8;

void MarkUnwritten(std::vector<double>& values, int count) {
  std::fill_n(values.begin(), count, std::bit_cast<double>(kUnwritten));
}

bool IsWritten(double value) {
  return std::bit_cast<uint64_t>(value) != kUnwritten;
}

}  // namespace

trace::GuardTotals& GuardFailures() {
  static auto* const totals = new trace::GuardTotals;
  return *totals;
}

bool Job::Run(int first, int count) {
  if (has_given_up_) return false;
  const bool has_run = Try(first, count);
  watch_.EndStep(count);
  return has_run;
}

bool Job::Try(int first, int count) {
  const trace::Scope traced(kind_, count);
  FindArguments(first);
  if (!pointers_.empty() && !FollowPointers(first, count)) return false;
  if (kernel_.fault_count == 0) {
    Execute(first, count);
  } else if (!RunChecked(first, count)) {
    return false;
  }
  KeepLastValues(count);
  if (!pointers_.empty()) pointers_.Store(first, count);
  return true;
}

void Job::TryAgain() {
  if (has_given_up_) pointers_.Forget();
  has_given_up_ = false;
  calls_ = failures_ = 0;
  watch_.Restart();
}

std::vector<Address> Job::Inputs() const {
  std::vector<Address> inputs;
  for (const Binding& scalar : scalars_) inputs.push_back(scalar.address);
  for (const auto& [array, indices] : arrays_) {
    if (indices == nullptr) inputs.push_back(array.address);
  }
  return inputs;
}

void Job::FindArguments(int first) {
  if (uses_nodes_) thread_ = simulator_.Thread(list_.thread);
  if (style_changes_ != nullptr && *style_changes_ != styles_read_at_) {
    styles_read_at_ = *style_changes_;
    simulator_.ReadStyles(list_, follows_nernst_.data());
  }
  void** data = data_.data();
  for (const auto& [slot, address] : moving_) data[slot] = address.At(first);
  for (const auto& [slot, indices] : indices_) {
    data[slot] = const_cast<int*>(indices + first);
  }
}

bool Job::FollowPointers(int first, int count) {
  if (pointers_.Follow(first, count)) {
    std::vector<Extent> extents;
    for (const auto& [array, indices] : arrays_) {
      const double* start = array.address.At(0);
      const int last = list_.count - 1;
      extents.push_back({indices != nullptr ? start + indices[0] : start,
                         (indices != nullptr ? start + indices[last]
                                             : array.address.At(last)) +
                             1,
                         kernel_.ports[array.slot].is_written});
    }
    for (const Binding& scalar : scalars_) {
      extents.push_back(
          {scalar.address.fixed, scalar.address.fixed + 1, false});
    }
    for (const Shared& shared : shared_) {
      extents.push_back({shared.variable, shared.variable + 1, true});
    }
    if (const char* objection = pointers_.Objection(first, count, extents)) {
      failure_ = objection;
      has_given_up_ = true;
      return false;
    }
  }
  return true;
}

bool Job::RunChecked(int first, int count) {
  ++calls_;
  Copy(first, count, /*restores=*/false);
  for (auto& [call, question] : questions_) {
    MarkUnwritten(question.known, count);
  }
  for (int answers = 0;; ++answers) {
    for (auto& [call, question] : questions_) {
      MarkUnwritten(question.wanted, count);
    }
    Execute(first, count);
    const fusion::Fault* failed = nullptr;
    int searched = -1;
    int64_t instance = 0;
    for (const fusion::Fault& fault :
         absl::MakeSpan(kernel_.faults, kernel_.fault_count)) {
      const auto* flags = static_cast<double*>(data_[fault.slot]);
      if (std::exchange(searched, fault.slot) != fault.slot) {
        instance = fusion::FirstFailedInstance(flags, count);
      }
      if (instance < count &&
          (failed == nullptr || flags[instance] == fault.line)) {
        failed = &fault;
      }
    }
    if (failed == nullptr) return true;
    Copy(first, count, /*restores=*/true);
    if (answers < kMaxAnswers && Answer(count)) continue;
    failure_ = absl::StrReplaceAll(failed->message, {{": error: ", ": "}});
    ++failures_;
    has_given_up_ = failures_ > kTolerated && failures_ * kShare > calls_;
    return false;
  }
}

void Job::Execute(int first, int count) {
  if (!pointers_.empty()) pointers_.Load(first, count);
  for (const int slot : cleared_) {
    const fusion::Port& port = kernel_.ports[slot];
    std::fill_n(static_cast<double*>(data_[slot]),
                port.index + port.per_instance * count, 0);
  }
  for (const Shared& shared : shared_) {
    if (!shared.is_always_written) MarkUnwritten(*shared.values, count);
  }
  const int64_t integers[fusion::kIntegers] = {count, 0, 0, kAnyExtent};
  const fusion::FlushToZero flush(kernel_.may_flush);
  watch_.Run(data_.data(), integers);
}

void Job::Copy(int first, int count, bool restores) {
  for (Backup& backup : backups_) {
    auto* array = static_cast<double*>(data_[backup.slot]);
    double* saved = backup.values.data();
    if (backup.indices == nullptr && backup.stride == 1) {
      std::copy_n(restores ? saved : array, count, restores ? array : saved);
      continue;
    }
    for (int k = 0; k < count; ++k) {
      double& element =
          array[backup.indices != nullptr ? backup.indices[first + k]
                                          : k * backup.stride];
      (restores ? element : saved[k]) = restores ? saved[k] : element;
    }
  }
}

// Returns whether the kernel has asked for any value.
bool Job::Answer(int count) {
  bool has_asked = false;
  for (auto& [call, question] : questions_) {
    for (int k = 0; k < count; ++k) {
      if (!IsWritten(question.wanted[k])) continue;
      has_asked = true;
      question.known[k] = question.wanted[k];
      question.values[k] = simulator_.LookUp(question.type, question.function,
                                             question.known[k]);
    }
  }
  return has_asked;
}

void Job::KeepLastValues(int count) const {
  for (const Shared& shared : shared_) {
    const double* values = shared.values->data();
    int last = count - 1;
    while (last >= 0 && !shared.is_always_written && !IsWritten(values[last])) {
      --last;
    }
    if (last >= 0) *shared.variable = values[last];
  }
}

}  // namespace mechfuse::nrn
