#include "backends.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <deque>

#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/cuda.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

// Keeps the tests' programs out of the user's cache.
[[maybe_unused]] const int kCacheIsSet =
    setenv("MECHFUSE_CACHE_DIR", TEST_CACHE_DIR, /*replace=*/0);

constexpr absl::string_view kCudaShim = R"(
#include <math.h>
#define __global__
#define __device__
#define __host__
#define __launch_bounds__(threads)
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
template <typename T> void atomicAdd(T* sum, T term) { *sum += term; }
inline void atomicMax(int* most, int value) { if (value > *most) *most = value; }
)";

// Its grid is small, so that threads stride, and runs backwards. Every thread
// of it takes part, unless the launch is for one point.
constexpr absl::string_view kEmulatedDevice = R"(
struct EmulatedDevice {
  template <typename T> T Read(const T* element) { return *element; }

  template <typename Kernel, typename... Arguments>
  int Launch(Kernel kernel, u64 points, Arguments... arguments) {
    int error = 0;
    gridDim.x = points == 1 ? 1 : 3;
    blockDim.x = points == 1 ? 1 : 5;
    for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;) {
      for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;) {
        kernel(&error, arguments...);
      }
    }
    return error;
  }
};

extern "C" [[gnu::visibility("default")]]
int emulate(void* const* data, const i64* symbols) {
  EmulatedDevice device;
  return mechfuse_run(device, data, symbols);
}
)";

absl::Status Emulate(const Graph& graph, const GeneratedSource& source,
                     const SharedLibrary& library, const Arguments& arguments) {
  MF_ASSIGN_OR_RETURN(const Binding binding, Bind(graph, arguments));
  std::deque<std::vector<int64_t>> transients;
  std::vector<void*> data;
  for (const DataId id : DataSlots(graph)) {
    data.push_back(
        graph.data(id).storage == Storage::kArgument
            ? binding.data[Index(id)]
            : transients.emplace_back(binding.layouts[Index(id)].span).data());
  }
  std::vector<int64_t> symbols;
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    symbols.push_back(binding.symbols[Index(id)]);
  }
  const int status = library.Find<int(void* const*, const int64_t*)>("emulate")(
      data.data(), symbols.data());
  return status == kFinished ? absl::OkStatus()
                             : absl::OutOfRangeError(source.faults[status - 1]);
}

absl::StatusOr<Backend> CompileForEmulation(const Graph& graph) {
  MF_ASSIGN_OR_RETURN(const GeneratedSource source, GenerateCuda(graph));
  MF_ASSIGN_OR_RETURN(
      const SharedLibrary library,
      CompileAndLoad(absl::StrCat(kCudaShim, source.text, kEmulatedDevice),
                     {"-std=c++17", "-ffp-contract=off", "-ftrapv"}));
  return Backend{"emulated CUDA", [=](const Arguments& arguments) {
                   return Emulate(graph, source, library, arguments);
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
  const absl::StatusOr<Backend> emulated = CompileForEmulation(graph);
  EXPECT_OK(emulated.status());
  if (emulated.ok()) backends.push_back(*emulated);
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
