#include "mechfuse/mechanisms/population/engine.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/fusion/host/flush_to_zero.h"
#include "mechfuse/mechanisms/fusion/host/kernel.h"
#include "mechfuse/mechanisms/lowering/branched_cell.h"
#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {
namespace {

// An odd number of cache lines, so that arrays do not meet in one cache set.
int64_t Padded(int64_t size) { return ((size + 7) / 8 | 1) * 8; }

absl::Span<double> SpanOf(const Buffer& buffer) {
  // Only the stride from tile to tile may be stated, and it may be 0.
  const bool is_shared =
      !buffer.strides.empty() && buffer.strides[0] == 0 && buffer.shape[0] > 0;
  size_t size = 1;
  for (size_t axis = is_shared ? 1 : 0; axis < buffer.shape.size(); ++axis) {
    size *= static_cast<size_t>(buffer.shape[axis]);
  }
  return {static_cast<double*>(buffer.data), size};
}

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

bool AreFinite(absl::Span<const double> values) {
  return absl::c_all_of(values, [](double x) { return std::isfinite(x); });
}

absl::StatusOr<Engine> Engine::Create(lowering::Model model,
                                      const PopulationOptions& options) {
  Engine engine(options);
  MF_RETURN_IF_ERROR(MathModeNamed(options.math).status());
  MF_RETURN_IF_ERROR(engine.OpenDevice());
  engine.width_ = model.tile_width > 0 ? model.tile_width : options.size;
  if (model.tile_width > 0) {
    engine.tiles_ = (options.size + model.tile_width - 1) / model.tile_width;
  }
  MF_RETURN_IF_ERROR(engine.Adopt(std::move(model)));
  return engine;
}

absl::Status Engine::OpenDevice() {
  if (options_.target != Target::kCuda) return absl::OkStatus();
  if (options_.backend == Backend::kInterpreter) {
    return absl::InvalidArgumentError(
        "the interpreter runs on the CPU only; choose the target 'cpu' or "
        "another backend");
  }
  MF_ASSIGN_OR_RETURN(const cuda::Device device, cuda::Device::Open());
  MF_ASSIGN_OR_RETURN(cuda::Stream stream, cuda::Stream::Create(device));
  architecture_ = device.architecture();
  mirror_ = std::make_unique<DeviceMirror>(std::move(stream));
  return absl::OkStatus();
}

absl::Status Engine::Adopt(lowering::Model model) {
  model.graph.set_target(options_.target);
  std::swap(model_, model);
  if (absl::Status status = Allocate(); !status.ok()) {
    std::swap(model_, model);
    return status;
  }
  call_.reset();
  program_.reset();
  plain_program_.reset();
  lowered_.reset();
  is_compiled_ = false;
  failure_flags_.clear();
  for (const lowering::FailureSite& site : model_.failure_sites) {
    if (!absl::c_linear_search(failure_flags_, site.flag)) {
      failure_flags_.push_back(site.flag);
    }
  }
  return absl::OkStatus();
}

// The other symbols are the sizes of function tables and of instruments, and
// the strides of parameters, which all tiles share at first.
SymbolValues Engine::SizesToAllocate() const {
  SymbolValues symbols = model_.sizes;
  symbols.emplace(model_.tile_width > 0 ? "tiles" : "n",
                  model_.tile_width > 0 ? tiles_ : size());
  for (const SymbolId id : model_.graph.SymbolIds(SymbolKind::kArgument)) {
    const std::string& name = model_.graph.symbol(id).name;
    symbols.emplace(name,
                    absl::EndsWith(name, lowering::TileStrideOf("")) ? 0 : 1);
  }
  return symbols;
}

absl::Status Engine::Allocate() {
  const Graph& graph = model_.graph;
  const SymbolValues symbols = SizesToAllocate();
  double total = 0;
  std::map<std::string, Buffer> kept;
  std::vector<std::pair<DataId, Layout>> layouts;
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    const Data& data = graph.data(id);
    const auto old = arguments_.buffers.find(data.name);
    if (old != arguments_.buffers.end() &&
        old->second.shape.size() == data.shape.size()) {
      kept.insert(*old);
      continue;
    }
    absl::StatusOr<Layout> found = LayoutOf(graph, id, symbols);
    if (!found.ok()) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "a population of ", size(), " would need more than 2^40 values for '",
          data.name, "'"));
    }
    Layout& layout = *found;
    total += static_cast<double>(layout.span);
    layouts.emplace_back(id, std::move(layout));
  }
  MF_RETURN_IF_ERROR(
      CheckFitsInMemory(total, absl::StrCat("a population of ", size())));

  int64_t length = 0;
  for (const auto& [id, layout] : layouts) length += Padded(layout.span);
  MF_ASSIGN_OR_RETURN(Array arena, Array::Filled(length, 0));
  double* next = arenas_.emplace_back(std::move(arena)).data();
  for (const DataId id : WrittenData(graph.body())) {
    if (graph.data(id).storage == Storage::kArgument) {
      written_.insert(graph.data(id).name);
    }
  }
  for (const auto& [id, layout] : layouts) {
    const Data& data = graph.data(id);
    const bool was_scalar = arguments_.buffers.contains(data.name);
    std::fill_n(
        next, layout.span,
        was_scalar ? (*this)[data.name][0] : data.default_value.value_or(0));
    kept[data.name] = {.data = next, .shape = layout.shape};
    if (!data.strides.empty()) kept[data.name].strides = layout.strides;
    if (mirror_ != nullptr) {
      MF_ASSIGN_OR_RETURN(device_copies_[data.name],
                          mirror_->Add({next, static_cast<size_t>(layout.span)},
                                       written_.contains(data.name)));
    }
    next += Padded(layout.span);
  }
  arguments_.buffers = std::move(kept);
  std::erase_if(written_, [&](const std::string& name) {
    return !arguments_.buffers.contains(name);
  });
  return absl::OkStatus();
}

absl::StatusOr<OptimizeOptions> Engine::HowToOptimize() const {
  OptimizeOptions how;
  how.settings.target = options_.target;
  MF_ASSIGN_OR_RETURN(how.settings.math, MathModeNamed(options_.math));
  how.settings = Scheduled(options_.schedule, how.settings);
  return how;
}

absl::Status Engine::Optimize() {
  if (options_.backend != Backend::kOptimized) return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(const OptimizeOptions how, HowToOptimize());
  flushes_to_zero_ =
      how.settings.math != MathMode::kStrict && !NeedsSubnormals(model_);
  MF_ASSIGN_OR_RETURN(Optimized best, AutoOptimize(model_.graph, how));
  std::swap(model_.graph, best.graph);
  if (!lowered_ && options_.target == Target::kCpu &&
      HoldsGuard(model_.graph, model_.graph.body())) {
    lowered_ = std::move(best.graph);
  }
  report_ = std::move(best.report);
  return absl::OkStatus();
}

absl::Status Engine::ChooseProgram() {
  const bool wants_plain = lowered_ && guards_.has_given_up();
  if (wants_plain && !plain_program_) {
    MF_ASSIGN_OR_RETURN(OptimizeOptions how, HowToOptimize());
    how.disable = {kGuardingPass};
    MF_ASSIGN_OR_RETURN(const Optimized plain, AutoOptimize(*lowered_, how));
    MF_ASSIGN_OR_RETURN(const CompileOptions options, HowToCompile());
    MF_ASSIGN_OR_RETURN(plain_program_,
                        mechfuse::Compile(plain.graph, options));
  }
  if (std::exchange(runs_plain_, wants_plain) != wants_plain) call_.reset();
  return absl::OkStatus();
}

absl::StatusOr<CompileOptions> Engine::HowToCompile() const {
  CompileOptions how = CompileOptionsFor(options_.schedule);
  how.target = options_.target;
  how.cuda_architectures = {architecture_};
  how.nvrtc_folders = options_.nvrtc_folders;
  if (!options_.instruction_set.empty()) {
    how.instruction_set = InstructionSetNamed(options_.instruction_set);
    if (!how.instruction_set) {
      return absl::InvalidArgumentError(
          absl::StrCat("unknown instruction set '", options_.instruction_set,
                       "'; use 'scalar', 'portable', 'avx2' or 'avx512'"));
    }
  }
  return how;
}

absl::Status Engine::Compile() {
  if (is_compiled_) return ChooseProgram();
  MF_ASSIGN_OR_RETURN(const CompileOptions how, HowToCompile());
  MF_RETURN_IF_ERROR(Optimize());
  const SymbolValues symbols = SizesToAllocate();
  double transients = 0;
  for (const DataId id : model_.graph.DataIds(Storage::kTransient)) {
    MF_ASSIGN_OR_RETURN(const Layout layout,
                        LayoutOf(model_.graph, id, symbols));
    transients += static_cast<double>(layout.span);
  }
  MF_RETURN_IF_ERROR(
      CheckFitsInMemory(transients, absl::StrCat("a population of ", size())));
  if (options_.backend != Backend::kInterpreter) {
    MF_ASSIGN_OR_RETURN(program_, mechfuse::Compile(model_.graph, how));
  }
  is_compiled_ = true;
  return ChooseProgram();
}

int64_t Engine::Offset(const Buffer& buffer, int64_t row, int64_t cell) const {
  if (buffer.shape.size() < 3) return buffer.shape.empty() ? 0 : cell;
  const int64_t stride =
      buffer.strides.empty() ? buffer.shape[1] * width_ : buffer.strides[0];
  return cell / width_ * stride + row * width_ + cell % width_;
}

int64_t Engine::CellAt(const Buffer& buffer, int64_t offset) const {
  if (buffer.shape.size() < 3) return offset;
  return offset / (buffer.shape[1] * width_) * width_ + offset % width_;
}

int64_t Engine::Instances(const std::string& data) const {
  const std::vector<int64_t>& shape = buffer(data).shape;
  return (shape.size() < 3 ? 1 : shape[1]) * size();
}

double& Engine::OfInstance(const std::string& data, int64_t instance) const {
  return (
      *this)[data][Offset(buffer(data), instance / size(), instance % size())];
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
  return SpanOf(buffer(data));
}

absl::Status Engine::Install(const std::string& data, Buffer buffer,
                             Array values) {
  call_.reset();
  if (mirror_ != nullptr) {
    MF_ASSIGN_OR_RETURN(device_copies_[data],
                        mirror_->Add(values.span(), written_.contains(data)));
    mirror_->Remove(Locate(data).data());
  }
  buffer.data = values.data();
  arguments_.buffers[data] = std::move(buffer);
  replacements_[data] = std::move(values);
  return absl::OkStatus();
}

absl::Status Engine::Replace(const std::string& data,
                             std::vector<int64_t> shape,
                             absl::Span<const double> values) {
  Buffer buffer{.shape = std::move(shape)};
  MF_ASSIGN_OR_RETURN(Array array,
                      Array::Filled(std::ssize(SpanOf(buffer)), 0));
  absl::c_copy(values, array.data());
  return Install(data, std::move(buffer), std::move(array));
}

absl::Status Engine::Reshape(const std::string& data,
                             std::vector<int64_t> shape) {
  return buffer(data).shape == shape ? absl::OkStatus()
                                     : Replace(data, std::move(shape));
}

absl::Status Engine::Reserve(const std::string& data,
                             std::vector<int64_t> shape, size_t axis) {
  std::vector<int64_t> longer = shape;
  longer[axis] = std::max(shape[axis], buffer(data).shape[axis]);
  return buffer(data).shape == longer ? absl::OkStatus()
                                      : Replace(data, std::move(shape));
}

absl::Status Engine::Unshare(const std::string& data) {
  Buffer own = buffer(data);
  if (own.strides.empty() || own.strides[0] != 0) return absl::OkStatus();
  const absl::Span<const double> tile = (*this)[data];
  own.strides[0] = std::ssize(tile);
  MF_ASSIGN_OR_RETURN(Array array, Array::Filled(tiles_ * own.strides[0], 0));
  for (int64_t k = 0; k < tiles_; ++k) {
    absl::c_copy(tile, array.data() + k * own.strides[0]);
  }
  return Install(data, std::move(own), std::move(array));
}

absl::Status Engine::Run(Phase phase, int64_t steps) {
  MF_RETURN_IF_ERROR(Compile());
  settings_["phase"] = static_cast<int64_t>(phase);
  settings_["steps"] = steps;
  if (mirror_ != nullptr) MF_RETURN_IF_ERROR(mirror_->BeforeRun());
  // The pool's threads follow the caller's mode.
  const fusion::FlushToZero flush(flushes_to_zero_ && steps > 0);
  const absl::Status ran = Execute();
  if (mirror_ != nullptr) mirror_->AfterRun();
  MF_RETURN_IF_ERROR(ran);
  for (const std::string& flag : failure_flags_) Refresh(Locate(flag));
  MF_RETURN_IF_ERROR(status());
  return FirstFailure();
}

absl::Status Engine::Execute() {
  if (!call_) {
    Arguments arguments = arguments_;
    arguments.symbols = settings_;
    arguments.symbols.insert(model_.sizes.begin(), model_.sizes.end());
    for (auto& [name, buffer] : arguments.buffers) {
      if (mirror_ != nullptr) buffer.data = device_copies_.at(name);
      if (!buffer.strides.empty()) {
        arguments.symbols[lowering::TileStrideOf(name)] = buffer.strides[0];
      }
    }
    if (!program_) return Interpret(model_.graph, arguments);
    MF_ASSIGN_OR_RETURN(
        call_, (runs_plain_ ? plain_program_ : program_)->Prepare(arguments));
  }
  for (const auto& [name, value] : settings_) {
    MF_RETURN_IF_ERROR(call_->SetSymbol(name, value));
  }
  return call_->Run(
      {.threads = options_.threads, .guard_failures = guards_.totals()});
}

void Engine::ForgetFailures() {
  for (const std::string& flag : failure_flags_) {
    const absl::Span<double> lines = (*this)[flag];
    std::fill(lines.begin(), lines.end(), 0);
  }
}

absl::Status Engine::Transfer(Archive& archive,
                              const std::set<std::string>& skipped) {
  archive.Expect(arguments_.buffers.size());
  for (const auto& [name, present] : arguments_.buffers) {
    if (skipped.contains(name)) continue;
    archive.Expect(name);
    bool is_replaced = replacements_.contains(name);
    archive(is_replaced);
    if (is_replaced) {
      Buffer saved = present;
      archive(saved.shape, saved.strides);
      if (archive.restores() && archive.ok()) {
        MF_ASSIGN_OR_RETURN(Array array,
                            Array::Filled(std::ssize(SpanOf(saved)), 0));
        MF_RETURN_IF_ERROR(Install(name, std::move(saved), std::move(array)));
      }
    }
    archive.InPlace((*this)[name]);
  }
  return status();
}

Diagnostic Engine::DiagnosticOf(const std::string& flag, double line) const {
  const auto site = absl::c_find_if(
      model_.failure_sites, [&](const lowering::FailureSite& one) {
        return one.flag == flag && one.diagnostic.location.line == line;
      });
  return site == model_.failure_sites.end() ? Diagnostic() : site->diagnostic;
}

absl::Status Engine::FirstFailure() const {
  absl::Status first;
  std::set<int64_t> cells;
  for (const std::string& flag : failure_flags_) {
    const absl::Span<double> lines = Locate(flag);
    for (int64_t at =
             fusion::FirstFailedInstance(lines.data(), std::ssize(lines));
         at < std::ssize(lines); ++at) {
      if (lines[at] == 0) continue;
      const int64_t cell = CellAt(buffer(flag), at);
      if (cell >= size() || !cells.insert(cell).second || !first.ok()) continue;
      Diagnostic diagnostic = DiagnosticOf(flag, lines[at]);
      absl::StrAppend(&diagnostic.message, " (cell ", cell, ")");
      first = absl::AbortedError(ToString(diagnostic));
      if (!options_.isolates_failures) return first;
    }
  }
  return std::ssize(cells) == size() ? first : absl::OkStatus();
}

}  // namespace mechfuse
