// Plays Arbor to the linking code, under a sanitizer: threads make, step, pass
// on and drop cell groups of random layouts. Exits with 1 unless each instance
// is run exactly once in each step, and dropped cell groups are freed.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/hooks.h"
#include "mechfuse/mechanisms/arbor/host/record.h"
#include "mechfuse/mechanisms/arbor/host/registry.h"

// Freed memory must come back, since that is how an end is noticed.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "quarantine_size_mb=1";
}

namespace mechfuse::arbor {
namespace {

constexpr int kTypes = 5;
constexpr int kRounds = 1000;

void Require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", claim);
  std::_Exit(1);
}

// Each member adds the product of its CV's voltage and temperature and its own
// weight to its one state, and to the CV's current.
void AddVoltages(void* const* data, const int64_t* integers,
                 const void* context, const void* /*listener*/) {
  const auto& ports = *static_cast<const std::vector<Port>*>(context);
  const auto at = [&](size_t slot) { return static_cast<double*>(data[slot]); };
  const auto* nodes = static_cast<int*>(data[3]);
  for (size_t slot = 4; slot < ports.size(); slot += 2) {
    for (int64_t k = 0; k < integers[kCount]; ++k) {
      const double share = at(0)[nodes[k]] * *at(1) * at(slot + 1)[k];
      at(slot)[k] += share;
      at(2)[nodes[k]] += share;
    }
  }
}

void AddDenseVoltages(void* const* data, const int64_t* integers,
                      const void* context, const void* /*listener*/) {
  const auto& ports = *static_cast<const std::vector<Port>*>(context);
  const auto at = [&](size_t slot) { return static_cast<double*>(data[slot]); };
  for (size_t slot = 3; slot < ports.size(); slot += 2) {
    for (int64_t k = 0; k < integers[kCount]; ++k) {
      const double share = at(0)[k] * *at(1) * *at(slot + 1);
      at(slot)[k] += share;
      at(2)[k] += share;
    }
  }
}

// The most lanes, up to `wanted`, that this processor can move.
int LanesUpTo([[maybe_unused]] int wanted) {
#ifdef __x86_64__
  if (wanted >= 8 && __builtin_cpu_supports("avx512f")) return 8;
  if (wanted >= 4 && __builtin_cpu_supports("avx2")) return 4;
#endif
  return 2;
}

// Has no kernel for groups of three. Those of the others are of every kind.
class FakeLibrary final : public Library {
 public:
  FakeLibrary() {
    for (int size = 1; size <= 2 * kTypes; ++size) {
      std::vector<Port>& ports = ports_[size];
      const bool is_dense = size % 5 != 0;
      ports = {{Source::kVoltage},
               {Source::kCelsius},
               {.source = Source::kCurrent, .is_written = true}};
      if (!is_dense) ports.push_back({Source::kNodeIndex});
      for (int k = 0; k < size; ++k) {
        ports.push_back(
            {.source = Source::kState, .member = k, .is_written = true});
        ports.push_back({is_dense ? Source::kEvenWeight : Source::kWeight, k});
      }
      sets_[size].kernels[kStates] = {
          .run = is_dense ? AddDenseVoltages : AddVoltages,
          .context = &ports,
          .ports = ports.data(),
          .port_count = static_cast<int>(ports.size()),
          .dense_lanes = is_dense ? LanesUpTo(8 / size) : 0};
    }
  }

  bool is_strict() const override { return false; }
  std::vector<Group> Offer(const std::vector<Group>& occurring) override {
    return {occurring.begin(),
            occurring.begin() + (std::ssize(occurring) + 1) / 2};
  }
  const KernelSet& SetUp(const Type&) override { return nothing_; }
  std::vector<const KernelSet*> Steps(
      const std::vector<Group>& groups) override {
    std::vector<const KernelSet*> kernel_sets;
    for (const Group& group : groups) {
      kernel_sets.push_back(group.size() == 3 ? nullptr
                                              : &sets_.at(group.size()));
    }
    return kernel_sets;
  }

 private:
  KernelSet nothing_{};
  std::map<size_t, std::vector<Port>> ports_;
  std::map<size_t, KernelSet> sets_;
};

class FakeCellGroup {
 public:
  FakeCellGroup(const std::vector<Type>& types, std::mt19937& random)
      : v_(1 + random() % 60), i_(v_.size()), celsius_(v_.size()) {
    for (size_t cv = 0; cv < v_.size(); ++cv) {
      v_[cv] = static_cast<double>(cv + 1);
      celsius_[cv] = random() % 12 == 0 ? 37 : 20;
    }
    uint32_t id = 0;
    for (size_t k = 0; k < 2 * types.size(); ++k) {
      if (random() % 3 == 0) continue;
      Mechanism& added = mechanisms_.emplace_back(&types[k / 2]);
      bool is_present = true;
      for (size_t cv = 0; cv < v_.size(); ++cv) {
        is_present ^= random() % 9 == 0;
        if (!is_present) continue;
        added.nodes.push_back(static_cast<int>(cv));
        added.weights.push_back(random() % 20 == 0 ? 0.5 : 1);
      }
      added.states.resize(added.nodes.size());
      added.state_vars = added.states.data();
      id += 1 + (random() % 8 == 0);
      added.pack = {.width = static_cast<uint32_t>(added.nodes.size()),
                    .vec_v = v_.data(),
                    .vec_i = i_.data(),
                    .temperature = celsius_.data(),
                    .node_index = added.nodes.data(),
                    .weight = added.weights.data(),
                    .mechanism_id = id,
                    .state_vars = &added.state_vars};
    }
    Reset();
  }

  void Reset() {
    for (Mechanism& each : mechanisms_) Initialize(*each.type, &each.pack);
    Call(hooks_.write_ions);
    for (Mechanism& each : mechanisms_) Initialize(*each.type, &each.pack);
  }

  void Step() {
    Call(hooks_.compute_currents);
    Call(hooks_.advance_state);
    Call(hooks_.write_ions);
    ++steps_;
    std::vector<double> sums(v_.size());
    for (const Mechanism& each : mechanisms_) {
      for (size_t k = 0; k < each.nodes.size(); ++k) {
        const int cv = each.nodes[k];
        Require(
            each.states[k] == steps_ * v_[cv] * celsius_[cv] * each.weights[k],
            "each instance runs once, on its own CV, with its own scalars");
        sums[cv] += each.states[k];
      }
    }
    Require(i_ == sums, "each CV has the sum of its instances");
  }

 private:
  struct Mechanism {
    explicit Mechanism(const Type* of) : type(of) {}

    const Type* type;
    std::vector<int> nodes;
    std::vector<double> weights;
    std::vector<double> states;
    double* state_vars = nullptr;
    abi::Pack pack{};
  };

  void Call(abi::Method* hook) {
    for (Mechanism& each : mechanisms_) hook(&each.pack);
  }

  const abi::Interface hooks_ = CpuInterface(nullptr);
  std::vector<double> v_;
  std::vector<double> i_;
  std::vector<double> celsius_;
  std::deque<Mechanism> mechanisms_;
  int steps_ = 0;
};

void Run() {
  static FakeLibrary library;
  static std::vector<Type> types;
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    types.push_back(
        {{.unfusable_reason = *name == 'c' ? "it says so" : ""},
         {.name = name, .kind = abi::Kind::kDensity, .n_state_vars = 1},
         &library});
  }
  std::mutex mutex;
  std::vector<std::unique_ptr<FakeCellGroup>> parked(8);
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    std::unique_ptr<FakeCellGroup> mine;
    for (int round = 0; round < kRounds; ++round) {
      if (mine == nullptr || random() % 2 == 0) {
        mine = std::make_unique<FakeCellGroup>(types, random);
      }
      if (random() % 5 == 0) mine->Reset();
      if (random() % 3 != 0) mine->Step();
      const std::lock_guard lock(mutex);
      mine.swap(parked[random() % parked.size()]);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (const unsigned seed : {1, 2, 3}) threads.emplace_back(work, seed);
  }
  Require(RecordAsText(false).find("\ta\tb\t") != std::string::npos,
          "groups ran");
  std::printf("%zu cell groups are left\n", CountCellGroups());
  Require(CountCellGroups() < kRounds / 5, "dropped cell groups are freed");
}

}  // namespace
}  // namespace mechfuse::arbor

int main() { mechfuse::arbor::Run(); }
