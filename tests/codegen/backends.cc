#include "backends.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <deque>

#include "cuda_double/user.h"
#include "mechfuse/runtime/cuda/device.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

// Keeps the tests' programs out of the user's cache.
[[maybe_unused]] const int kCacheIsSet =
    setenv("MECHFUSE_CACHE_DIR", TEST_CACHE_DIR, /*replace=*/0);

CompileOptions CudaOptions(const Graph& graph,
                           const std::string& architecture) {
  // Compiling takes the time, so each graph gets one of these.
  constexpr std::pair<int, int> kTunings[] = {
      {32, 1}, {96, 3}, {128, 1}, {256, 2}};
  const auto [threads, tiles] =
      kTunings[graph.exprs().size() % std::size(kTunings)];
  return {.target = Target::kCuda,
          .cuda_architectures = {architecture},
          .block_size_x = threads,
          .tiling_factor = tiles};
}

// The double's grids are small, so that threads stride along every axis.
void UseSmallGrids() {
  CudaDoubleSetAttribute(cuda::kMaxGridX, 3);
  CudaDoubleSetAttribute(cuda::kMaxGridY, 2);
  CudaDoubleSetAttribute(cuda::kMaxGridZ, 2);
}

absl::StatusOr<Backend> CompileForEmulation(const Graph& graph) {
  const UsingCudaDouble to_compile;
  MF_ASSIGN_OR_RETURN(const Program program,
                      Compile(graph, CudaOptions(graph, "sm_90")));
  return Backend{"emulated CUDA", [=](const Arguments& arguments) {
                   const UsingCudaDouble to_run;
                   UseSmallGrids();
                   return program.Run(arguments);
                 }};
}

absl::StatusOr<Backend> CompileForGpu(const Graph& graph,
                                      const cuda::Device& gpu) {
  MF_ASSIGN_OR_RETURN(const Program program,
                      Compile(graph, CudaOptions(graph, gpu.architecture())));
  return Backend{"CUDA on the GPU", [=](const Arguments& arguments) {
                   return program.Run(arguments);
                 }};
}

// Moves a buffer to just before a guard page, and back when it goes.
class GuardedCopy {
 public:
  explicit GuardedCopy(Buffer& buffer) : home_(buffer.data) {
    int64_t last = 0;
    int64_t dense_stride = 1;
    for (size_t i = buffer.shape.size(); i-- > 0;) {
      last += (buffer.shape[i] - 1) *
              (buffer.strides.empty() ? dense_stride : buffer.strides[i]);
      dense_stride *= buffer.shape[i];
    }
    bytes_ = dense_stride == 0 ? 0 : (last + 1) * SizeOf(buffer.type);
    const size_t page = getpagesize();
    mapped_ = (bytes_ / page + 3) * page;
    pages_ = static_cast<char*>(
        mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(pages_ + page, mapped_ - 2 * page, PROT_READ | PROT_WRITE);
    buffer.data = copy_ = pages_ + mapped_ - page - bytes_;
    if (bytes_ > 0) std::memcpy(copy_, home_, bytes_);
  }
  GuardedCopy(const GuardedCopy&) = delete;
  ~GuardedCopy() {
    if (bytes_ > 0) std::memcpy(home_, copy_, bytes_);
    munmap(pages_, mapped_);
  }

 private:
  void* home_;
  char* pages_;
  char* copy_;
  size_t bytes_;
  size_t mapped_;
};

}  // namespace

absl::Status Backend::Run(Sample& sample) const {
  Arguments arguments = sample.arguments();
  std::deque<GuardedCopy> copies;
  for (auto& entry : arguments.buffers) copies.emplace_back(entry.second);
  return run(arguments);
}

std::vector<Backend> CompileEverywhere(const Graph& graph) {
  std::vector<Backend> backends;
  for (const InstructionSet set : kInstructionSets) {
    if (!HostSupports(set)) continue;
    const absl::StatusOr<Program> program =
        Compile(graph, {.target = Target::kCpu, .instruction_set = set});
    EXPECT_OK(program.status());
    if (!program.ok()) continue;
    backends.push_back(
        {std::string(Name(set)),
         [=](const Arguments& arguments) { return program->Run(arguments); }});
  }
  const auto add = [&](const absl::StatusOr<Backend>& backend) {
    EXPECT_OK(backend.status());
    if (backend.ok()) backends.push_back(*backend);
  };
  add(CompileForEmulation(graph));
  if (const auto gpu = cuda::Device::Open(); gpu.ok()) {
    add(CompileForGpu(graph, *gpu));
  }
  return backends;
}

void ExpectAgreement(const Graph& graph, const std::vector<SymbolValues>& calls,
                     double tolerance) {
  const std::vector<Backend> backends = CompileEverywhere(graph);
  for (const SymbolValues& symbols : calls) {
    const Sample input(graph, symbols);
    const Sample expected = Interpreted(graph, input);
    for (const Backend& backend : backends) {
      SCOPED_TRACE(backend.name + " with " + testing::PrintToString(symbols));
      Sample actual = input;
      EXPECT_OK(backend.Run(actual));
      EXPECT_TRUE(actual.Matches(expected, tolerance));
    }
  }
}

}  // namespace mechfuse
