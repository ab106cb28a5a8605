#include "mechfuse/graph/diagnostic.h"

#include "gtest/gtest.h"

namespace mechfuse {
namespace {

TEST(Diagnostic, PutsTheCaretUnderTheColumnPastTabsAndWideCharacters) {
  const Diagnostic diagnostic{.location = {"a.mod", 3, 8},
                              .message = "bad",
                              .hint = "mend it",
                              .source_line = "\t°C = x"};
  EXPECT_EQ(ToString(diagnostic),
            "a.mod:3:8: error: bad\n\t°C = x\n\t     ^\nmend it");
}

TEST(Diagnostic, CutsALongLineBetweenCharacters) {
  std::string degrees;
  for (int i = 0; i < 200; ++i) degrees += "°";
  const std::string text = ToString(Diagnostic{
      .location = {"a", 1, 402}, .source_line = degrees + " x" + degrees});
  EXPECT_NE(text.find("\n°"), std::string::npos);
  EXPECT_NE(text.find("°\n"), std::string::npos);
}

TEST(Diagnostic, FindsLinesWithAnyLineEnd) {
  EXPECT_EQ(SourceLine("a\r\nb\rc\nd", 2), "b");
  EXPECT_EQ(SourceLine("a\r\nb\rc\nd", 4), "d");
  EXPECT_EQ(SourceLine("a\r\nb\rc\nd", 5), "");
}

TEST(Diagnostic, SuggestsOnlyNearNames) {
  EXPECT_EQ(NearestName("alpah", {"beta", "alpha"}), "alpha");
  EXPECT_EQ(NearestName("minf", {"hinf", "mInf"}), "mInf");
  EXPECT_EQ(NearestName("x", {"y", "gamma"}), std::nullopt);
}

}  // namespace
}  // namespace mechfuse
