#include "mechfuse/mechanisms/fusion/owned_kernel_set.h"

#include <algorithm>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::fusion {
namespace {

// The host vouches for the arrays, whose extents it does not know.
absl::Status Run(const Graph& graph, void* const* data,
                 const int64_t* integers) {
  Binding call{std::vector<int64_t>(graph.symbol_count()),
               std::vector<void*>(graph.data_capacity()),
               std::vector<Layout>(graph.data_capacity())};
  SymbolValues symbols;
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    symbols[graph.symbol(id).name] = call.symbols[Index(id)] = *integers++;
  }
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    call.data[Index(id)] = *data++;
  }
  for (const Storage storage :
       {Storage::kArgument, Storage::kTransient, Storage::kLocal}) {
    for (const DataId id : graph.DataIds(storage)) {
      MF_ASSIGN_OR_RETURN(call.layouts[Index(id)],
                          LayoutOf(graph, id, symbols));
    }
  }
  return Interpret(graph, call);
}

void RunOrThrow(void* const* data, const int64_t* integers, const void* graph,
                const void* /*listener*/) {
  const absl::Status status =
      Run(*static_cast<const Graph*>(graph), data, integers);
  if (!status.ok()) throw std::runtime_error(std::string(status.message()));
}

}  // namespace

OwnedKernelSet::OwnedKernelSet(SharedLibrary library, const std::string& symbol,
                               const std::vector<std::string>& files,
                               MakePlain make_plain)
    : library_(std::move(library)),
      set_(*library_->Find<KernelSet>(symbol.c_str())),
      make_plain_(std::move(make_plain)) {
  for (int hook = 0; hook < kHooks; ++hook) {
    Kernel& kernel = set_.kernels[hook];
    for (const char* line :
         absl::MakeSpan(kernel.guard_lines, kernel.guard_line_count)) {
      guard_lines_[hook].push_back(
          messages_.emplace_back(WithFileNamed(line, files)).c_str());
    }
    kernel.guard_lines = guard_lines_[hook].data();
    plain_hooks_[hook].owner = this;
    plain_hooks_[hook].hook = hook;
    kernel.plain = &plain_hooks_[hook];
    for (const auto& [slot, line, message] :
         absl::MakeSpan(kernel.faults, kernel.fault_count)) {
      AddFault(hook, slot, line, WithFileNamed(message, files));
    }
  }
}

OwnedKernelSet::OwnedKernelSet(KernelGraphs graphs)
    : graphs_(std::move(graphs)) {
  for (int hook = 0; hook < kHooks; ++hook) {
    if (!graphs_[hook]) continue;
    const KernelGraph& kernel = *graphs_[hook];
    set_.kernels[hook] = {.run = RunOrThrow,
                          .context = &kernel.graph,
                          .ports = kernel.ports.data(),
                          .port_count = static_cast<int>(kernel.ports.size()),
                          .dense_lanes = kernel.is_dense ? 1 : 0};
    for (const lowering::FailureSite& site : kernel.failure_sites) {
      AddFault(hook, kernel.SlotOf(site), site.diagnostic.location.line,
               ToString(site.diagnostic));
    }
  }
}

const Kernel* OwnedKernelSet::PlainHook::Get() {
  if (owner->plain_ == nullptr && !owner->has_no_plain_) {
    absl::StatusOr<std::unique_ptr<OwnedKernelSet>> made = owner->make_plain_();
    if (made.ok()) {
      OwnedKernelSet* const own = made->release();
      OwnedKernelSet* none = nullptr;
      if (!owner->plain_.compare_exchange_strong(none, own)) delete own;
    } else if (!absl::IsCancelled(made.status()) &&
               !owner->has_no_plain_.exchange(true)) {
      std::cerr << absl::StrCat(
          "mechfuse: warning: a guard keeps failing, which is slow, and its "
          "kernel cannot be compiled without it: ",
          made.status().message(), "\n");
    }
  }
  const OwnedKernelSet* const plain = owner->plain_;
  if (plain == nullptr) return nullptr;
  const Kernel& own = owner->set_.kernels[hook];
  const Kernel& twin = plain->set_.kernels[hook];
  return std::ranges::equal(absl::MakeSpan(own.ports, own.port_count),
                            absl::MakeSpan(twin.ports, twin.port_count))
             ? &twin
             : nullptr;
}

void OwnedKernelSet::AddFault(int hook, int slot, int line,
                              std::string message) {
  messages_.push_back(std::move(message));
  faults_[hook].push_back({slot, line, messages_.back().c_str()});
  set_.kernels[hook].faults = faults_[hook].data();
  set_.kernels[hook].fault_count = static_cast<int>(faults_[hook].size());
}

}  // namespace mechfuse::fusion
