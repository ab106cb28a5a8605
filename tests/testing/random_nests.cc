#include "mechfuse/testing/random_nests.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace mechfuse {
namespace {

// Each `#` becomes the nest's number. The words in capitals are drawn anew
// wherever they stand: F(x) is a function of x, D an offset, R a reduction and
// NEST a map or a loop.
struct Pattern {
  const char* declarations;
  const char* body;
};

// clang-format off
constexpr Pattern kPatterns[] = {
    // A chain of stencils, whose reads may pass what was written.
    {"array a#: f64[n + 6]; array b#: f64[n + 6]; transient t#: f64[n + 6];"
     "transient u#: f64[n + 6]",
     "NEST i in 1:n + 5 { t#[i] = F(a#[i + D]) - a#[i] }\n"
     "NEST p in 0:n + 2 { u#[p + 2] = F(t#[p + 2 + D]) - t#[p + 2 + D] }\n"
     "NEST i in 3:n + 3 { b#[i] = u#[i + D] - u#[i + D] }"},
    {"array a#: f64[n + 4, m + 4]; array b#: f64[n, m];"
     "transient t#: f64[n + 2, m + 2]; transient u#: f64[n + 2, m + 2]",
     "map i in 0:n + 2, j in 0:m + 2 { local s: f64\n"
     "  for k in 0:2 { s = s + a#[i + k, j + 1 + D] }\n"
     "  t#[i, j] = F(s/2); u#[i, j] = a#[i + 1 + D, j] }\n"
     "NEST i in 0:n { NEST j in 0:m {\n"
     "  b#[i, j] = t#[i + 1 + D, j + 1 + D] - t#[i + 1, j + 1] + u#[i + 1 + D, j] } }"},
    // Reductions along rows, columns and everything.
    {"array a#: f64[n, m]; array x#: f64[m]; array y#: f64[n]; scalar s#: f64",
     "map i in 0:n, j in 0:m { y#[i] R a#[i, j]*x#[j] }\n"
     "map i in 0:n, j in 0:m { x#[j] R a#[i, j]*y#[i] }\n"
     "NEST i in 0:n { s# R y#[i] }"},
    {"array a#: f64[n, m]; array x#: f64[m]; array y#: f64[n]; scalar s#: f64",
     "map i in 0:n, j in 1 + D:m { x#[j] R a#[i, j]; s# R a#[i, j]\n"
     "  if a#[i, j] > 0 { y#[i] R a#[i, j] } }"},
    {"array a#: f64[n, m]; array y#: f64[n]; array z#: f64[n]",
     "NEST i in 0:n { y#[i] = 0\n"
     "  for j in 0:min(m, i + D) { y#[i] = y#[i] - a#[i, j] + a#[i, 0] } }\n"
     "map i in 0:n { local s: f64\n"
     "  for j in 0:m { s = max(s, a#[i, j]/z#[i]) }\n z#[i] = min(s, 2) }"},
    // Rows that are reduced and then scaled.
    {"array a#: f64[n, m]; array b#: f64[n, m]; transient e#: f64[n, m];"
     "transient s#: f64[n]",
     "map i in 0:n, j in 0:m { e#[i, j] = a#[i, j]*a#[i, j] }\n"
     "map i in 0:n, j in 0:m { s#[i] R e#[i, j] }\n"
     "map i in 0:n, j in 0:m { b#[i, j] = F(e#[i, m - 1 - j]/4) - s#[max(i + D, 0) % n] }"},
    {"array a#: f64[n, m]; array b#: f64[n, m]; transient e#: f64[n, m];"
     "transient s#: f64[n]",
     "map i in 0:n, j in 0:m { e#[i, j] = 2*a#[i, j]; s#[i] R a#[i, j] }\n"
     "map i in 0:n, j in 0:m { b#[i, j] = e#[i, j] - s#[i] }"},
    // A product of matrices.
    {"array a#: f64[n, m]; array b#: f64[m, n]; array c#: f64[n, n]",
     "map i in 1 + D:n, j in 0:n, k in 0:m { c#[i, j] R a#[i, k]*b#[k, j] }"},
    {"array a#: f64[n, m]; array b#: f64[n, m]; array c#: f64[n, n]",
     "map i in 1 + D:n, j in 0:n { local s: f64\n"
     "  for k in 0:m { s = s + a#[i, k]*b#[j, k] }\n c#[i, j] = s }"},
    {"array a#: f64[n, m]; array b#: f64[m, n]; array c#: f64[n, n]",
     "map i in 0:n, j in 1 + D:n { for k in 0:m { c#[i, j] R a#[i, k]*b#[k, j] } }"},
    // Steps that copy their results back, and that keep multiples of them.
    {"array a#: f64[n + 2]; transient t#: f64[n + 1]",
     "for step in 0:min(m + D, 5) {\n"
     "  map i in 0:n { t#[i + 1] = F(a#[i + 1 + D])/2 - a#[i + 1 + D]/2 }\n"
     "  map i in 1:n + 1 { a#[i + D] = t#[i] } }"},
    {"array a#: f64[n + 2]; array b#: f64[n + 2]; transient t#: f64[n + 2]",
     "map i in 1:n + 1 { b#[i] = a#[i + D] - a#[i]/2 }\n"
     "map i in 1:n + 1 { t#[i] = 2*b#[i] }\n"
     "map i in 1:n + 1 { a#[i] = t#[i] - b#[i + D] }"},
    // Recurrences, down and up.
    {"array a#: f64[n, m + 1]; array b#: f64[n, m + 1]; transient t#: f64[n, m + 1]",
     "NEST i in 0:n { t#[i, 0] = a#[i, 0]\n"
     "  for k in 1:m + 1 { t#[i, k] = F(t#[i, k - 1])/2 + a#[i, k]/2 }\n"
     "  for k in 0:m { b#[i, m - 1 - k] = b#[i, m - k]/2 + t#[i, m - 1 - k]/2 } }"},
    // Short inner maps, flat indices and tiles of symbolic size.
    {"array a#: f64[n, 3, m]; array b#: f64[n, m]",
     "map i in 0:n, j in 0:m { local s: f64\n"
     "  map k in 0:3 { s R a#[i, k, j] }\n b#[i, j] = s }"},
    {"array a#: f64[n, m]; array b#: f64[n*m]; array c#: f64[n]",
     "NEST i in 0:n { NEST j in 0:m { b#[i*m + j] = F(a#[i, j]) } }\n"
     "map t in 0:(n + m - 1) // m { NEST i in t*m:min((t + 1)*m, n) {\n"
     "  c#[i] = F(c#[i]) } }"},
};
// clang-format on

}  // namespace

NestText RandomNests(Dice& dice, Numerics numerics) {
  const char* const costly = numerics == Numerics::kSmooth ? "sin(" : "round(";
  NestText text;
  for (int nest = dice.Between(1, 2); nest > 0; --nest) {
    const Pattern& pattern = kPatterns[dice.Below(std::size(kPatterns))];
    const std::string number = absl::StrCat("_", nest);
    absl::StrAppend(&text.declarations,
                    absl::StrReplaceAll(pattern.declarations, {{"#", number}}),
                    "\n");
    for (absl::string_view rest = pattern.body; !rest.empty();) {
      if (absl::ConsumePrefix(&rest, "NEST")) {
        text.body += dice.Pick({"map", "map", "for"});
      } else if (absl::ConsumePrefix(&rest, "F(")) {
        text.body += dice.Pick({"(", "abs(", "-(", costly});
      } else if (absl::ConsumePrefix(&rest, "D")) {
        text.body += dice.Pick({"-1", "0", "1"});
      } else if (absl::ConsumePrefix(&rest, "R")) {
        text.body += dice.Pick({"+=", "+=", "+=", "min=", "max="});
      } else {
        text.body += rest[0] == '#' ? number : std::string(1, rest[0]);
        rest.remove_prefix(1);
      }
    }
    text.body += '\n';
  }
  return text;
}

}  // namespace mechfuse
