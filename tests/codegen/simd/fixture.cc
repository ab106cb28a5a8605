#include "fixture.h"

#include <dlfcn.h>
#include <unistd.h>

#include <bit>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

std::vector<ProbeBuild> ProbeBuilds() {
  std::vector<ProbeBuild> builds;
  for (const char* compiler : {"_gcc", "_clang"}) {
    for (const InstructionSet set : kInstructionSets) {
      builds.push_back({set, false, absl::StrCat(Name(set), compiler)});
    }
    builds.push_back({InstructionSet::kAvx512, true,
                      absl::StrCat("emulated_avx512", compiler)});
  }
  return builds;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(, SimdTest, testing::ValuesIn(ProbeBuilds()),
                         testing::PrintToStringParamName());

void PrintTo(const ProbeBuild& build, std::ostream* out) { *out << build.name; }

void SimdTest::SetUp() {
  const ProbeBuild& build = GetParam();
  if (!build.emulated && !HostSupports(build.set)) {
    GTEST_SKIP() << "this CPU cannot run " << Name(build.set);
  }
  const std::string path =
      absl::StrCat(MECHFUSE_PROBE_FOLDER, "/", build.name, ".so");
  if (access(path.c_str(), F_OK) != 0) {
    GTEST_SKIP() << "the compiler for " << build.name << " is not installed";
  }
  void* const library = dlopen(path.c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  const auto list = reinterpret_cast<decltype(&ListProbeEntries)>(
      dlsym(library, "ListProbeEntries"));
  ASSERT_NE(list, nullptr);
  const auto add = [](void* entries, ProbeEntry entry) {
    static_cast<Entries*>(entries)->insert(
        {{absl::AsciiStrToLower(entry.name), entry.type}, entry});
  };
  ASSERT_EQ(list(add, &entries_), lanes());
}

const ProbeEntry& SimdTest::Find(absl::string_view name, DataType type) const {
  return entries_.at({std::string(name), std::string(Name(type))});
}

double SimdTest::Uniform(double low, double high) {
  return low + (high - low) * static_cast<double>(random_()) * 0x1p-64;
}

std::vector<Value> SimdTest::SpecialValues(DataType type) {
  if (type == DataType::kBool) return {Value::Bool(false), Value::Bool(true)};
  std::vector<Value> values;
  if (!IsFloat(type)) {
    // The last but one rounds differently to float32 by way of float64.
    for (const int64_t x : std::initializer_list<int64_t>{
             0, 1, 2, 3, 7, INT32_MAX, 1LL << 31, 1LL << 32, (1LL << 53) + 1,
             (1LL << 60) + (1LL << 36) + 1, INT64_MAX}) {
      values.insert(values.end(), {Value::Int(x), Value::Int(-x)});
    }
    values.push_back(Value::Int(INT64_MIN));
    return values;
  }
  using Limits = std::numeric_limits<double>;
  for (const double x : {0.0,
                         Limits::denorm_min(),
                         3 * Limits::denorm_min(),
                         Limits::min(),
                         0x1p-149,
                         0x1p-54,
                         0x1p-53,
                         0x1p-52,
                         1e-9,
                         0.5,
                         1 - 0x1p-53,
                         1.0,
                         1 + 0x1p-52,
                         1.5,
                         2.0,
                         3.0,
                         10.0,
                         37.5,
                         88.75,
                         708.5,
                         709.782712893384,
                         709.7827128933841,
                         745.13,
                         745.14,
                         1023.0,
                         1024.0,
                         1074.0,
                         0x1p52 - 0.5,
                         0x1p52 + 1,
                         0x1p53,
                         0x1p63 - 1024,
                         0x1p63,
                         0x1p127,
                         1e300,
                         Limits::max(),
                         Limits::infinity(),
                         Limits::quiet_NaN()}) {
    values.insert(values.end(), {Value::Real(x, type), Value::Real(-x, type)});
  }
  // A NaN's sign and payload must not leak into a result's exponent.
  values.push_back(Value::FromBits(type, -1));
  return values;
}

Value SimdTest::RandomValue(DataType type) {
  const int64_t bits = RandomBits();
  if (RandomBits() < 0 && type != DataType::kBool) {
    return Convert(Value::Real(Uniform(-20, 20)), type);
  }
  switch (type) {
    case DataType::kBool:
      return Value::Bool(bits < 0);
    case DataType::kFloat32:
      return Value::Real(std::bit_cast<float>(static_cast<int32_t>(bits)),
                         type);
    case DataType::kFloat64:
      return Value::Real(std::bit_cast<double>(bits));
    default:
      return Value::Int(bits);
  }
}

}  // namespace mechfuse
