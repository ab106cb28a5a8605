#include "backends.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>

#include "mechfuse/testing/status.h"

namespace mechfuse {
namespace {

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

absl::StatusOr<Program> CompileForCuda(const Graph& graph,
                                       const std::string& architecture) {
  // Compiling takes the time, so each graph gets one of these.
  constexpr std::pair<int, int> kTunings[] = {
      {32, 1}, {96, 3}, {128, 1}, {256, 2}};
  const auto [threads, tiles] =
      kTunings[graph.exprs().size() % std::size(kTunings)];
  return Compile(graph, {.target = Target::kCuda,
                         .cuda_architectures = {architecture},
                         .block_size_x = threads,
                         .tiling_factor = tiles});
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
