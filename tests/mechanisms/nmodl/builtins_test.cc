#include "mechfuse/mechanisms/nmodl/builtins.h"

#include "gtest/gtest.h"

namespace mechfuse::nmodl {
namespace {

TEST(Builtins, EachHasItsOwnName) {
  for (const Builtin& builtin : Builtins()) {
    EXPECT_EQ(FindBuiltin(builtin.name), &builtin) << builtin.name;
  }
  EXPECT_EQ(FindBuiltin("alpha"), nullptr);
}

}  // namespace
}  // namespace mechfuse::nmodl
