#include "mechfuse/runtime/cuda/call.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/runtime/cuda/control_flow.h"

namespace mechfuse::cuda {
namespace {

// The memory that an array covers. With a negative stride, it starts ahead of
// the first element.
struct Extent {
  Extent(const Layout& layout, DataType type)
      : size(static_cast<int64_t>(SizeOf(type))), bytes(layout.span * size) {
    int64_t elements = 1;
    for (size_t i = 0; i < layout.shape.size() && layout.span > 0; ++i) {
      ahead += std::max<int64_t>(-layout.strides[i], 0) *
               (layout.shape[i] - 1) * size;
      elements = std::min(elements * std::min(layout.shape[i], layout.span),
                          layout.span);
    }
    has_gaps = elements < layout.span;
  }

  int64_t size;
  int64_t bytes;
  int64_t ahead = 0;
  bool has_gaps = false;
};

// Leaves the gaps alone, as they may be another thread's elements.
void CopyElements(char* to, const char* from, const Layout& layout,
                  int64_t size, size_t axis = 0) {
  if (axis == layout.shape.size()) {
    std::memcpy(to, from, size);
    return;
  }
  const int64_t step = layout.strides[axis] * size;
  for (int64_t i = 0; i < layout.shape[axis]; ++i) {
    CopyElements(to + i * step, from + i * step, layout, size, axis + 1);
  }
}

// Finds the arguments that lie on a device, and returns that device.
absl::StatusOr<Device> Locate(const Graph& graph, const Arguments& arguments,
                              absl::flat_hash_set<DataId>& on_device) {
  std::optional<std::pair<std::string, int>> home;
  for (const auto& [name, buffer] : arguments.buffers) {
    const std::optional<DataId> id = graph.FindData(name);
    if (!id || absl::c_linear_search(buffer.shape, 0)) continue;
    MF_ASSIGN_OR_RETURN(const std::optional<int> owner, OwnerOf(buffer.data));
    if (!owner) continue;
    on_device.insert(*id);
    if (!home) home = {name, *owner};
    if (home->second != *owner) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", home->first, "' is on GPU ", home->second, " and '", name,
          "' on GPU ", *owner, "; move them to the same one"));
    }
  }
  return Device::Open(home ? home->second : 0);
}

absl::Status AwaitDefaultStream(const Device& device) {
  return device.Call(&DriverApi::synchronize, Handle{nullptr});
}

}  // namespace

absl::StatusOr<std::unique_ptr<Call>> Call::Prepare(
    const CompiledGraph& program, const Arguments& arguments) {
  std::unique_ptr<Call> call(new Call(program));
  MF_ASSIGN_OR_RETURN(const Device device,
                      Locate(program.graph, arguments, call->on_device_));
  MF_ASSIGN_OR_RETURN(call->module_, ModuleOn(device, program, Form::kCompact));
  MF_ASSIGN_OR_RETURN(call->workspace_, call->module_->Take());
  MF_RETURN_IF_ERROR(call->Bind(arguments));
  MF_RETURN_IF_ERROR(call->Allocate());
  return call;
}

Call::~Call() {
  if (workspace_ != nullptr) module_->Give(std::move(workspace_));
}

// Binding reads the arrays that have facts, which the host cannot do on a
// device. So the layouts are checked without facts, and the facts on copies.
absl::Status Call::Bind(const Arguments& arguments) {
  const Graph& graph = program_.graph;
  std::vector<DataId> to_read = graph.DataIds(Storage::kArgument);
  std::erase_if(to_read, [&](DataId id) {
    return !on_device_.contains(id) || !graph.data(id).has_facts();
  });
  if (to_read.empty()) {
    MF_ASSIGN_OR_RETURN(binding_, mechfuse::Bind(graph, arguments));
    return absl::OkStatus();
  }
  Graph without_facts = graph;
  for (const DataId id : to_read) {
    Data& data = without_facts.data(id);
    data.unique = data.sorted = data.fixed = false;
    data.value_range.clear();
  }
  MF_ASSIGN_OR_RETURN(binding_, mechfuse::Bind(without_facts, arguments));

  MF_RETURN_IF_ERROR(AwaitDefaultStream(module_->device()));
  Arguments readable = arguments;
  std::deque<std::vector<char>> copies;
  for (const DataId id : to_read) {
    const Extent extent(binding_.layouts[Index(id)], graph.data(id).type);
    void*& data = readable.buffers[graph.data(id).name].data;
    char* const copy = copies.emplace_back(extent.bytes).data();
    MF_RETURN_IF_ERROR(
        stream().Fetch(copy, AddressOf(data) - extent.ahead, extent.bytes));
    data = copy + extent.ahead;
  }
  return mechfuse::Bind(graph, readable).status();
}

// Frees all that does not fit before it allocates, so that the peak is low.
absl::Status Call::Allocate() {
  const Graph& graph = program_.graph;
  const std::vector<DataId> slots = DataSlots(graph);
  std::vector<Memory>& arrays = workspace_->arrays;
  arrays.resize(graph.data_capacity());
  data_.resize(graph.data_capacity());
  std::vector<std::pair<DataId, Extent>> needs;
  for (const DataId id : slots) {
    const Extent extent(binding_.layouts[Index(id)], graph.data(id).type);
    const bool needed =
        !on_device_.contains(id) && program_.cuda.accessed.contains(id);
    if (!needed ||
        std::cmp_not_equal(arrays[Index(id)].bytes(), extent.bytes)) {
      arrays[Index(id)] = {};
    }
    if (needed) needs.emplace_back(id, extent);
    data_[Index(id)] =
        on_device_.contains(id) ? AddressOf(binding_.data[Index(id)]) : 0;
  }
  for (const auto& [id, extent] : needs) {
    Memory& memory = arrays[Index(id)];
    if (memory.bytes() == 0) {
      MF_ASSIGN_OR_RETURN(memory,
                          Memory::Allocate(module_->device(), extent.bytes));
    }
    data_[Index(id)] = memory.address() + extent.ahead;
    if (graph.data(id).storage == Storage::kArgument) copied_.push_back(id);
  }
  return absl::OkStatus();
}

absl::Status Call::Start() {
  if (!on_device_.empty()) {
    MF_RETURN_IF_ERROR(AwaitDefaultStream(module_->device()));
  }
  for (const DataId id : copied_) {
    const Memory& memory = workspace_->arrays[Index(id)];
    const auto ahead =
        static_cast<int64_t>(data_[Index(id)] - memory.address());
    MF_RETURN_IF_ERROR(stream().Upload(
        memory.address(), static_cast<char*>(binding_.data[Index(id)]) - ahead,
        memory.bytes()));
  }
  for (const DataId id : program_.transients_to_zero) {
    const Memory& memory = workspace_->arrays[Index(id)];
    MF_RETURN_IF_ERROR(stream().Zero(memory.address(), memory.bytes()));
  }
  return absl::OkStatus();
}

absl::Status Call::CopyOut() {
  for (const DataId id : copied_) {
    if (!program_.cuda.written.contains(id)) continue;
    const Layout& layout = binding_.layouts[Index(id)];
    const Extent extent(layout, program_.graph.data(id).type);
    const Address from = workspace_->arrays[Index(id)].address();
    char* const first = static_cast<char*>(binding_.data[Index(id)]);
    if (!extent.has_gaps) {
      MF_RETURN_IF_ERROR(
          stream().Download(first - extent.ahead, from, extent.bytes));
      continue;
    }
    std::vector<char> copy(extent.bytes);
    MF_RETURN_IF_ERROR(stream().Fetch(copy.data(), from, extent.bytes));
    CopyElements(first, copy.data() + extent.ahead, layout, extent.size);
  }
  return absl::OkStatus();
}

absl::Status Call::Run(absl::Span<const int64_t> symbols,
                       const std::atomic<bool>* stop) {
  const Graph& graph = program_.graph;
  std::vector<int64_t> values(graph.symbol_count());
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    values[Index(id)] = symbols.front();
    symbols.remove_prefix(1);
  }
  absl::Status status = Start();
  if (status.ok()) {
    status = RunControlFlow({program_, *module_, *workspace_, data_,
                             binding_.layouts, std::move(values), stop});
  }
  // As on the CPU, these two leave the outputs partly written.
  const bool ended_early =
      absl::IsOutOfRange(status) || absl::IsCancelled(status);
  absl::Status driver = status.ok() || ended_early ? CopyOut() : status;
  driver.Update(stream().Finish());
  return driver.ok() ? status : driver;
}

}  // namespace mechfuse::cuda
