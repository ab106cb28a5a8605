// Random choices that are the same with every compiler and library.
#ifndef MECHFUSE_TESTS_TESTING_DICE_H_
#define MECHFUSE_TESTS_TESTING_DICE_H_

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace mechfuse {

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int Below(size_t count) { return static_cast<int>(random_() % count); }
  int Between(int least, int most) { return least + Below(most - least + 1); }
  bool Chance(int percent) { return Below(100) < percent; }

  template <typename Choices>
  auto Pick(const Choices& choices) {
    return std::data(choices)[Below(std::size(choices))];
  }
  template <typename T>
  T Pick(std::initializer_list<T> choices) {
    return choices.begin()[Below(choices.size())];
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_DICE_H_
