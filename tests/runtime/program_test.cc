#include "mechfuse/runtime/program.h"

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <latch>
#include <set>
#include <thread>

#include "gmock/gmock.h"
#include "mechfuse/runtime/build_id.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/runtime/thread_pool.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"
#include "scratch.h"

namespace mechfuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Programs = ScratchTest;

constexpr char kRelaxation[] = R"(
  symbol n, steps
  array v: f64[n]; scalar rate: f64; transient total: f64[n]
  for step in 0:steps {
    map i in 0:n { total[i] += rate; v[i] = v[i] + total[i] }
  }
)";

TEST_F(Programs, ACallLikeTheLastStillHasItsMemoryChecked) {
  const Graph graph = Parse(R"(symbol n
    array to: i64[n] unique; array a: f64[n]; array b: f64[n]
    map i in 0:n { b[to[i]] = a[i] })");
  ASSERT_OK_AND_ASSIGN(const Program program, Compile(graph));
  for (const int64_t n : {2, 2, 3, 2}) {
    Sample sample(graph, {{"n", n}});
    sample.Set("to", n == 2 ? std::vector<double>{1, 0}
                            : std::vector<double>{1, 0, 2});
    sample.Set("a", std::vector<double>(n, 7));
    ASSERT_OK(program.Run(sample.arguments()));
    EXPECT_EQ(sample.Get("b"), sample.Get("a"));

    Arguments aliased = sample.arguments();
    aliased.buffers["a"].data = aliased.buffers["b"].data;
    EXPECT_THAT(MessageOf(program.Run(aliased)), HasSubstr("overlap"));
    sample.Set("to", std::vector<double>(n, 0));
    EXPECT_THAT(MessageOf(program.Run(sample.arguments())),
                HasSubstr("repeats"));
    aliased.buffers["b"].writable = false;
    EXPECT_THAT(MessageOf(program.Run(aliased)), HasSubstr("writable"));
  }
}

TEST_F(Programs, OnlyACallWithFewKnownTripsIsBrief) {
  const auto is_brief = [](const std::string& body, int64_t steps) {
    const Graph graph =
        Parse("symbol steps; array a: f64[8]; scalar count: i64\n" + body);
    Sample sample(graph, {{"steps", steps}});
    return Compile(graph)
        .value()
        .Prepare(sample.arguments())
        .value()
        .is_brief();
  };
  const std::string triangle =
      "map i in 0:8 { for j in 0:steps { for k in 0:j { a[i] += 1 } } }";
  EXPECT_TRUE(is_brief(triangle, 10));
  EXPECT_FALSE(is_brief(triangle, 1000));
  EXPECT_FALSE(is_brief("for s in 0:steps { map i in 0:0 { a[i] = 1 } }",
                        1'000'000'000));
  EXPECT_FALSE(is_brief("map i in 0:8 { for j in 0:count { a[i] += 1 } }", 0));
  EXPECT_FALSE(is_brief("map i in 0:8 { while a[i] > 0 { a[i] = 0 } }", 0));
}

TEST_F(Programs, PreparedCallsSeeNewScalarsAndSymbols) {
  const Graph graph = Parse(kRelaxation);
  Sample sample(graph, {{"n", 2}, {"steps", 1}});
  sample.Set("v", {0, 1});
  sample.Set("rate", {1});
  // The call outlives its program.
  ASSERT_OK_AND_ASSIGN(PreparedCall call,
                       Compile(graph)->Prepare(sample.arguments()));
  ASSERT_OK(call.Run());
  sample.Set("rate", {10});
  ASSERT_OK(call.SetSymbol("steps", 2));
  ASSERT_OK(call.Run());
  EXPECT_THAT(sample.Get("v"), ElementsAre(31, 32));

  EXPECT_THAT(MessageOf(call.SetSymbol("n", 3)), HasSubstr("a shape"));
  EXPECT_THAT(MessageOf(call.SetSymbol("step", 3)), HasSubstr("no such"));
  EXPECT_THAT(MessageOf(call.SetSymbol("steps", INT64_MAX)), HasSubstr("2^40"));
  EXPECT_THAT(MessageOf(call.Run({.threads = -1})), HasSubstr("-1 threads"));
}

TEST_F(Programs, GiveTheSameBitsOnAnyThreadsAndFromAnyThread) {
  const Graph graph = Parse(R"(
    symbol n, by
    array x: f64[n]; array y: f64[n, 3]; scalar sum: f64; transient t: f64[n]
    map i in 0:n { t[i + by] = exp(x[i]) + pow(abs(x[i]), 0.3) }
    map i in 0:n, j in 0:3 { y[i, j] = log(t[i] + f64(j)) }
    map i in 0:n { sum += t[i] }
  )");
  ASSERT_OK_AND_ASSIGN(const Program program, Compile(graph));
  const Sample input(graph, {{"n", 100003}, {"by", 0}});
  Sample expected = input;
  ASSERT_OK(program.Run(expected.arguments(), {.threads = 1}));
  EXPECT_TRUE(expected.Matches(Interpreted(graph, input), 1e-12));
  std::vector<std::jthread> callers;
  for (const int threads : {2, 3, 7, 100000}) {
    callers.emplace_back([&, threads] {
      Sample actual = input;
      Arguments arguments = actual.arguments();
      EXPECT_OK(program.Run(arguments, {.threads = threads}));
      EXPECT_TRUE(actual.Matches(expected)) << threads;
      arguments.symbols["by"] = 1;
      EXPECT_TRUE(
          absl::IsOutOfRange(program.Run(arguments, {.threads = threads})));
    });
  }
}

TEST_F(Programs, StopInEveryKindOfEndlessLoop) {
  const Graph graph = Parse(R"(
    symbol kind, long
    array x: f64[8]; scalar started: i32
    started = 1
    while kind == 0 { x[0] += 1 }
    if kind == 1 { for k in 0:long { map i in 0:8 { x[i] += 1 } } }
    if kind == 2 { map i in 0:long { x[i % 8] += 1 } }
    map i in 0:8 {
      if kind == 3 { while x[i] == x[i] { x[i] += 1 } }
      if kind == 4 { for k in i:long { x[i] += 1 } }
    }
  )");
  ASSERT_OK_AND_ASSIGN(const Program program, Compile(graph));
  for (int kind = 0; kind < 5; ++kind) {
    Sample sample(graph, {{"kind", kind}, {"long", kMaxSymbolValue}});
    Arguments arguments = sample.arguments();
    std::atomic<int32_t> started = 0;
    arguments.buffers["started"].data = &started;
    std::atomic<bool> stop = false;
    const std::jthread stopper([&] {
      while (started == 0) std::this_thread::yield();
      stop = true;
    });
    EXPECT_TRUE(absl::IsCancelled(program.Run(arguments, {.stop = &stop})));
  }
}

TEST_F(Programs, ReportTransientsThatDoNotFit) {
  const Graph graph = Parse(R"(
    symbol n
    transient t: f64[n]
    map i in 0:n { t[i] = 1 }
  )");
  ASSERT_OK_AND_ASSIGN(const Program program, Compile(graph));
  const auto run_with_little_memory = [&] {
    const rlimit limit = {rlim_t{1} << 36, rlim_t{1} << 36};
    setrlimit(RLIMIT_AS, &limit);
    return absl::IsResourceExhausted(
        program.Run({.symbols = {{"n", int64_t{1} << 39}}}));
  };
  EXPECT_EXIT(_exit(run_with_little_memory()), testing::ExitedWithCode(1), "");
}

TEST_F(Programs, FollowAndCheckTheSettings) {
  const Graph graph = Parse(kRelaxation);
  Set("MECHFUSE_ISA", "scalar");
  ASSERT_OK_AND_ASSIGN(const Program program, Compile(graph));
  EXPECT_EQ(program.instruction_set(), InstructionSet::kScalar);
  Set("MECHFUSE_ISA", "mmx");
  EXPECT_THAT(MessageOf(Compile(graph)), HasSubstr("portable avx2"));
  for (const InstructionSet set : kInstructionSets) {
    if (HostSupports(set)) continue;
    EXPECT_THAT(MessageOf(Compile(graph, {.instruction_set = set})),
                HasSubstr("this CPU lacks"));
  }
  Set("MECHFUSE_THREADS", "3");
  EXPECT_EQ(DefaultThreadCount().value_or(0), 3);
  Set("MECHFUSE_THREADS", "0");
  EXPECT_THAT(MessageOf(DefaultThreadCount()), HasSubstr("MECHFUSE_THREADS"));
}

TEST_F(Programs, TakeNoMoreThreadsThanOpenMpMay) {
  Set("MECHFUSE_THREADS", "");
  for (const auto& [setting, count] : {std::pair("1", 1),
                                       {"1,4", 1},
                                       {"99999", UsableCpus()},
                                       {"many", UsableCpus()},
                                       {"0", UsableCpus()}}) {
    Set("OMP_NUM_THREADS", setting);
    EXPECT_EQ(DefaultThreadCount().value_or(0), count) << setting;
  }
  Set("OMP_NUM_THREADS", "1");
  Set("MECHFUSE_THREADS", "3");
  EXPECT_EQ(DefaultThreadCount().value_or(0), 3);
}

TEST_F(Programs, AreCompiledOnNoMoreThreadsThanTheyMayRunOn) {
  Set("MECHFUSE_THREADS", "1");
  EXPECT_EQ(MaxParallelCompiles(), 1);
  Set("MECHFUSE_THREADS", "1000");
  EXPECT_EQ(MaxParallelCompiles(), UsableCpus());
}

TEST_F(Programs, SourceNeedsNoCompiler) {
  Set("MECHFUSE_CXX", folder_ / "missing");
  EXPECT_THAT(GenerateSource(Parse(kRelaxation),
                             {.instruction_set = InstructionSet::kAvx512})
                  .value_or(""),
              HasSubstr("-mavx512f"));
}

TEST_F(Programs, CompileToCubinsWithoutAGpu) {
  const Graph graph = Parse(R"(
    target cuda
    symbol n
    array at: i32[n]; array x: f64[n]; array y: f32[n]; array k: i64[n]
    array c: i32[n]; array m: f64[n, n]; scalar s: f64; scalar all: i32
    s = max(s, -inf) + nan
    map i in 0:n, j in 0:n {
      local w: f64[3]
      w[j % 3] = muladd(exprelr(m[i, j]), pow(s, 0.3), erfc(abs(s)))
      while w[0] > 1 { w[0] = w[0]/2 }
      x[at[j]] += w[0]; y[i] += atan2(f32(s), 1); k[i] += i64(s) // j; c[j] += 1
      all += j
    }
  )");
  const absl::StatusOr<Program> program = Compile(graph);
  if (absl::IsFailedPrecondition(program.status())) {
    GTEST_SKIP() << MessageOf(program);
  }
  ASSERT_OK(program.status());
  EXPECT_THAT(program->kernel_names(), ElementsAre("tasklet_0", "map_1"));
  const auto cubin = testing::AllOf(StartsWith("\177ELF"), HasSubstr("map_1"));
  EXPECT_THAT(program->cubins(), ElementsAre(testing::Pair("sm_80", cubin),
                                             testing::Pair("sm_90", cubin)));
  EXPECT_TRUE(Compile(graph)->cubins() == program->cubins());
  EXPECT_THAT(MessageOf(Compile(graph, {.block_size_x = 48})),
              HasSubstr("a multiple of 32"));
  for (const char* architecture : {"sm_1", "compute_80"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(
        Compile(graph, {.cuda_architectures = {architecture}}).status()));
  }
}

TEST(ThreadPool, RunsTasksAtOnceAlsoAfterAFork) {
  const auto meet = [] {
    std::latch all(3);
    std::atomic<int> sum = 0;
    ForEachInParallel(3, 3, [&](int64_t task) {
      all.arrive_and_wait();
      sum += 1 << task;
    });
    return sum.load();
  };
  EXPECT_EQ(meet(), 7);
  const pid_t child = fork();
  if (child == 0) _exit(meet());
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 7);
}

TEST(ThreadPool, PassesAnExceptionOnAndStaysUsable) {
  for (int call = 0; call < 2; ++call) {
    std::latch all(3);
    const auto fail = [&](int64_t) {
      all.arrive_and_wait();
      throw std::bad_alloc();
    };
    EXPECT_THROW(ForEachInParallel(3, 3, fail), std::bad_alloc);
  }
}

TEST(BuildId, DescribesTheFileThatHoldsTheCode) {
  const uintmax_t size = std::filesystem::file_size("/proc/self/exe");
  EXPECT_THAT(BuildId(), StartsWith(std::to_string(size) + " "));
}

TEST(ThreadPool, BackgroundWorkFollowsItsCallersAffinityAlsoAfterAFork) {
  const auto cpus_in_background = [] {
    int cpus = 0;
    const auto count = [&] {
      cpus = UsableCpus();
      return absl::OkStatus();
    };
    EXPECT_OK(StartInBackground(count).get());
    return cpus;
  };
  EXPECT_EQ(cpus_in_background(), UsableCpus());
  std::jthread([&] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(cpus_in_background(), 1);
  }).join();
  const pid_t child = fork();
  if (child == 0) _exit(cpus_in_background() == UsableCpus() ? 7 : 0);
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 7);
}

TEST(ThreadPool, BackgroundWorkReusesItsThreads) {
  std::set<pid_t> threads;
  const auto note = [&] {
    threads.insert(gettid());
    return absl::OkStatus();
  };
  for (int call = 0; call < 100; ++call) {
    EXPECT_OK(StartInBackground(note).get());
  }
  EXPECT_LT(threads.size(), 10);
  EXPECT_FALSE(threads.contains(gettid()));
}

}  // namespace
}  // namespace mechfuse
