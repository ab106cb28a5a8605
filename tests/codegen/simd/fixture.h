// Runs a test once on each probe: every instruction set, by GCC and by Clang.
#ifndef MECHFUSE_TESTS_CODEGEN_SIMD_FIXTURE_H_
#define MECHFUSE_TESTS_CODEGEN_SIMD_FIXTURE_H_

#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "gtest/gtest.h"
#include "mechfuse/codegen/instruction_set.h"
#include "mechfuse/graph/value.h"
#include "probe.h"

namespace mechfuse {

struct ProbeBuild {
  InstructionSet set;
  bool emulated;
  std::string name;
};

void PrintTo(const ProbeBuild& build, std::ostream* out);

// Skips, and says why, if the CPU lacks the set or the compiler is missing.
class SimdTest : public testing::TestWithParam<ProbeBuild> {
 protected:
  void SetUp() override;

  static int lanes() { return Lanes(GetParam().set); }

  // `name` is in lower case, as an Op's is. Throws if there is no such entry.
  const ProbeEntry& Find(absl::string_view name, DataType type) const;

  double Uniform(double low, double high);
  int64_t RandomBits() { return static_cast<int64_t>(random_()); }

  // Zeros, infinities, limits and the edges of the functions' ranges.
  static std::vector<Value> SpecialValues(DataType type);
  // Half of them are of everyday size, and half any bits at all.
  Value RandomValue(DataType type);

 private:
  using Entries = std::map<std::pair<std::string, std::string>, ProbeEntry>;

  Entries entries_;
  std::mt19937_64 random_{1};
};

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_CODEGEN_SIMD_FIXTURE_H_
