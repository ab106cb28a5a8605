#include "mechfuse/codegen/instruction_set.h"

#include "gtest/gtest.h"

namespace mechfuse {
namespace {

TEST(InstructionSetTest, NamesRoundTrip) {
  for (const InstructionSet set : kInstructionSets) {
    EXPECT_EQ(InstructionSetNamed(Name(set)), set);
  }
  EXPECT_EQ(InstructionSetNamed("sse2"), std::nullopt);
}

TEST(InstructionSetTest, BestIsTheWidestThatTheHostSupports) {
  const InstructionSet best = BestHostInstructionSet();
  EXPECT_GT(Lanes(best), 1);
  for (const InstructionSet set : kInstructionSets) {
    EXPECT_EQ(HostSupports(set), Lanes(set) <= Lanes(best)) << Name(set);
  }
}

}  // namespace
}  // namespace mechfuse
