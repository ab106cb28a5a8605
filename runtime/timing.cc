#include "mechfuse/runtime/timing.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cuda/device.h"

namespace mechfuse {
namespace {

// The memory that the calls work on, with the values to start from.
class Stage {
 public:
  // For CUDA, points `arguments` at copies on the GPU.
  absl::Status Fill(const Program& program, Arguments& arguments) {
    const Graph& graph = program.graph();
    MF_ASSIGN_OR_RETURN(const Binding binding, Bind(graph, arguments));
    if (program.target() == Target::kCuda) {
      MF_ASSIGN_OR_RETURN(const cuda::Device device, cuda::Device::Open());
      MF_ASSIGN_OR_RETURN(stream_, cuda::Stream::Create(device));
    }
    const absl::flat_hash_set<DataId> written = WrittenData(graph.body());
    for (const DataId id : graph.DataIds(Storage::kArgument)) {
      MF_RETURN_IF_ERROR(Add(arguments.buffers.at(graph.data(id).name),
                             binding.layouts[Index(id)], written.contains(id)));
    }
    return absl::OkStatus();
  }

  absl::Status Restore() const {
    for (const auto& [place, bytes] : originals_) {
      MF_RETURN_IF_ERROR(Copy(place, bytes.data(), bytes.size()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Add(Buffer& buffer, const Layout& layout, bool is_written) {
    if (layout.span == 0) return absl::OkStatus();
    const auto size = static_cast<int64_t>(SizeOf(buffer.type));
    int64_t before = 0;  // What negative strides put before the first element.
    for (size_t i = 0; i < layout.shape.size(); ++i) {
      before -= std::min<int64_t>(layout.strides[i], 0) *
                (layout.shape[i] - 1) * size;
    }
    char* const host = static_cast<char*>(buffer.data) - before;
    const auto bytes = static_cast<size_t>(layout.span * size);
    char* place = host;
    if (stream_) {
      MF_ASSIGN_OR_RETURN(memories_.emplace_back(),
                          cuda::Memory::Allocate(stream_->device(), bytes));
      place = static_cast<char*>(cuda::AsPointer(memories_.back().address()));
      buffer.data = place + before;
      MF_RETURN_IF_ERROR(Copy(place, host, bytes));
    }
    if (is_written) originals_.emplace_back(place, std::string(host, bytes));
    return absl::OkStatus();
  }

  absl::Status Copy(char* to, const char* from, size_t bytes) const {
    if (!stream_) {
      std::memcpy(to, from, bytes);
      return absl::OkStatus();
    }
    MF_RETURN_IF_ERROR(stream_->Upload(cuda::AddressOf(to), from, bytes));
    return stream_->Finish();
  }

  std::optional<cuda::Stream> stream_;
  std::vector<cuda::Memory> memories_;
  std::vector<std::pair<char*, std::string>> originals_;
};

}  // namespace

absl::StatusOr<double> TimeCalls(const Program& program, Arguments arguments,
                                 absl::Span<const SymbolValues> calls,
                                 int rounds, const RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  Stage stage;
  MF_RETURN_IF_ERROR(stage.Fill(program, arguments));
  MF_ASSIGN_OR_RETURN(PreparedCall call, program.Prepare(arguments));
  double least = std::numeric_limits<double>::infinity();
  for (int round = 0; round < rounds; ++round) {
    MF_RETURN_IF_ERROR(stage.Restore());
    const Clock::time_point start = Clock::now();
    for (const SymbolValues& symbols : calls) {
      for (const auto& [name, value] : symbols) {
        MF_RETURN_IF_ERROR(call.SetSymbol(name, value));
      }
      MF_RETURN_IF_ERROR(call.Run(options));
    }
    const std::chrono::duration<double> taken = Clock::now() - start;
    least = std::min(least, taken.count());
  }
  return least;
}

}  // namespace mechfuse
