// A lowered model with memory for its arguments, and the means to run it.
#ifndef MECHFUSE_MECHANISMS_POPULATION_ENGINE_H_
#define MECHFUSE_MECHANISMS_POPULATION_ENGINE_H_

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/population/archive.h"
#include "mechfuse/mechanisms/population/device_mirror.h"
#include "mechfuse/mechanisms/population/guard_record.h"
#include "mechfuse/mechanisms/population/population.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {

bool AreFinite(absl::Span<const double> values);

class Engine {
 public:
  // Allocates the arguments. Compiling waits for the first run, or for Compile.
  static absl::StatusOr<Engine> Create(lowering::Model model,
                                       const PopulationOptions& options);
  // Takes another lowering of the same mechanisms. Each argument keeps its
  // memory if its rank is the same. A scalar that has become an array gives its
  // value to all elements.
  absl::Status Adopt(lowering::Model model);
  absl::Status Compile();

  // After Compile, its graph is the one that runs.
  const lowering::Model& model() const { return model_; }
  const std::optional<Report>& report() const { return report_; }
  int64_t size() const { return options_.size; }
  // The first and the last extent of an array [tiles, rows, width].
  int64_t tiles() const { return tiles_; }
  int64_t width() const { return width_; }
  // The names of the arguments that the graph writes.
  const std::set<std::string>& written() const { return written_; }

  const Buffer& buffer(const std::string& data) const {
    return arguments_.buffers.at(data);
  }
  // The place of a cell's value, in an argument of any rank.
  int64_t Offset(const Buffer& buffer, int64_t row, int64_t cell) const;
  // Calls `use` with each cell and its Offset.
  template <typename Use>
  void ForEachCell(const Buffer& buffer, int64_t row, Use use) const {
    for (int64_t first = 0; first < size(); first += width_) {
      const int64_t offset = Offset(buffer, row, first);
      const int64_t lanes = std::min(width_, size() - first);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        use(first + lane, offset + lane);
      }
    }
  }
  // The cell of an element, in an argument that tiles do not share. It is
  // beyond size() for the lanes that only fill the last tile.
  int64_t CellAt(const Buffer& buffer, int64_t offset) const;
  // An instance is numbered row*size() + cell.
  int64_t Instances(const std::string& data) const;
  double& OfInstance(const std::string& data, int64_t instance) const;

  // The values of an argument, to read or change until the next Run.
  absl::Span<double> operator[](const std::string& data) const;
  // The same memory, without fetching it from a GPU. Call Refresh on a part
  // before reading it.
  absl::Span<double> Locate(const std::string& data) const;
  void Refresh(absl::Span<const double> part) const;
  // For an argument of which the user holds a view: Follow fetches it from the
  // GPU now, and Publish fetches all such arguments again.
  void Follow(absl::Span<const double> values);
  absl::Status Publish();
  // Whether every copy to or from a GPU has succeeded.
  absl::Status status() const;
  // Gives an argument another shape, and these values or else zeros.
  absl::Status Replace(const std::string& data, std::vector<int64_t> shape,
                       absl::Span<const double> values = {});
  // Likewise with zeros, unless it has that shape.
  absl::Status Reshape(const std::string& data, std::vector<int64_t> shape);
  // Likewise, unless it differs only in being longer along `axis`.
  absl::Status Reserve(const std::string& data, std::vector<int64_t> shape,
                       size_t axis);
  // Gives each tile its own copy of a parameter.
  absl::Status Unshare(const std::string& data);
  // For a symbol that no shape has.
  void SetSymbol(const std::string& name, int64_t value) {
    settings_[name] = value;
  }

  // Runs the graph. Fails if an instance does, as when its solver does not
  // converge; but with PopulationOptions::isolates_failures only if every cell
  // has such an instance.
  absl::Status Run(Phase phase, int64_t steps = 0);
  // Whether the steps run guards, which it may yet stop trying.
  bool tries_guards() const { return lowered_ && !guards_.has_given_up(); }
  GuardRecord& guards() { return guards_; }
  void ForgetFailures();
  const std::vector<std::string>& failure_flags() const {
    return failure_flags_;
  }
  // The message for a line in a flag.
  Diagnostic DiagnosticOf(const std::string& flag, double line) const;

  // Saves or restores the values of all arguments but the `skipped`.
  absl::Status Transfer(Archive& archive, const std::set<std::string>& skipped);

 private:
  explicit Engine(PopulationOptions options) : options_(std::move(options)) {}

  absl::Status OpenDevice();
  absl::StatusOr<OptimizeOptions> HowToOptimize() const;
  absl::StatusOr<CompileOptions> HowToCompile() const;
  absl::Status Optimize();
  // Makes `call_` fit the state of `guards_`.
  absl::Status ChooseProgram();
  SymbolValues SizesToAllocate() const;
  absl::Status Allocate();
  absl::Status Install(const std::string& data, Buffer buffer, Array values);
  absl::Status Execute();
  absl::Status FirstFailure() const;

  PopulationOptions options_;
  lowering::Model model_;
  int64_t tiles_ = 1;
  int64_t width_ = 0;
  std::set<std::string> written_;
  std::optional<Report> report_;
  bool is_compiled_ = false;
  bool flushes_to_zero_ = false;
  std::vector<Array> arenas_;
  std::map<std::string, Array> replacements_;
  Arguments arguments_;
  SymbolValues settings_;
  std::vector<std::string> failure_flags_;
  // For CUDA only.
  std::string architecture_;
  std::unique_ptr<DeviceMirror> mirror_;
  std::map<std::string, void*> device_copies_;

  std::optional<Program> program_;  // None for the interpreter.
  std::optional<PreparedCall> call_;

  GuardRecord guards_;
  std::optional<Graph> lowered_;          // If `program_` has guards, on a CPU.
  std::optional<Program> plain_program_;  // Without them, once it is needed.
  bool runs_plain_ = false;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_ENGINE_H_
