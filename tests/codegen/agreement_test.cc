// Compiled code against the interpreter. Compiling takes the time, so each
// graph holds many cases.
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"
#include "backends.h"
#include "gmock/gmock.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using testing::HasSubstr;

void ExpectAgreementAtAllSizes(absl::string_view text, double tolerance = 0) {
  std::vector<SymbolValues> calls;
  for (const int64_t n : {0, 1, 7, 1001}) calls.push_back({{"n", n}});
  ExpectAgreement(Parse(absl::StrCat("symbol n\n", text)), calls, tolerance);
}

// Applies each of `formulas`, in which x and y stand for values of `type`, to
// all pairs of `values`.
void ExpectAgreementOnPairs(absl::string_view type,
                            const std::vector<std::string>& formulas,
                            const std::vector<double>& values,
                            double tolerance) {
  std::string text = absl::StrCat(
      "symbol n\narray a: ", type, "[n]\narray r: ", type, "[n, ",
      formulas.size(), ", n]\n", "map j in 0:n, i in 0:n { tasklet {\n",
      "let x = a[i]; let y = a[j]\n");
  for (size_t k = 0; k < formulas.size(); ++k) {
    absl::StrAppend(&text, "r[j, ", k, ", i] = ", type, "(", formulas[k],
                    ")\n");
  }
  const Graph graph = Parse(text + "} }");
  Sample input(graph, {{"n", std::ssize(values)}});
  input.Set("a", values);
  const Sample expected = Interpreted(graph, input);
  for (const Backend& backend : CompileEverywhere(graph)) {
    Sample actual = input;
    EXPECT_OK(backend.Run(actual));
    EXPECT_TRUE(actual.Matches(expected, tolerance)) << backend.name;
  }
}

TEST(Agreement, OnEveryFloatOperationAtAwkwardValues) {
  std::vector<std::string> formulas = {
      "-x",
      "abs(x)",
      "x + y",
      "x - y",
      "x*y",
      "x/y",
      "min(x, y)",
      "max(x, y)",
      "x < y",
      "x <= y",
      "x > y",
      "x >= y",
      "x == y",
      "x != y",
      "i64(x)",
      "bool(x)",
      "f32(x)",
      "1/-x",
      "x + inf",
      "max(nan, x)",
      "x*-0.5",
      "select(y < 0, x, y)",
      "select(x < 0 and not y < 0 or x > 2, x, y)",
      "muladd(x, 2, y)"};
  for (int code = static_cast<int>(Op::kPow); code < kOpCount; ++code) {
    const auto op = static_cast<Op>(code);
    if (TraitsOf(op).domain == Domain::kInteger) continue;
    formulas.push_back(
        absl::StrCat(Name(op), Arity(op) == 1 ? "(x)" : "(x, y)"));
  }
  constexpr double kInf = std::numeric_limits<double>::infinity();
  const std::vector<double> values = {0,    -0.0,  1,           -1,    0.3,
                                      -2.5, 3,     1e19,        -1e19, 1e-30,
                                      kInf, -kInf, std::nan("")};
  ExpectAgreementOnPairs("f64", formulas, values, 1e-14);
  ExpectAgreementOnPairs("f32", formulas, values, 1e-6);
}

TEST(Agreement, OnIntegersThatWrap) {
  ExpectAgreementOnPairs("i64",
                         {"-x",
                          "abs(x)",
                          "x + y",
                          "x - y",
                          "x*y",
                          "x // y",
                          "x % y",
                          "min(x, y)",
                          "max(x, y)",
                          "minimum(x, y)",
                          "maximum(x, y)",
                          "bitwise_and(x, y)",
                          "bitwise_or(x, y)",
                          "bitwise_xor(x, y)",
                          "left_shift(x, y)",
                          "right_shift(x, y)",
                          "left_shift(x, 63)",
                          "x - 1 < x",
                          "x == y",
                          "f32(x)",
                          "f64(x)",
                          "bool(x)",
                          "(x - 1) % 1000",
                          "(i*y - 3*i - x) % 1000",
                          "-i*y + (j - i)*i",
                          "(x + -9223372036854775807) % 7"},
                         {0, 1, -1, 7, -7, 3, 0x1p62, -0x1p63, 0x1p31}, 0);
}

TEST(Agreement, OnTheSignOfAZeroThatWasAnInteger) {
  ExpectAgreement(Parse(R"(symbol n; array a: f64[n]; array b: f32[n]
    map i in 0:n { a[i] = 1/f64(i64(a[i])); b[i] = 1/f32(i64(b[i])) })"),
                  {{{"n", 37}}});
}

TEST(Agreement, OnStencilsStridesAndMixedTypes) {
  ExpectAgreementAtAllSizes(R"(
    array a: f64[n]; array b: f32[n]; array c: i32[n]; array wide: f64[2*n]
    array rows: f64[3, n]; array columns: f64[n, 3] strides [1, n]
    array tall: i64[n, 3]; array square: f32[n, n % 5]
    transient t: f64[n]
    map i in 1:n - 1 { t[i] = a[i - 1] - 2*a[i] + a[i + 1] }
    map i in 0:n { tasklet {
      let old = a[i]
      let other = b[i]
      a[i] = f64(other) + t[n - 1 - i]; b[i] = f32(old)
      wide[2*i + 1] += old; c[i] += 4294967295 + i
    } }
    map j in 0:3, i in 0:n {
      rows[j, i] = columns[i, j] + f64(tall[i, j]*j)
      columns[i, j] += wide[2*i]
      tall[i, j] = c[i] - i
    }
    map j in 0:n % 5, i in 0:n { square[i, j] += square[i, j]*b[i] }
  )");
}

TEST(Agreement, OnGathersAndCollidingSums) {
  ExpectAgreementAtAllSizes(R"(
    array at: i32[n]; array order: i64[n] unique; array runs: i32[n] sorted
    array x: f64[n]; array y: f64[n]; array z: f32[n]; array count: i32[n]
    array near: f64[n + 1]; scalar sum: f64; scalar total: i64
    map i in 0:n {
      y[order[i]] = x[at[at[i]]]
      z[runs[i]] += f32(x[i])
      count[at[i] % 2] += 1
      near[i] += x[i]; near[i + 1] += 1
      if x[i] > 0 { sum += x[i]; total += i }
    }
  )");
}

TEST(Agreement, WhereLanesPartWays) {
  ExpectAgreementAtAllSizes(R"(
    array k: i32[n]; array x: f64[n]; array y: f64[n]; array steps: i64[n]
    map i in 0:n {
      local c: i64; local even: bool; local same: f64; local low: i32
      local w: f64[2, 3]; local table: f64[4]; local late: f64; local early: f64
      if i + 1 < n { y[i] = x[i + 1] } else if x[i] > 0 { y[i] = 5 } else {
        y[i] = x[i // 2]
      }
      if i < 0 { y[i] = x[n + 1000000] }
      c = k[i] + 1
      while c != 1 {
        even = c % 2 == 0
        if even { c = c // 2 } else { c = 3*c + 1 }
        steps[i] += 1
      }
      while same < 3 { same += 1 }
      for j in 0:4 { table[j] = same*f64(j); late = early; early = x[i] }
      for j in 0:k[i] % 5 { w[j % 2, k[i] % 3] += x[j] + table[j] }
      for j in max(i - 2, 0):i { w[1, 1] += x[j] }
      for j in i:min(n, i + k[i] % 3) { w[0, 2] += x[j] }
      low = 4294967296*i - k[i]
      y[i] += w[i % 2, k[i] % 3] + w[1, 1] + w[0, 2] + f64(low) + late
    }
  )");
}

TEST(Agreement, OnBlockedAndNestedMaps) {
  ExpectAgreementAtAllSizes(R"(
    array v: f64[n]; array sums: f64[n]; array m: f64[n, 5]; scalar dt: f64
    map tile in 0:(n + 15)//16 {
      local half: f64; local on: bool
      half = dt/2
      for step in 0:3 {
        map once in 0:1 { on = step != 1 }
        map i in 16*tile:min(n, 16*tile + 16) {
          if on { v[i] = v[i]*half + f64(step) }
        }
      }
    }
    map i in 0:n {
      local row: f64[5]; local sum: f64
      map k in 0:5 { row[k] = m[i, 4 - k] + v[i] }
      map k in 1:5 { sum += row[k]; m[i, k] = row[k - 1] }
      sums[i] = sum
    }
  )");
}

TEST(Agreement, OnControlFlow) {
  ExpectAgreementAtAllSizes(R"(
    variable k
    array a: f64[n]; scalar s: f64; scalar limit: i64
    transient seen: f64; transient t: f64[n]
    while k < 3 {
      for j in k:3 {
        map i in 0:min(n, limit + 5) { t[i] += f64(j + k); a[i] += t[i] + seen }
        seen += 1
      }
      if seen > 4 { s = s + seen } else { limit = limit + k }
      edge k = k + 1
    }
  )");
}

TEST(Agreement, OnABodyTooLargeToRepeat) {
  std::string body;
  for (int k = 0; k < 12; ++k) {
    absl::StrAppend(&body, "a[i] = a[i]/(2 + exp(b[i] - ", k,
                    ")); c[i] = f32(a[i])\n");
  }
  ExpectAgreementAtAllSizes(
      "array a: f64[n]; array b: f64[n]; array c: f32[n]\nmap i in 0:n {\n" +
          body + "}",
      1e-13);
}

TEST(Agreement, WithNamesThatCppWouldMisread) {
  Graph graph = Parse(R"(
    symbol n, int, stop
    array __LINE_: f64[n]; array a.b: f64[n]; array a_b: f64[n]
    array t0: f64[n]; array _: f64[n]; array MECHFUSE_CODEGEN_SIMD_SIMD_H: f64[n]
    map end in 0:n as double {
      __LINE_[end] = a.b[end] - a_b[end]*t0[end] + _[end] + f64(int - stop)
      MECHFUSE_CODEGEN_SIMD_SIMD_H[end] = 1
    }
  )");
  ForEachNode(graph.body(), [](Node& node) {
    node.location = {"x\n#error\r*/ \xff ?\?/\n\\"};
  });
  ExpectAgreement(graph, {{{"n", 7}, {"int", 5}, {"stop", 2}}});
}

TEST(BoundsChecks, NameTheContainerAndTheLine) {
  const Graph graph = Parse(R"(
    symbol n, line, by
    array gathered: f64[n]; array shifted: f64[n]; array flat: f64[n, 2]
    array at: i64[n] unique; array out: f64[n]; array one: f64[n]
    map i in 0:n {
      local own: f64[2]
      if line == 0 { out[i] = gathered[at[i] + by] @ "f.mod":10 }
      if line == 1 { shifted[i + by] = 1 @ "f.mod":11 }
      if line == 2 { flat[i, i % 2 + by] += 1 @ "f.mod":12 }
      if line == 3 { own[i % 2 + by] = 1 @ "f.mod":13 }
    }
    if line == 4 { out[0] = one[n*by] @ "f.mod":14 }
  )");
  const std::vector<std::string> culprits = {"gathered", "shifted", "flat",
                                             "own", "one"};
  for (const Backend& backend : CompileEverywhere(graph)) {
    for (int line = 0; line < std::ssize(culprits); ++line) {
      for (const int64_t by : {0L, 1L, -1L, kMaxSymbolValue}) {
        SCOPED_TRACE(absl::StrCat(backend.name, " ", line, " ", by));
        Sample sample(graph, {{"n", 7 + line}, {"line", line}, {"by", by}});
        const absl::Status status = backend.Run(sample);
        ASSERT_EQ(status.ok(), by == 0) << status;
        if (status.ok()) continue;
        EXPECT_TRUE(absl::IsOutOfRange(status));
        EXPECT_THAT(MessageOf(status), HasSubstr("'" + culprits[line] + "'"));
        EXPECT_THAT(MessageOf(status),
                    HasSubstr(absl::StrCat("f.mod:1", line)));
      }
    }
  }
}

}  // namespace
}  // namespace mechfuse
