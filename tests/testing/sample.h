// Arguments for any graph, and a comparison of what two runs leave in them.
#ifndef MECHFUSE_TESTS_TESTING_SAMPLE_H_
#define MECHFUSE_TESTS_TESTING_SAMPLE_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "gtest/gtest.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// Parses `text` after the version line. A mistake ends the test program.
Graph Parse(absl::string_view text);

// Owns one call's data. Copy it to give two runs the same input.
class Sample {
 public:
  // Floats are multiples of 1/8 in [-2, 2], so that short sums of them are
  // exact in any order. Integers lie in [0, n), where n is the symbol of that
  // name (else 2), and keep their facts.
  Sample(const Graph& graph, const SymbolValues& symbols, uint64_t seed = 0);

  // Views of this sample's memory.
  Arguments arguments();

  // The memory of an argument, whatever its type.
  std::vector<double> Get(const std::string& name) const;
  void Set(const std::string& name, const std::vector<double>& values);

  // Whether all values differ by at most `tolerance` * max(1, |value|). NaN
  // matches NaN.
  testing::AssertionResult Matches(const Sample& expected,
                                   double tolerance = 0) const;

  // Stricter: also tells -0 from 0, and integers beyond 2^53 from each other.
  testing::AssertionResult HasTheBitsOf(const Sample& expected) const;

 private:
  struct Array {
    DataType type;
    Layout layout;
    std::vector<int64_t> words;
  };

  SymbolValues symbols_;
  std::map<std::string, Array> arrays_;
};

// `input` after the interpreter has run `graph` on it. An error fails the test.
Sample Interpreted(const Graph& graph, Sample input);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_SAMPLE_H_
