// The vector back end's own paths: runs of indices, interleaved vectors, guards
// and pairs of float32. None of them may change a bit of a result.
#include <cmath>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "backends.h"
#include "gmock/gmock.h"
#include "mechfuse/codegen/cpu/exp_ranges.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using testing::HasSubstr;

constexpr int64_t kSize = 83;

// With AVX-512's builtins replaced by loops, so that any CPU runs it.
absl::StatusOr<SharedLibrary> Build(const std::string& source,
                                    InstructionSet set) {
  if (HostSupports(set)) return CompileAndLoad(source, CpuFlags(set));
  std::vector<std::string> flags = CpuFlags(InstructionSet::kPortable);
  flags.insert(flags.end(), {"-O0", "-include", EMULATED_AVX512});
  return CompileAndLoad(source, flags);
}

// Of a graph with no transients, whose one symbol is its maps' `end`.
Backend Embedded(const Graph& graph, InstructionSet set,
                 const CpuOptions& options) {
  const absl::StatusOr<SharedLibrary> library =
      Build(absl::StrCat(CpuPrelude(set),
                         GenerateEmbeddedCpu(graph, set, options)->text,
                         R"(extern "C" [[gnu::visibility("default")]] int run(
                          void** data, i64* symbols) {
                        const mf::Listener deaf = {[](void*, int, int) {}};
                        return Run(data, symbols, &deaf);
                      })"),
            set);
  return {absl::StrCat(Name(set), " by ", options.interleave),
          [=](const Arguments& arguments) -> absl::Status {
            MF_RETURN_IF_ERROR(library.status());
            MF_ASSIGN_OR_RETURN(Binding binding, Bind(graph, arguments));
            std::vector<void*> data;
            for (const DataId id : EmbeddedSlots(graph)) {
              data.push_back(binding.data[Index(id)]);
            }
            library->Find<int(void**, int64_t*)>("run")(data.data(),
                                                        binding.symbols.data());
            return absl::OkStatus();
          }};
}

// Expects the interpreter's result, and the same bits however the code is laid
// out. Compact code takes one masked vector at a time, with no guard.
void ExpectAgreementOfLayouts(const Graph& graph,
                              const std::vector<Sample>& inputs,
                              double tolerance) {
  const InstructionSet native =
      std::min(BestHostInstructionSet(), InstructionSet::kAvx2);
  for (const InstructionSet set : {native, InstructionSet::kAvx512}) {
    std::vector<Backend> layouts = {Embedded(graph, set, {.runs_seldom = true}),
                                    Embedded(graph, set, {.interleave = 2})};
    if (set == native) {
      layouts.push_back(Embedded(graph, set, {.interleave = 3}));
    }
    for (const Sample& input : inputs) {
      Sample plain = input;
      ASSERT_OK(layouts[0].Run(plain));
      EXPECT_TRUE(plain.Matches(Interpreted(graph, input), tolerance))
          << Name(set);
      for (const Backend& layout : layouts) {
        Sample actual = input;
        ASSERT_OK(layout.Run(actual));
        EXPECT_TRUE(actual.Matches(plain, 0)) << layout.name;
      }
    }
  }
}

// Rising indices: `step` apart, and two more after every `run` of them.
std::vector<double> Runs(int64_t count, int64_t run, int64_t step) {
  std::vector<double> indices;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = i * step + i / run * 2;
    indices.push_back(static_cast<double>(index));
  }
  return indices;
}

TEST(Vectors, FollowRunsOfIndices) {
  const Graph graph = Parse(R"(
    symbol n
    array node: i32[n] unique sorted; array host: i64[n] sorted
    array v: f64[3*n]; array sum: f64[3*n]; array low: f32[3*n]
    array shared: f64[3*n]; array count: i32[3*n]; array own: f64[n]
    map i in 0:n {
      own[i] = own[i]*v[node[i]] + v[host[i]]
      sum[node[i]] += own[i]; shared[host[i]] += own[i]/3
      if own[i] > 0 { low[node[i]] = f32(own[i]); count[node[i]] += i }
    }
  )");
  std::vector<Sample> inputs;
  for (const int64_t n : {1L, 2L, 3L, 5L, 7L, 8L, 10L, 16L, kSize}) {
    for (const int64_t run : {1, 3, 10, 100}) {
      Sample& input = inputs.emplace_back(graph, SymbolValues{{"n", n}});
      input.Set("node", Runs(n, run, 1));
      input.Set("host", Runs(n, run, 0));
    }
  }
  ExpectAgreementOfLayouts(graph, inputs, 0);
}

TEST(Vectors, SendOnlyStrayLanesPastAGuard) {
  const Graph graph = Parse(R"(
    symbol n
    array v: f64[n]; array m: f64[n]; array h: f64[n]; array at: i32[n] unique
    map i in 0:n {
      local x: f64; local risk: f64; local w: f64[2]
      x = m[i]
      for step in 0:3 {
        if abs(v[i]) <= 400 likely { x = x/2 + expm1(v[i]/8); h[at[i]] += exp(-v[i]) }
        else { x = x/4 + exprelr(v[i]) + f64(i + step); w[i % 2] += 1 }
        risk = v[i]*v[i]
        if not risk < 1e200 { x = log(abs(x)) + w[0] }
      }
      m[i] = x + w[1]
    }
  )");
  std::vector<Sample> inputs;
  for (const int64_t n : {1L, 6L, kSize}) {
    std::vector<double> v(n);
    std::iota(v.begin(), v.end(), -40.5);
    for (const double stray : {400.0, -900.0, -1e150, std::nan("")}) {
      v[inputs.size() * 7 % v.size()] = stray;
      inputs.emplace_back(graph, SymbolValues{{"n", n}}).Set("v", v);
    }
  }
  ExpectAgreementOfLayouts(graph, inputs, 1e-13);
  EXPECT_THAT(GenerateCpu(graph, InstructionSet::kAvx2)->text,
              HasSubstr("fallback1("));
  // With bounds checks, whose failure must come back out of the fallback.
  for (const Backend& backend : CompileEverywhere(Parse(R"(
    array v: f64[9]; array out: f64[9]
    map i in 0:9 { if not v[i] + 1e200 < 1e200 { out[i] = exp(v[i + 1]) } }
  )"))) {
    Sample sample(Parse("array v: f64[9]; array out: f64[9]"), {});
    EXPECT_TRUE(absl::IsOutOfRange(backend.Run(sample))) << backend.name;
  }
}

TEST(Vectors, PairFloat32) {
  const Graph graph = Parse(R"(
    symbol n
    array v: f64[n]; array m: f64[n]; array a: f32[n]; scalar k: f32
    map i in 0:n {
      local kept: f32
      tasklet {
        let x = f32(v[i])/4
        let y = muladd(exp(x), k, exprelr(-a[i])) + log(1 + abs(expm1(x)))
        let z = select(x < k, min(y, a[i]), select(v[i] > 1, -y, sqrt(abs(y))))
        m[i] = m[i] + f64(z); kept = select(k > 0, max(z, k), y)
      }
      if kept*k > 1 or not kept*2 < a[i] { a[i] = kept/3 }
    }
  )");
  ExpectAgreementOfLayouts(graph, {Sample(graph, {{"n", kSize}})}, 1e-5);
}

TEST(Vectors, RefuseAnAbsurdInterleave) {
  EXPECT_THAT(MessageOf(GenerateCpu(Parse("symbol n"), InstructionSet::kAvx2,
                                    {.interleave = 9})),
              HasSubstr("from 1 to 8"));
}

TEST(ModerateExponentials, MayAssumeAGuardThatDiscardsThem) {
  const auto is_moderate = [](absl::string_view quick,
                              absl::string_view guard) {
    const Graph graph = Parse(absl::StrCat(
        "array a: f64[9]; array b: f64[9]\nmap i in 0:9 { local x: f64; "
        "local risk: f64\ntasklet { let e = exp(a[i]); let ok = abs(a[i]) < "
        "9\n",
        quick, "}\n", guard, "\nb[i] += x }"));
    return !ModerateExponentials(graph, graph.body()).empty();
  };
  const std::string quick = "x = e; risk = select(ok and e > 0, e, 1e200)";
  const std::string guard = "if not risk < 1e200 { x = 0 }";
  EXPECT_TRUE(is_moderate(quick, guard));
  EXPECT_FALSE(is_moderate(quick + "; b[i] = e", guard));
  EXPECT_FALSE(
      is_moderate("x = a[i64(e)]; risk = select(ok, 0, 1e200)", guard));
  EXPECT_FALSE(is_moderate("x = e; risk = select(ok, e, 1e199)", guard));
  EXPECT_FALSE(is_moderate(quick + "; risk = 0", guard));
  EXPECT_FALSE(is_moderate(
      "x = e; risk = select(abs(a[i]) < min(e, 9), 0, 1e200)", guard));
  EXPECT_FALSE(is_moderate(quick, "if not risk < 1e200 { x = x/2 }"));
  EXPECT_FALSE(is_moderate(quick, "if not risk < 1e200 { x += 1 }"));
  EXPECT_FALSE(is_moderate(quick, "if risk < 1e200 { x = 0 }"));
}

TEST(ModerateExponentials, AreThoseWhoseArgumentIsBounded) {
  const auto is_moderate = [](absl::string_view body) {
    const Graph graph = Parse(absl::StrCat(
        "array a: f64[9]; array b: f64[9]\nmap i in 0:9 { local x: f64\n", body,
        "\n}"));
    return !ModerateExponentials(graph, graph.body()).empty();
  };
  for (const char* body : {
           "b[i] = exp(min(max(a[i], -700), 700))",
           "x = max(min(a[i], 9), -9); b[i] = expm1(muladd(x, 70, 5))",
           "if abs(a[i]) <= 400 and b[i] > 0 { b[i] = exp((a[i] + 9)/-2) }",
           "if a[i] > -9 and 9 > a[i] { b[i] = 1; x = exprelr(a[i]*a[i]) }",
           "if abs(a[i]) < 400 { b[i] = exp2(muladd(a[i], 2.5, 9)) }",
           "if abs(a[i]) < 80 { b[i] = f64(exp(f32(a[i]))) }",
       }) {
    EXPECT_TRUE(is_moderate(body)) << body;
  }
  for (const char* body : {
           "b[i] = exp(min(a[i], 700))",
           "b[i] = exp2(min(9, max(-9, a[i])))",
           "b[i] = exp(min(max(a[i], -700), 710))",
           "b[i] = exp(max(min(min(0, b[i]), a[i]), 0))",
           "x = 1; if a[i] > 0 { x = b[i] }; b[i] = exp(x)",
           "x = 1; for k in 0:9 { b[i] = exp(x); x = 9*x }",
           "x = 1; x += a[i]; b[i] = exp(x)",
           "if abs(a[i]) < 9 { b[i] = 1 } else { b[i] = exp(a[i]) }",
           "if abs(a[i]) < 9 { b[i] = 1 }; b[i] = exp(a[i])",
           "if abs(a[i]) < 9 or b[i] > 0 { b[i] = exp(a[i]) }",
           "if abs(a[i]) < 9 { a[i] = b[i]; b[i] = exp(a[i]) }",
           "if abs(a[i]) < 9 { while x < 1 { x = exp(a[i]); a[i] = b[i] } }",
           "if abs(a[i]) < 9 { b[i] = exp(1/a[i]) }",
           "if muladd(a[i], a[i], b[i]*b[i]) < 6e5 { b[i] = exp(a[i]) }",
           "if muladd(a[i], a[i], b[i]) < 9 { b[i] = exp(a[i]) }",
           "if muladd(a[i], a[i], a[i]*b[i]) < 9 { b[i] = exp(a[i]) }",
           "if abs(a[i]) < 99 { b[i] = f64(exp(f32(a[i]))) }",
       }) {
    EXPECT_FALSE(is_moderate(body)) << body;
  }
}

}  // namespace
}  // namespace mechfuse
