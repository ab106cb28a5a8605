#include "mechfuse/mechanisms/population/engine.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/fusion/host/flush_to_zero.h"
#include "mechfuse/mechanisms/fusion/host/kernel.h"
#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {
namespace {

// An odd number of cache lines, so that arrays do not meet in one cache set.
int64_t Padded(int64_t size) { return ((size + 7) / 8 | 1) * 8; }

// Whether a result depends on a state or a concentration being tiny and not 0.
bool NeedsSubnormals(const lowering::Model& model) {
  const Graph& graph = model.graph;
  const std::set<std::string> columns(model.columns.begin(),
                                      model.columns.end());
  lowering::DataSet states;
  for (const lowering::ModelVariable& variable : model.variables) {
    if (!columns.contains(variable.name)) continue;
    const DataId data = *graph.FindData(variable.data);
    if (!graph.data(data).owner.empty()) {
      states.insert(data);
    } else if (lowering::NeedsSubnormals(graph, graph.body(), {data},
                                         lowering::Poles::kIgnore)) {
      return true;
    }
  }
  return lowering::NeedsSubnormals(graph, graph.body(), std::move(states));
}

}  // namespace

Engine::Engine(lowering::Model model, const PopulationOptions& options)
    : model_(std::move(model)), threads_(options.threads) {
  arguments_.symbols = {{"n", options.size}, {"phase", 0}, {"steps", 0}};
  for (const lowering::FailureSite& site : model_.failure_sites) {
    if (failure_flags_.end() ==
        std::find(failure_flags_.begin(), failure_flags_.end(), site.flag)) {
      failure_flags_.push_back(site.flag);
    }
  }
}

absl::StatusOr<Engine> Engine::Create(lowering::Model model,
                                      const PopulationOptions& options) {
  Engine engine(std::move(model), options);
  MF_RETURN_IF_ERROR(engine.OpenDevice(options));
  MF_RETURN_IF_ERROR(engine.Optimize(options));
  MF_RETURN_IF_ERROR(engine.Allocate());
  MF_RETURN_IF_ERROR(engine.Compile(options));
  return engine;
}

absl::Status Engine::OpenDevice(const PopulationOptions& options) {
  if (options.target != Target::kCuda) return absl::OkStatus();
  if (options.backend == Backend::kInterpreter) {
    return absl::InvalidArgumentError(
        "the interpreter runs on the CPU only; choose the target 'cpu' or "
        "another backend");
  }
  MF_ASSIGN_OR_RETURN(const cuda::Device device, cuda::Device::Open());
  MF_ASSIGN_OR_RETURN(cuda::Stream stream, cuda::Stream::Create(device));
  architecture_ = device.architecture();
  mirror_ = std::make_unique<DeviceMirror>(std::move(stream));
  model_.graph.set_target(Target::kCuda);
  return absl::OkStatus();
}

absl::Status Engine::Optimize(const PopulationOptions& options) {
  OptimizeOptions how;
  how.settings.target = options.target;
  MF_ASSIGN_OR_RETURN(how.settings.math, MathModeNamed(options.math));
  if (options.backend != Backend::kOptimized) return absl::OkStatus();
  how.settings = Scheduled(options.schedule, how.settings);
  flushes_to_zero_ =
      how.settings.math != MathMode::kStrict && !NeedsSubnormals(model_);
  MF_ASSIGN_OR_RETURN(Optimized best, AutoOptimize(model_.graph, how));
  model_.graph = std::move(best.graph);
  report_ = std::move(best.report);
  return absl::OkStatus();
}

absl::Status Engine::Allocate() {
  const Graph& graph = model_.graph;
  // The symbols other than these are the sizes of function tables.
  SymbolValues symbols = arguments_.symbols;
  for (const SymbolId symbol : graph.SymbolIds(SymbolKind::kArgument)) {
    symbols.emplace(graph.symbol(symbol).name, 1);
  }
  double total = 0;
  std::vector<std::pair<DataId, Layout>> layouts;
  for (const Storage storage : {Storage::kArgument, Storage::kTransient}) {
    for (const DataId data : graph.DataIds(storage)) {
      MF_ASSIGN_OR_RETURN(Layout layout, LayoutOf(graph, data, symbols));
      total += static_cast<double>(layout.span);
      if (storage == Storage::kArgument) {
        layouts.emplace_back(data, std::move(layout));
      }
    }
  }
  MF_RETURN_IF_ERROR(
      CheckFitsInMemory(total, absl::StrCat("a population of ", size())));

  int64_t length = 0;
  for (const auto& [data, layout] : layouts) length += Padded(layout.span);
  MF_ASSIGN_OR_RETURN(arena_, Array::Filled(length, 0));
  double* next = arena_.data();
  for (const auto& [id, layout] : layouts) {
    const Data& data = graph.data(id);
    std::fill_n(next, layout.span, data.default_value.value_or(0));
    arguments_.buffers[data.name] = {.data = next, .shape = layout.shape};
    next += Padded(layout.span);
  }
  if (mirror_ == nullptr) return absl::OkStatus();
  const absl::flat_hash_set<DataId> written = WrittenData(graph.body());
  for (const auto& [id, layout] : layouts) {
    const std::string& name = graph.data(id).name;
    MF_ASSIGN_OR_RETURN(device_copies_[name],
                        mirror_->Add(Locate(name), written.contains(id)));
  }
  return absl::OkStatus();
}

absl::Status Engine::Compile(const PopulationOptions& options) {
  CompileOptions how = CompileOptionsFor(options.schedule);
  how.target = options.target;
  how.cuda_architectures = {architecture_};
  how.nvrtc_folders = options.nvrtc_folders;
  if (!options.instruction_set.empty()) {
    how.instruction_set = InstructionSetNamed(options.instruction_set);
    if (!how.instruction_set) {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown instruction set '", options.instruction_set,
                       "'; use 'scalar', 'portable', 'avx2' or 'avx512'"));
    }
  }
  if (options.backend == Backend::kInterpreter) return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(program_, mechfuse::Compile(model_.graph, how));
  return absl::OkStatus();
}

absl::Span<double> Engine::operator[](const std::string& data) const {
  const absl::Span<double> values = Locate(data);
  if (mirror_ != nullptr) mirror_->Edit(values.data());
  return values;
}

void Engine::Refresh(absl::Span<const double> part) const {
  if (mirror_ != nullptr) mirror_->Read(part);
}

void Engine::Follow(absl::Span<const double> values) {
  if (mirror_ != nullptr) mirror_->Follow(values.data());
}

absl::Status Engine::Publish() {
  if (mirror_ != nullptr) mirror_->Publish();
  return status();
}

absl::Status Engine::status() const {
  return mirror_ != nullptr ? mirror_->status() : absl::OkStatus();
}

absl::Span<double> Engine::Locate(const std::string& data) const {
  const Buffer& buffer = arguments_.buffers.at(data);
  size_t size = 1;
  for (const int64_t extent : buffer.shape) size *= static_cast<size_t>(extent);
  return {static_cast<double*>(buffer.data), size};
}

absl::Status Engine::Replace(const std::string& data,
                             std::vector<int64_t> shape,
                             absl::Span<const double> values) {
  MF_ASSIGN_OR_RETURN(Array array,
                      Array::Filled(static_cast<int64_t>(values.size()), 0));
  std::copy(values.begin(), values.end(), array.data());
  call_.reset();
  if (mirror_ != nullptr) {
    MF_ASSIGN_OR_RETURN(device_copies_[data],
                        mirror_->Add(array.span(), /*written=*/false));
    mirror_->Remove(Locate(data).data());
  }
  arguments_.buffers[data] = {.data = array.data(), .shape = std::move(shape)};
  replacements_[data] = std::move(array);
  return absl::OkStatus();
}

absl::Status Engine::Run(Phase phase, int64_t steps) {
  if (mirror_ != nullptr) MF_RETURN_IF_ERROR(mirror_->BeforeRun());
  const absl::Status ran = Execute(phase, steps);
  if (mirror_ != nullptr) mirror_->AfterRun();
  MF_RETURN_IF_ERROR(ran);
  for (const std::string& flag : failure_flags_) Refresh(Locate(flag));
  MF_RETURN_IF_ERROR(status());
  return FirstFailure();
}

absl::Status Engine::Prepare() {
  Arguments arguments = arguments_;
  for (const auto& [name, copy] : device_copies_) {
    arguments.buffers[name].data = copy;
  }
  MF_ASSIGN_OR_RETURN(call_, program_->Prepare(arguments));
  return absl::OkStatus();
}

absl::Status Engine::Execute(Phase phase, int64_t steps) {
  const std::pair<const char*, int64_t> symbols[] = {
      {"phase", static_cast<int64_t>(phase)}, {"steps", steps}};
  if (!program_) {
    for (const auto& [name, value] : symbols) arguments_.symbols[name] = value;
    return Interpret(model_.graph, arguments_);
  }
  if (!call_) MF_RETURN_IF_ERROR(Prepare());
  for (const auto& [name, value] : symbols) {
    MF_RETURN_IF_ERROR(call_->SetSymbol(name, value));
  }
  // The pool's threads follow the caller's mode.
  const fusion::FlushToZero flush(flushes_to_zero_ && steps > 0);
  return call_->Run({.threads = threads_});
}

void Engine::ForgetFailures() {
  for (const std::string& flag : failure_flags_) {
    const absl::Span<double> lines = (*this)[flag];
    std::fill(lines.begin(), lines.end(), 0);
  }
}

absl::Status Engine::Transfer(Archive& archive) {
  std::map<std::string, std::vector<int64_t>> shapes;
  for (const auto& [name, buffer] : arguments_.buffers) {
    shapes[name].assign(buffer.shape.begin(), buffer.shape.end());
  }
  archive.Expect(shapes.size());
  for (auto& [name, shape] : shapes) {
    archive.Expect(name);
    bool is_replaced = replacements_.contains(name);
    archive(is_replaced);
    if (is_replaced) {
      const absl::Span<double> now = Locate(name);
      std::vector<double> values(now.begin(), now.end());
      archive(shape, values);
      if (archive.restores() && archive.ok()) {
        MF_RETURN_IF_ERROR(Replace(name, shape, values));
      }
    } else {
      archive.InPlace((*this)[name]);
    }
  }
  return status();
}

absl::Status Engine::FirstFailure() const {
  for (const std::string& flag : failure_flags_) {
    const absl::Span<double> lines = Locate(flag);
    const auto failed =
        fusion::FirstFailedInstance(lines.data(), std::ssize(lines));
    if (failed == std::ssize(lines)) continue;
    for (const lowering::FailureSite& site : model_.failure_sites) {
      if (site.flag != flag || site.diagnostic.location.line != lines[failed]) {
        continue;
      }
      Diagnostic diagnostic = site.diagnostic;
      absl::StrAppend(&diagnostic.message, " (cell ", failed, ")");
      return absl::AbortedError(ToString(diagnostic));
    }
  }
  return absl::OkStatus();
}

}  // namespace mechfuse
