// What a random graph has declared so far, and the elements that may be
// touched at the place being written. Every index from here is in bounds.
#ifndef MECHFUSE_TESTS_TESTING_RANDOM_SCOPE_H_
#define MECHFUSE_TESTS_TESTING_RANDOM_SCOPE_H_

#include <optional>
#include <string>
#include <vector>

#include "mechfuse/testing/dice.h"
#include "mechfuse/testing/random_formula.h"

namespace mechfuse {

// The sizes that ranges and extents are near to: n, m, n // 2 and 3.
enum class Axis { kN, kM, kHalf, kThree };

// An axis plus a constant.
struct Extent {
  Axis axis;
  int offset = 0;

  std::string Text() const;
  bool operator==(const Extent&) const = default;
};

struct RandomScope {
  // Stays within begin:end, though its own range may be narrower.
  struct Iterator {
    std::string name;
    int begin = 0;
    Extent end;
    bool is_parallel = false;
  };

  struct Container {
    std::string name;
    Sort sort;
    std::string type;
    std::vector<Extent> shape;
    std::string keyword;  // "array", "scalar", "transient" or "local".
    std::string strides;
    bool is_read = false;
    bool is_retired = false;  // It has no more elements to offer.

    std::string Declaration() const;
  };

  // Adds a container, as the most recently written.
  Container& Declare(Dice& dice, std::string keyword, Sort sort,
                     std::vector<Extent> shape);

  // Mostly the element at the iterators. With a chance of `mischief` percent
  // an index is shifted, reversed, gathered, constant or another iterator's.
  std::optional<std::string> Element(Dice& dice, const Container& container,
                                     int mischief) const;

  // An element of an index array, which is in 0:n.
  std::optional<std::string> Gather(Dice& dice) const;

  // The declarations of everything but locals, for a graph with this `body`.
  std::string Declarations(const std::string& body) const;

  std::vector<Container> containers;  // The most recently written last.
  std::vector<Iterator> iterators;    // Outermost first.
  std::vector<std::string> integers;  // Other integers that have a name.
  int names = 0;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_RANDOM_SCOPE_H_
