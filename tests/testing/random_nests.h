// Random instances of the nests that array programs are made of: stencils in
// chains, sums along rows and columns, products, recurrences and tiles. They
// are too rare among RandomGraph's own nodes, which therefore appends some of
// these.
#ifndef MECHFUSE_TESTS_TESTING_RANDOM_NESTS_H_
#define MECHFUSE_TESTS_TESTING_RANDOM_NESTS_H_

#include <string>

#include "mechfuse/testing/dice.h"
#include "mechfuse/testing/random_formula.h"

namespace mechfuse {

struct NestText {
  std::string declarations;
  std::string body;
};

// They use the symbols n and m, and containers of their own. Sums are exact in
// any order on a Sample's inputs.
NestText RandomNests(Dice& dice, Numerics numerics);

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_RANDOM_NESTS_H_
