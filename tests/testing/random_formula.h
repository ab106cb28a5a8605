// Random expressions in the text form, for random_graph.h.
#ifndef MECHFUSE_TESTS_TESTING_RANDOM_FORMULA_H_
#define MECHFUSE_TESTS_TESTING_RANDOM_FORMULA_H_

#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "mechfuse/testing/dice.h"

namespace mechfuse {

// What two runs of a random graph may be expected to agree on. In each case
// the order of a sum that iterations share does not matter.
enum class Numerics {
  // Every operation, on any value, NaN and Inf too. Equal, if both runs
  // evaluate as the interpreter does.
  kAnyOperation,
  // The same without those that IEEE 754 leaves open. Equal on any back end.
  kCorrectlyRounded,
  // Every operation, but none magnifies an error, and no rounded value decides
  // a branch or an integer. Within kSmoothTolerance, in `fast` mode too.
  kSmooth,
};

inline constexpr double kSmoothTolerance = 1e-11;

// The values of a formula or a container. The letters are the grammar's.
enum class Sort : char {
  kReal = 'R',    // f64; within [-2, 2] if smooth.
  kExact = 'E',   // f64; if smooth, free of rounding.
  kSingle = 'F',  // f32; likewise.
  kDyadic = 'D',  // f64; a small multiple of 1/8, so that sums are exact.
  kInteger = 'I',
  kBool = 'B',
};

// `text`, of sort `from`, as a formula of sort `to`, if it may become one.
std::optional<std::string> Converted(Numerics numerics, const std::string& text,
                                     Sort from, Sort to);

std::string RandomConstant(Dice& dice, Numerics numerics, Sort sort);

// One operation, on operands that `operand` supplies from left to right.
std::string RandomOperation(Dice& dice, Numerics numerics, Sort sort,
                            absl::FunctionRef<std::string(Sort)> operand);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_RANDOM_FORMULA_H_
