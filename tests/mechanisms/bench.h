// A population made from NMODL text, for tests that assert on its values.
#ifndef MECHFUSE_TESTS_MECHANISMS_BENCH_H_
#define MECHFUSE_TESTS_MECHANISMS_BENCH_H_

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "mechfuse/mechanisms/population/population.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {

// For results without which a test cannot go on.
template <typename T>
T OrDie(absl::StatusOr<T> result) {
  if (!result.ok()) {
    ADD_FAILURE() << result.status();
    std::abort();
  }
  return *std::move(result);
}

inline Mechanism Neuron(const std::string& text) {
  return OrDie(ParseMechanism(text, "m.mod", {Semantics::kNeuron}));
}

inline Mechanism Arbor(const std::string& text) {
  return OrDie(ParseMechanism(text, "m.mod", {Semantics::kArbor}));
}

// All errors and warnings, as they are printed.
inline std::string Diagnostics(const std::string& text,
                               Semantics semantics = Semantics::kNeuron) {
  std::string all;
  for (const Diagnostic& each :
       CheckText(text, "m.mod", {semantics}).diagnostics) {
    all += ToString(each) + "\n";
  }
  return all;
}

class Bench {
 public:
  explicit Bench(const std::vector<Mechanism>& mechanisms,
                 PopulationOptions options = {},
                 Backend backend = Backend::kInterpreter) {
    options.backend = backend;
    cells_ = OrDie(Population::Create(mechanisms, options));
  }

  Population* operator->() const { return cells_.get(); }

  // Initialises first, if need be.
  const Bench& After(int64_t steps) const {
    EXPECT_OK(cells_->Run(steps).status());
    return *this;
  }

  std::vector<double> All(const std::string& name) const {
    const absl::Span<double> values = OrDie(cells_->View(name));
    return {values.begin(), values.end()};
  }
  double operator[](const std::string& name) const { return All(name).at(0); }

 private:
  std::unique_ptr<Population> cells_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_MECHANISMS_BENCH_H_
