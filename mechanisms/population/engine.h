// A lowered model with memory for its arguments, and the means to run it.
#ifndef MECHFUSE_MECHANISMS_POPULATION_ENGINE_H_
#define MECHFUSE_MECHANISMS_POPULATION_ENGINE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/population/archive.h"
#include "mechfuse/mechanisms/population/device_mirror.h"
#include "mechfuse/mechanisms/population/population.h"
#include "mechfuse/runtime/program.h"

namespace mechfuse {

class Engine {
 public:
  static absl::StatusOr<Engine> Create(lowering::Model model,
                                       const PopulationOptions& options);

  // Its graph is the one that runs.
  const lowering::Model& model() const { return model_; }
  const std::optional<Report>& report() const { return report_; }
  int64_t size() const { return arguments_.symbols.at("n"); }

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
  // Gives one of a function table's arrays another shape and other values.
  absl::Status Replace(const std::string& data, std::vector<int64_t> shape,
                       absl::Span<const double> values);

  // Runs the graph. Fails if an instance does, as when its solver does not
  // converge.
  absl::Status Run(Phase phase, int64_t steps = 0);
  void ForgetFailures();

  // Saves or restores the values of all arguments.
  absl::Status Transfer(Archive& archive);

 private:
  Engine(lowering::Model model, const PopulationOptions& options);

  absl::Status OpenDevice(const PopulationOptions& options);
  absl::Status Optimize(const PopulationOptions& options);
  absl::Status Allocate();
  absl::Status Compile(const PopulationOptions& options);
  absl::Status Prepare();
  absl::Status Execute(Phase phase, int64_t steps);
  absl::Status FirstFailure() const;

  lowering::Model model_;
  std::optional<Report> report_;
  int threads_;
  bool flushes_to_zero_ = false;
  Array arena_;
  std::map<std::string, Array> replacements_;
  Arguments arguments_;
  std::vector<std::string> failure_flags_;
  // For CUDA only.
  std::string architecture_;
  std::unique_ptr<DeviceMirror> mirror_;
  std::map<std::string, void*> device_copies_;

  std::optional<Program> program_;  // None for the interpreter.
  std::optional<PreparedCall> call_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_ENGINE_H_
