#include "mechfuse/testing/sample.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/parser.h"

namespace mechfuse {
namespace {

template <typename T>
T OrDie(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status().message() << "\n";
  std::abort();
}

std::vector<double> RandomValues(const Data& data, int64_t count,
                                 int64_t index_limit, std::mt19937_64& random) {
  std::vector<double> values(count);
  if (data.fixed) return std::vector<double>(count, *data.default_value);
  if (data.unique) {
    values.resize(std::max(count, index_limit));
    std::iota(values.begin(), values.end(), 0);
    std::shuffle(values.begin(), values.end(), random);
    values.resize(count);
  } else {
    for (double& value : values) {
      value = IsFloat(data.type) ? static_cast<double>(random() % 33) / 8 - 2
                                 : static_cast<double>(random() % index_limit);
    }
  }
  if (data.sorted) std::sort(values.begin(), values.end());
  return values;
}

}  // namespace

Graph Parse(absl::string_view text) {
  return OrDie(ParseGraph(absl::StrCat("mechfuse 1;", text), "test"));
}

Sample::Sample(const Graph& graph, const SymbolValues& symbols, uint64_t seed)
    : symbols_(symbols) {
  std::mt19937_64 random(seed);
  const int64_t index_limit =
      symbols.contains("n") ? std::max<int64_t>(symbols.at("n"), 1) : 2;
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    const Data& data = graph.data(id);
    const Layout layout = OrDie(LayoutOf(graph, id, symbols));
    arrays_[data.name] = {data.type, layout, std::vector<int64_t>(layout.span)};
    Set(data.name, RandomValues(data, layout.span, index_limit, random));
  }
}

Arguments Sample::arguments() {
  Arguments arguments{.symbols = symbols_};
  for (auto& [name, array] : arrays_) {
    arguments.buffers[name] = {array.words.data(), array.type,
                               array.layout.shape, array.layout.strides};
  }
  return arguments;
}

std::vector<double> Sample::Get(const std::string& name) const {
  const Array& array = arrays_.at(name);
  std::vector<double> values(array.layout.span);
  for (int64_t i = 0; i < array.layout.span; ++i) {
    values[i] = Convert(ReadElement(array.words.data(), array.type, i),
                        DataType::kFloat64)
                    .real();
  }
  return values;
}

void Sample::Set(const std::string& name, const std::vector<double>& values) {
  Array& array = arrays_.at(name);
  ASSERT_EQ(std::ssize(values), array.layout.span) << name;
  for (int64_t i = 0; i < array.layout.span; ++i) {
    WriteElement(array.words.data(), array.type, i,
                 Convert(Value::Real(values[i]), array.type));
  }
}

testing::AssertionResult Sample::Matches(const Sample& expected,
                                         double tolerance) const {
  for (const auto& [name, array] : arrays_) {
    const std::vector<double> ours = Get(name);
    const std::vector<double> theirs = expected.Get(name);
    for (size_t i = 0; i < ours.size(); ++i) {
      const double x = ours[i];
      const double y = theirs.at(i);
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      if (std::isfinite(y) &&
          std::abs(x - y) <= tolerance * std::max(1.0, std::abs(y))) {
        continue;
      }
      return testing::AssertionFailure()
             << name << "[" << i << "] is " << x << ", not " << y;
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult Sample::HasTheBitsOf(const Sample& expected) const {
  for (const auto& [name, array] : arrays_) {
    const int64_t* const theirs = expected.arrays_.at(name).words.data();
    for (int64_t i = 0; i < array.layout.span; ++i) {
      const Value x = ReadElement(array.words.data(), array.type, i);
      const Value y = ReadElement(theirs, array.type, i);
      if (x == y) continue;
      return testing::AssertionFailure()
             << name << "[" << i << "] is " << ToString(x) << ", not "
             << ToString(y);
    }
  }
  return testing::AssertionSuccess();
}

Sample Interpreted(const Graph& graph, Sample input) {
  EXPECT_EQ(Interpret(graph, input.arguments()), absl::OkStatus());
  return input;
}

}  // namespace mechfuse
