#include "mechfuse/mechanisms/population/variables.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/ions.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse {
namespace {

using lowering::ModelVariable;

template <typename... Parts>
absl::Status CannotSet(absl::string_view name, const Parts&... why) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot set '", name, "': ", why...));
}

void CopyCells(absl::Span<const double> from, absl::Span<double> to,
               Variables::Cells cells) {
  if (!cells) {
    std::copy(from.begin(), from.end(), to.begin());
    return;
  }
  for (const int64_t cell : *cells) to[cell] = from[cell];
}

// How to reach a variable that a file declares, if it is not exposed.
std::string AdviceOn(const nmodl::Variable& variable) {
  switch (variable.kind) {
    case nmodl::VariableKind::kAssigned:
      return "the mechanism keeps it to itself; list it under RANGE";
    case nmodl::VariableKind::kFileLocal:
      return "it is a LOCAL; declare it in ASSIGNED and list it under RANGE";
    case nmodl::VariableKind::kConstant:
      return "it is a constant; declare it in PARAMETER";
    default:
      return "";
  }
}

}  // namespace

Variables::Variables(Engine& engine, absl::Span<const Mechanism> mechanisms)
    : engine_(engine), starts_{{"v", "v_init"}} {
  ReadModel();
  for (const Mechanism& mechanism : mechanisms) {
    for (const nmodl::Variable& variable : mechanism.module->variables) {
      if (!variable.ion) {
        const std::string name =
            absl::StrCat(mechanism.name, ".", variable.name);
        if (!Has(name) && !Has(name + "[0]")) {
          hidden_[name] = AdviceOn(variable);
        }
      } else if (variable.ion->written &&
                 lowering::IsConcentration(variable.ion->quantity)) {
        const std::string& ion =
            lowering::IonName(mechanism, variable.ion->ion);
        const bool inside =
            variable.ion->quantity == nmodl::IonQuantity::kInside;
        written_concentrations_.insert(ion + (inside ? "i" : "o"));
        for (const char* side : {"i", "o"}) {
          starts_[ion + side] = absl::StrCat(ion, side, "0");
        }
      }
    }
  }
  // These read as NaN before initialisation. So setting some cells does not
  // hold made-up values for the others.
  for (const ModelVariable& variable : engine.model().variables) {
    if (!IsHoldable(variable)) continue;
    const absl::Span<double> values = engine[variable.data];
    std::fill(values.begin(), values.end(),
              std::numeric_limits<double>::quiet_NaN());
  }
}

void Variables::ReadModel() {
  positions_.clear();
  infos_.clear();
  for (const ModelVariable& variable : engine_.model().variables) {
    positions_.emplace(variable.name, infos_.size());
    infos_.push_back({variable.name, variable.unit,
                      !engine_.buffer(variable.data).shape.empty(),
                      WhyNotSettable(variable).empty()});
  }
}

absl::StatusOr<size_t> Variables::Find(absl::string_view name) const {
  const auto found = positions_.find(std::string(name));
  if (found != positions_.end()) return found->second;
  std::vector<std::string> names;
  std::string hint;
  for (const VariableInfo& info : infos_) {
    names.push_back(info.name);
    if (hint.empty() && (absl::EndsWith(info.name, absl::StrCat(".", name)) ||
                         info.name == absl::StrCat(name, "[0]"))) {
      hint = absl::StrCat("did you mean '", info.name, "'?");
    }
  }
  const auto hidden = hidden_.find(std::string(name.substr(0, name.find('['))));
  if (hidden != hidden_.end()) hint = hidden->second;
  if (hint.empty()) {
    hint = DidYouMean(name, names,
                      "names are '<mechanism>.<variable>', and an ASSIGNED "
                      "variable must be listed under RANGE");
  }
  return absl::NotFoundError(
      absl::StrCat("there is no variable '", name, "'; ", hint));
}

absl::StatusOr<VariableInfo> Variables::Describe(absl::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t position, Find(name));
  return infos_[position];
}

absl::StatusOr<std::string> Variables::DataOf(absl::string_view name) const {
  MF_ASSIGN_OR_RETURN(const size_t position, Find(name));
  return engine_.model().variables[position].data;
}

absl::StatusOr<absl::Span<double>> Variables::View(
    absl::string_view name) const {
  MF_ASSIGN_OR_RETURN(const std::string data, DataOf(name));
  return engine_.Locate(data);
}

bool Variables::NeedsOneForEachCell(absl::string_view name,
                                    absl::Span<const double> values) const {
  const auto found = positions_.find(std::string(name));
  if (found == positions_.end() || std::ssize(values) != engine_.size()) {
    return false;
  }
  const VariableInfo& info = infos_[found->second];
  return !info.per_cell && info.settable &&
         (name == "celsius" ||
          !engine_.model().variables[found->second].is_shared) &&
         absl::c_none_of(values, [](double x) { return std::isnan(x); }) &&
         absl::c_any_of(values, [&](double x) { return x != values[0]; });
}

std::string Variables::WhyNotSettable(const ModelVariable& variable) const {
  if (variable.name == "t") return "it is the population's clock";
  if (variable.name == "dt" || variable.name == "seed") {
    return "it is fixed when the population is created";
  }
  if (!variable.computed || IsState(variable)) return "";
  std::string why = "the simulation computes it anew before every use";
  const std::string ion = variable.name.substr(1);
  if (variable.is_reversal && starts_.contains(ion + "i")) {
    absl::StrAppend(&why, "; set '", ion, "i' or '", ion, "o' instead");
  }
  return why;
}

bool Variables::IsHoldable(const ModelVariable& variable) const {
  if (!variable.set_by_initialization || !WhyNotSettable(variable).empty()) {
    return false;
  }
  return starts_.contains(variable.name)
             ? written_concentrations_.contains(variable.name)
             : variable.read_by_steps;
}

void Variables::SetBeforeInitialization(const ModelVariable& variable,
                                        Cells cells) {
  const absl::Span<double> values = engine_[variable.data];
  if (IsHoldable(variable)) {
    std::vector<double>& held = held_[variable.data];
    held.resize(values.size());
    CopyCells(values, absl::MakeSpan(held), cells);
  }
  for (const auto& [name, start] : starts_) {
    if (variable.name == name) {
      CopyCells(values, engine_[start], cells);
    } else if (variable.name == start) {
      const absl::Span<double> target = engine_[name];
      if (!IsHoldable(engine_.model().variables[positions_.at(name)])) {
        CopyCells(values, target, cells);
      } else if (held_.erase(name) > 0) {
        std::fill(target.begin(), target.end(),
                  std::numeric_limits<double>::quiet_NaN());
      }
    }
  }
}

void Variables::KeepForNextInitialization(const ModelVariable& variable,
                                          bool initialized, Cells cells) {
  const absl::Span<double> values = engine_[variable.data];
  if (absl::c_linear_search(engine_.model().carried_over, variable.data)) {
    std::vector<double>& given = given_[variable.data];
    given.resize(values.size(), DefaultOf(variable.data));
    CopyCells(values, absl::MakeSpan(given), cells);
  }
  // A concentration that nothing writes is a setting, like a parameter.
  if (const auto start = starts_.find(variable.name);
      start != starts_.end() && variable.name != "v" &&
      !written_concentrations_.contains(variable.name)) {
    CopyCells(values, engine_[start->second], cells);
  }
  if (initialized && IsHoldable(variable) &&
      (variable.is_reversal || held_.contains(variable.data))) {
    const auto [held, is_new] =
        held_.try_emplace(variable.data, values.begin(), values.end());
    CopyCells(values, absl::MakeSpan(held->second), cells);
  }
}

bool Variables::IsState(const ModelVariable& variable) const {
  return absl::c_linear_search(engine_.model().columns, variable.name);
}

double Variables::DefaultOf(const std::string& data) const {
  const Graph& graph = engine_.model().graph;
  return graph.data(*graph.FindData(data)).default_value.value_or(0);
}

void Variables::ApplyHeldValues() {
  for (const ModelVariable& variable : engine_.model().variables) {
    const auto held = held_.find(variable.data);
    if (held == held_.end()) continue;
    absl::c_copy(held->second, engine_[variable.data].begin());
    if (IsState(variable)) held_.erase(held);
  }
}

std::string Variables::WhyNotAllowed(const ModelVariable& variable,
                                     double value) const {
  const std::string& name = variable.name;
  if (name == "cm" || name == "area" || name == "diam") {
    return value > 0 && std::isfinite(value) ? "" : "a finite number above 0";
  }
  if (variable.is_cell_number) {
    return value >= -1 && value < static_cast<double>(engine_.size()) &&
                   value == std::floor(value)
               ? ""
               : "the number of a cell, or -1 for none";
  }
  if (variable.is_shared) {
    return std::isfinite(value) ? "" : "finite";
  }
  return std::isnan(value) ? "a number" : "";
}

absl::Status Variables::Set(absl::string_view name,
                            absl::Span<const double> values, bool initialized,
                            Cells cells) {
  MF_ASSIGN_OR_RETURN(const size_t position, Find(name));
  const ModelVariable& variable = engine_.model().variables[position];
  const bool per_cell = infos_[position].per_cell;
  if (!infos_[position].settable) {
    return CannotSet(name, WhyNotSettable(variable));
  }
  const bool holds = !initialized && IsHoldable(variable);
  if (!initialized && variable.set_by_initialization && !holds &&
      !starts_.contains(variable.name)) {
    return CannotSet(name, "initialisation sets it, and no step reads it");
  }
  if (cells) {
    const absl::Span<double> all = engine_[variable.data];
    if (cells->size() != values.size() ||
        std::any_of(cells->begin(), cells->end(), [&](int64_t cell) {
          return cell < 0 || cell >= std::ssize(all);
        })) {
      return CannotSet(name, "each value needs a cell of the population");
    }
    // Values are held for all cells or for none.
    if (holds && !held_.contains(variable.data)) {
      std::vector<double> whole(all.begin(), all.end());
      for (size_t k = 0; k < values.size(); ++k) whole[(*cells)[k]] = values[k];
      return Set(name, whole, initialized);
    }
  } else if (values.size() != 1 &&
             static_cast<int64_t>(values.size()) != engine_.size()) {
    return CannotSet(name, "it takes one value, or one for each of the ",
                     engine_.size(), " cells, not ", values.size());
  }
  for (const double value : values) {
    if (holds && std::isnan(value)) {
      return CannotSet(name,
                       "it is NaN until initialisation; give every cell a "
                       "number, or initialise first");
    }
    if (const std::string need = WhyNotAllowed(variable, value);
        !need.empty()) {
      return CannotSet(name, "it must be ", need, ", not ", value);
    }
    if (!per_cell && value != values[0]) {
      return CannotSet(name, "all cells share one value");
    }
  }
  const absl::Span<double> target = engine_[variable.data];
  bool changes = false;
  const size_t count = cells ? cells->size() : target.size();
  for (size_t k = 0; k < count && !values.empty(); ++k) {
    const double value = values[values.size() == 1 ? 0 : k];
    changes |= std::exchange(target[cells ? (*cells)[k] : k], value) != value;
  }
  if (!initialized) SetBeforeInitialization(variable, cells);
  KeepForNextInitialization(variable, initialized, cells);
  if (changes && initialized && variable.read_by_initialization &&
      !variable.read_by_steps) {
    awaits_initialization_ = variable.name;
  }
  return absl::OkStatus();
}

absl::Status Variables::SetFunctionTable(
    absl::string_view name, absl::Span<const std::vector<double>> axes,
    absl::Span<const double> values) {
  const lowering::FunctionTablePort* port = nullptr;
  std::vector<std::string> names;
  for (const lowering::FunctionTablePort& table :
       engine_.model().function_tables) {
    names.push_back(table.name);
    if (table.name == name) port = &table;
  }
  if (port == nullptr) {
    return absl::NotFoundError(absl::StrCat(
        "there is no FUNCTION_TABLE '", name, "'; ",
        DidYouMean(name, names, "names are '<mechanism>.<function>'")));
  }
  std::vector<std::vector<double>> grid(axes.begin(), axes.end());
  if (grid.empty()) grid.assign(port->axes.size(), {0});
  if (grid.size() != port->axes.size()) {
    return CannotSet(name, "it needs one axis for each of its ",
                     port->axes.size(), " arguments, not ", grid.size());
  }
  std::vector<int64_t> shape;
  double nodes = 1;
  for (const std::vector<double>& axis : grid) {
    if (axis.empty() || !AreFinite(axis) ||
        std::adjacent_find(axis.begin(), axis.end(), std::greater_equal()) !=
            axis.end()) {
      return CannotSet(name, "each axis must hold finite, increasing numbers");
    }
    shape.push_back(static_cast<int64_t>(axis.size()));
    nodes *= static_cast<double>(axis.size());
  }
  if (static_cast<double>(values.size()) != nodes || !AreFinite(values)) {
    return CannotSet(name, "it needs a finite value at each of its ", nodes,
                     " nodes");
  }
  for (size_t d = 0; d < grid.size(); ++d) {
    MF_RETURN_IF_ERROR(engine_.Replace(port->axes[d], {shape[d]}, grid[d]));
  }
  MF_RETURN_IF_ERROR(engine_.Replace(port->values, shape, values));
  given_tables_.insert(port->name);
  return absl::OkStatus();
}

absl::Status Variables::BeginInitialization() {
  for (const ModelVariable& variable : engine_.model().variables) {
    const absl::Span<double> values = engine_[variable.data];
    if (!variable.missing.empty() &&
        std::any_of(values.begin(), values.end(),
                    [](double value) { return std::isnan(value); })) {
      return absl::FailedPreconditionError(absl::StrCat(
          "'", variable.name, "' must be set: ", variable.missing));
    }
  }
  for (const lowering::FunctionTablePort& table :
       engine_.model().function_tables) {
    if (table.is_used && !given_tables_.contains(table.name)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the FUNCTION_TABLE '", table.name,
                       "' has not been given its values"));
    }
  }
  awaits_initialization_.clear();
  if (!std::exchange(has_run_, true)) return absl::OkStatus();
  for (const std::string& data : engine_.model().carried_over) {
    absl::Span<double> values = engine_[data];
    if (const auto given = given_.find(data); given != given_.end()) {
      absl::c_copy(given->second, values.begin());
    } else {
      absl::c_fill(values, DefaultOf(data));
    }
  }
  return absl::OkStatus();
}

absl::Status Variables::BeginRun() const {
  if (awaits_initialization_.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("'", awaits_initialization_,
                   "' was changed after initialisation, and is read only then; "
                   "initialise again"));
}

}  // namespace mechfuse
