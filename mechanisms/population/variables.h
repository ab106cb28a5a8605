// A population's variables by name, and the rules for setting them: a value
// that could have no effect is refused, not ignored.
#ifndef MECHFUSE_MECHANISMS_POPULATION_VARIABLES_H_
#define MECHFUSE_MECHANISMS_POPULATION_VARIABLES_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/population/engine.h"

namespace mechfuse {

class Variables {
 public:
  Variables(Engine& engine, absl::Span<const Mechanism> mechanisms);

  // Call it when the engine has adopted another model.
  void ReadModel();

  const std::vector<VariableInfo>& all() const { return infos_; }
  bool Has(const std::string& name) const { return positions_.contains(name); }
  absl::StatusOr<VariableInfo> Describe(absl::string_view name) const;
  absl::StatusOr<std::string> DataOf(absl::string_view name) const;
  // Whether `values` differ from cell to cell, for a variable that has one
  // value but could have one for each (LowerOptions::per_cell).
  bool NeedsOneForEachCell(absl::string_view name,
                           absl::Span<const double> values) const;
  // As Engine::Locate.
  absl::StatusOr<absl::Span<double>> View(absl::string_view name) const;

  // With `cells`, sets just those, one value for each, in time that does not
  // grow with the population.
  using Cells = std::optional<absl::Span<const int64_t>>;
  absl::Status Set(absl::string_view name, absl::Span<const double> values,
                   bool initialized, Cells cells = std::nullopt);
  absl::Status SetFunctionTable(absl::string_view name,
                                absl::Span<const std::vector<double>> axes,
                                absl::Span<const double> values);

  // Checks that every variable without a default has been given a value. Undoes
  // what an earlier run has changed, so that every run starts as the first did.
  absl::Status BeginInitialization();
  // A value that initialisation would overwrite is held: kept aside when the
  // user sets it. This applies the held values, a state's only once and any
  // other after each initialisation.
  void ApplyHeldValues();
  // Fails if the user has changed something that only initialisation reads, and
  // has not initialised again.
  absl::Status BeginRun() const;
  void AwaitInitialization(absl::string_view changed) {
    awaits_initialization_ = std::string(changed);
  }

  void Transfer(Archive& archive) {
    archive(held_, given_, has_run_, given_tables_, awaits_initialization_);
  }

 private:
  absl::StatusOr<size_t> Find(absl::string_view name) const;
  std::string WhyNotSettable(const lowering::ModelVariable& variable) const;
  std::string WhyNotAllowed(const lowering::ModelVariable& variable,
                            double value) const;
  // Whether initialisation overwrites the variable and steps use it, so that a
  // value set before initialisation must be held.
  bool IsHoldable(const lowering::ModelVariable& variable) const;
  void SetBeforeInitialization(const lowering::ModelVariable& variable,
                               Cells cells);

  void KeepForNextInitialization(const lowering::ModelVariable& variable,
                                 bool initialized, Cells cells);
  bool IsState(const lowering::ModelVariable& variable) const;
  double DefaultOf(const std::string& data) const;

  Engine& engine_;
  std::vector<VariableInfo> infos_;  // As the model's variables.
  std::map<std::string, size_t> positions_;
  // Advice on each name that a file declares but that is no variable here.
  std::map<std::string, std::string> hidden_;
  // From a variable to the one that initialisation copies into it.
  std::map<std::string, std::string> starts_;
  std::set<std::string> written_concentrations_;
  std::map<std::string, std::vector<double>> held_;  // By their arguments.
  // Of the arguments that a run changes, those that were set.
  std::map<std::string, std::vector<double>> given_;
  bool has_run_ = false;
  std::set<std::string> given_tables_;
  std::string awaits_initialization_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_VARIABLES_H_
