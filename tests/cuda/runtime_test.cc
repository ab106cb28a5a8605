// The launcher against the test double, and the double against misuse.
// tests/codegen holds what kernels compute.
#include <cstdlib>
#include <thread>

#include "cuda_double/user.h"
#include "gmock/gmock.h"
#include "mechfuse/codegen/cuda/generator.h"
#include "mechfuse/runtime/cuda/launch.h"
#include "mechfuse/runtime/cuda/nvrtc.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/testing/sample.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

using cuda::DriverApi;
using testing::HasSubstr;

// Its steps repeat, `shift` moves a gather out of bounds, and the host must
// read `rounds` from the device.
constexpr absl::string_view kSteps = R"(
  symbol n, steps, shift
  array a: f64[n]; array w: f64[n]; array at: i32[n] sorted; array idle: f64[n]
  scalar rounds: f64; transient t: f64[n]; transient sum: f64[n]
  rounds = 0
  while rounds < 2 { rounds += 1 }
  for step in 0:steps {
    map i in 0:n { t[i] = min(a[at[i] + shift], 9) + w[i] }
    map i in 0:n { sum[i] += 1; a[i] = t[n - 1 - i] - sum[i]/64 }
  })";

class Cuda : public testing::Test {
 protected:
  Cuda() { setenv("MECHFUSE_CACHE_DIR", TEST_CACHE_DIR, /*replace=*/0); }
  void TearDown() override { EXPECT_EQ(Count("violations"), violations_); }

  static int64_t Count(const char* what) { return CudaDoubleCount(what); }

  static Program Build(const Graph& graph) {
    return Compile(graph,
                   {.target = Target::kCuda, .cuda_architectures = {"sm_90"}})
        .value();
  }

  Sample Input(int64_t steps, int64_t shift = 0, int64_t n = 40) const {
    return Sample(graph_, {{"n", n}, {"steps", steps}, {"shift", shift}});
  }

  void ExpectRight(const Program& program, const Sample& input) const {
    Sample actual = input;
    EXPECT_OK(program.Run(actual.arguments()));
    EXPECT_TRUE(actual.Matches(Interpreted(program.graph(), input)));
  }

  // Runs the kernel `test` of `source` on a block of 32, with 32 doubles.
  static absl::Status RunKernel(const std::string& source,
                                std::array<double, 32>& values,
                                unsigned threads = 32, bool on_host = false) {
    MF_ASSIGN_OR_RETURN(const std::string cubin,
                        CompileToCubin(CudaPrelude() + source, "sm_90"));
    MF_ASSIGN_OR_RETURN(const cuda::Device device, cuda::Device::Open());
    MF_ASSIGN_OR_RETURN(const cuda::Stream stream,
                        cuda::Stream::Create(device));
    MF_ASSIGN_OR_RETURN(const cuda::Memory memory,
                        cuda::Memory::Allocate(device, sizeof(values)));
    cuda::Handle module = nullptr;
    MF_RETURN_IF_ERROR(
        device.Call(&DriverApi::load_module, &module, cubin.data()));
    const cuda::Owned owned = Own(device, module, &DriverApi::unload_module);
    cuda::Launch launch{
        .shape = {.block = {threads, 1, 1}},
        .arguments = {on_host ? cuda::AddressOf(&values) : memory.address()}};
    MF_RETURN_IF_ERROR(device.Call(&DriverApi::get_function, &launch.function,
                                   module, "test"));
    MF_RETURN_IF_ERROR(
        stream.Upload(memory.address(), &values, sizeof(values)));
    MF_RETURN_IF_ERROR(stream.Finish());
    MF_RETURN_IF_ERROR(cuda::LaunchQueue(stream).Send({launch}));
    return stream.Fetch(&values, memory.address(), sizeof(values));
  }

  const UsingCudaDouble double_;
  const Graph graph_ = Parse(kSteps);
  int64_t violations_ = 0;
};

TEST_F(Cuda, CopiesOnceReplaysStepsAndReusesItsMemory) {
  setenv("MECHFUSE_CXX", "/no/host/compiler", 1);
  const int64_t objects = Count("objects");
  {
    const Program program = Build(graph_);
    ExpectRight(program, Input(1000));
    EXPECT_EQ(Count("uploaded"), 40 * (8 + 8 + 4) + 8);
    EXPECT_LT(Count("downloaded"), 2 * 40 * 8);
    EXPECT_EQ(Count("kernels"), 2003);
    EXPECT_EQ(Count("cuGraphInstantiateWithFlags"), 1);
    EXPECT_GT(Count("cuGraphLaunch"), 55);
    EXPECT_LT(Count("cuLaunchKernel"), 200);

    CudaDoubleReset();
    ExpectRight(program, Input(3));
    EXPECT_EQ(Count("cuMemAlloc_v2") + Count("cuModuleLoadData"), 0);
    ExpectRight(program, Input(100, 0, 41));
    ExpectRight(program, Input(100, 0, 0));
  }
  EXPECT_EQ(Count("objects"), objects);
  unsetenv("MECHFUSE_CXX");
}

TEST_F(Cuda, EndsSoonAfterAFaultOrAStopAndThenRunsAgain) {
  const Program program = Build(graph_);
  Sample endless = Input(kMaxSymbolValue, 40);
  const absl::Status fault = program.Run(endless.arguments());
  EXPECT_TRUE(absl::IsOutOfRange(fault));
  EXPECT_THAT(MessageOf(fault), HasSubstr("out of bounds for 'a'"));
  EXPECT_EQ(endless.Get("a"), Input(0).Get("a"));

  endless = Input(kMaxSymbolValue);
  std::atomic<bool> stop = false;
  const std::jthread stopper([&] {
    while (Count("kernels") < 2000) std::this_thread::yield();
    stop = true;
  });
  EXPECT_TRUE(
      absl::IsCancelled(program.Run(endless.arguments(), {.stop = &stop})));
  ExpectRight(program, Input(5));
}

TEST_F(Cuda, ReportsTheFailureOfAnyCallOfTheDriver) {
  const Sample input = Input(70, 0, 3);
  const Sample expected = Interpreted(graph_, input);
  const auto run = [&](const Program& program) {
    Sample actual = input;
    const absl::Status status = program.Run(actual.arguments());
    EXPECT_TRUE(!status.ok() || actual.Matches(expected));
    return status;
  };
  ASSERT_OK(run(Build(graph_)));
  int reported = 0;
  for (const char* function :
       {"cuInit", "cuDeviceGet", "cuDeviceGetAttribute", "cuCtxPushCurrent_v2",
        "cuCtxPopCurrent_v2", "cuModuleLoadData", "cuModuleGetFunction",
        "cuPointerGetAttributes", "cuStreamCreate", "cuMemAlloc_v2",
        "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemsetD8Async",
        "cuLaunchKernel", "cuStreamSynchronize", "cuGraphCreate",
        "cuGraphAddKernelNode_v2", "cuGraphInstantiateWithFlags",
        "cuGraphLaunch"}) {
    for (const int64_t skipped : {0, 1, 2, 3, 4, 5, 6, 13, 21, 110}) {
      SCOPED_TRACE(testing::Message() << function << " after " << skipped);
      CudaDoubleReset();
      const int64_t objects = Count("objects");
      {
        const Program program = Build(graph_);
        CudaDoubleFail(function, skipped, 719);
        const absl::Status status = run(program);
        const bool injected = Count(function) > skipped;
        ASSERT_TRUE(injected || skipped > 0);
        CudaDoubleFail("", 0, 0);
        if (!injected) break;
        EXPECT_THAT(MessageOf(status), HasSubstr(function));
        EXPECT_OK(run(program));
        ++reported;
      }
      EXPECT_EQ(Count("objects"), objects);
      EXPECT_EQ(Count("violations"), 0);
    }
  }
  EXPECT_GT(reported, 70);
}

TEST_F(Cuda, SaysWhenThereIsNoDriverNoDeviceOrNoMemory) {
  const Program program = Build(graph_);
  Sample sample = Input(1);
  CudaDoubleFail("cuMemAlloc_v2", 2, cuda::kOutOfMemory);
  EXPECT_TRUE(absl::IsResourceExhausted(program.Run(sample.arguments())));
  CudaDoubleFail("cuInit", 0, 100);
  EXPECT_THAT(MessageOf(program.Run(sample.arguments())),
              HasSubstr("needs an NVIDIA GPU"));
  setenv("MECHFUSE_CUDA_DRIVER", "/no/libcuda.so", 1);
  EXPECT_THAT(MessageOf(program.Run(sample.arguments())),
              HasSubstr("the driver was not found"));
  setenv("MECHFUSE_CUDA_DRIVER", "libm.so.6", 1);
  EXPECT_THAT(MessageOf(program.Run(sample.arguments())),
              HasSubstr("it lacks cu"));
  EXPECT_TRUE(sample.Matches(Input(1)));
}

TEST_F(Cuda, FindsOrCompilesACubinForTheDevice) {
  for (const auto& [major, minor] : {std::pair(9, 5), {12, 0}}) {
    CudaDoubleSetAttribute(cuda::kMajorVersion, major);
    CudaDoubleSetAttribute(cuda::kMinorVersion, minor);
    ExpectRight(Build(graph_), Input(1));
  }
}

TEST_F(Cuda, AsksAboutTheDeviceOnlyInTheFirstCall) {
  const Program program = Build(graph_);
  ExpectRight(program, Input(1));
  CudaDoubleReset();
  ExpectRight(program, Input(1));
  EXPECT_EQ(Count("cuDeviceGet") + Count("cuDeviceGetAttribute"), 0);
}

TEST_F(Cuda, ServesSeveralThreadsAtOnce) {
  const Program program = Build(graph_);
  std::vector<std::jthread> threads;
  for (int k = 0; k < 4; ++k) {
    threads.emplace_back([&, k] {
      for (int n = 0; n < 5; ++n) ExpectRight(program, Input(80, 0, 9 * k + n));
    });
  }
}

TEST_F(Cuda, AddsWithinWarpsWhereTargetsRepeat) {
  const Graph graph = Parse(R"(
    symbol n, form
    array runs: i32[n] sorted; array any: i32[n]; array once: i32[n] unique
    array x: f64[n]; array y: f64[n]; scalar total: f64
    if form == 0 { map i in 0:n { if x[i] > -1 { y[runs[i]] += x[i] } } }
    if form == 1 { map i in 0:n { total += x[i] } }
    if form == 2 { map i in 0:n { y[once[i]] += x[i] } }
    if form == 3 { map i in 0:n { y[any[i]] += x[i] } })");
  const Program program = Build(graph);
  constexpr int kSize = 8192;
  std::vector<double> runs;
  for (int i = 0; i < kSize; ++i) runs.push_back(i / 50);  // NOLINT(*-division)
  const std::pair<int, int> ranges[] = {
      {kSize / 50, kSize / 10}, {1, kSize / 64}, {0, 0}, {kSize, kSize}};
  for (int form = 0; form < 4; ++form) {
    CudaDoubleReset();
    CudaDoubleSetAttribute(cuda::kMultiprocessors, 1);
    Sample input(graph, {{"n", kSize}, {"form", form}});
    input.Set("runs", runs);
    ExpectRight(program, input);
    EXPECT_GE(Count("atomics"), ranges[form].first) << form;
    EXPECT_LE(Count("atomics"), ranges[form].second) << form;
  }
}

TEST(LaunchShape, StaysWithinLimitsAndLeavesFewThreadsIdle) {
  const cuda::DeviceLimits limits{{0x7fffffff, 65535, 65535}, 132};
  const std::vector<std::vector<uint64_t>> boxes = {
      {1'000'003},    {100'000, 3},
      {3, 100'000},   {50'000, 3, 3},
      {70, 70, 70},   {9, 9, 9, 130},
      {~uint64_t{0}}, {1 << 30, 1 << 30, 1 << 30, 1}};
  for (const int threads : {32, 96, 128, 1024}) {
    for (const std::vector<uint64_t>& box : boxes) {
      const auto [grid, block, covers] = ShapeFor(box, {threads, 1}, limits);
      double idle = 1;
      for (int axis = 0; axis < 3; ++axis) {
        EXPECT_LE(grid[axis], limits.grid[axis]);
        idle *= static_cast<double>(grid[axis]) * block[axis];
      }
      for (const uint64_t extent : box) idle /= static_cast<double>(extent);
      EXPECT_GT(idle, 0);
      EXPECT_LT(idle, 2.3) << threads << testing::PrintToString(box);
      EXPECT_LE(block[0] * block[1] * block[2], threads);
      EXPECT_LE(block[2], 64);
      EXPECT_GE(block[0], std::min<uint64_t>(box.back(), 32));
    }
  }
  EXPECT_EQ(cuda::ShapeFor({4096}, {128, 1, true}, limits).block[0], 32);
  EXPECT_EQ(cuda::ShapeFor({4096}, {128, 4}, limits).grid[0], 8);
}

TEST_F(Cuda, TheDoubleRejectsWhatAGpuWould) {
  const std::string source = R"(
    extern "C" __global__ void __launch_bounds__(64) test(double* a) {
      const double fault = a[0];
      if (fault == 1) a[threadIdx.x + 1] = 1;
      if (fault == 2 && threadIdx.x < 2) __shfl_sync(3, 0, 7);
      if (fault == 3) threadIdx.x < 2 ? __shfl_sync(7, 0, 0) : __ballot_sync(~0u, 1);
    })";
  std::array<double, 32> values{};
  EXPECT_OK(RunKernel(source, values));
  EXPECT_FALSE(RunKernel(source, values, 65).ok());
  EXPECT_FALSE(RunKernel(source, values, 32, /*on_host=*/true).ok());
  violations_ = 2;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const char* complaint :
       {"use-after-poison", "takes no part", "never come"}) {
    ++values[0];
    EXPECT_DEATH(RunKernel(source, values).IgnoreError(), complaint);
  }
  const cuda::Memory memory = *cuda::Memory::Allocate(*cuda::Device::Open(), 8);
  EXPECT_DEATH(
      *static_cast<volatile char*>(cuda::AsPointer(memory.address())) = 1,
      "SEGV");
}

}  // namespace
}  // namespace mechfuse
