#include "mechfuse/mechanisms/lowering/driver.h"

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse::lowering {

absl::Status CheckNames(absl::Span<const Mechanism> mechanisms) {
  std::map<std::string, const Mechanism*> by_name;
  for (const Mechanism& mechanism : mechanisms) {
    if (mechanism.module == nullptr) {
      return absl::InvalidArgumentError("a mechanism has not been loaded");
    }
    const auto [other, is_new] = by_name.emplace(mechanism.name, &mechanism);
    if (!is_new) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", mechanism.name, "' is defined by both ",
                       other->second->file, " and ", mechanism.file));
    }
  }
  return absl::OkStatus();
}

absl::Status Driver::Start(absl::Span<const Mechanism> mechanisms,
                           IonKeeper keeper,
                           absl::Span<const Sites* const> sites,
                           const IonStyles& styles) {
  MF_RETURN_IF_ERROR(CheckNames(mechanisms));
  if (keeper == IonKeeper::kHost) {
    ions_ = Ions::DeclareForeign(compartment_, mechanisms,
                                 options_.ion_conductances);
  } else {
    MF_ASSIGN_OR_RETURN(ions_,
                        Ions::Declare(compartment_, mechanisms,
                                      options_.ion_conductances, styles));
  }
  std::vector<std::string>& columns = compartment_.model().columns;
  const auto concentrations = std::ssize(columns);
  for (size_t k = 0; k < mechanisms.size(); ++k) {
    instances_.emplace_back(mechanisms[k],
                            sites.empty() ? everywhere_ : *sites[k],
                            compartment_, *ions_, options_);
  }
  // Ions are declared first, but their columns follow the states'.
  std::rotate(columns.begin(), columns.begin() + concentrations, columns.end());
  return absl::OkStatus();
}

void Driver::Settle(const Block& code) {
  Graph& graph = compartment_.graph();
  std::map<DataId, SourceLocation> carried;
  ForEachNode(code, [&](const Node& node) {
    if (const auto* map = node.As<Map>()) {
      carried.merge(AnalyzeFlow(graph, map->body).inputs);
    }
  });
  for (const Instance& instance : instances_) {
    for (const DataId data : instance.private_arrays()) {
      if (carried.contains(data)) continue;
      graph.data(data).storage = Storage::kTransient;
      graph.data(data).default_value.reset();
    }
  }
}

absl::Status Driver::Errors(std::vector<Diagnostic>* diagnostics) {
  std::vector<std::string> errors;
  for (Instance& instance : instances_) {
    for (const Diagnostic& diagnostic : instance.diagnostics().all()) {
      if (diagnostics != nullptr) diagnostics->push_back(diagnostic);
      if (diagnostic.severity == Severity::kError) {
        errors.push_back(ToString(diagnostic));
      }
    }
  }
  return errors.empty()
             ? absl::OkStatus()
             : absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
}

}  // namespace mechfuse::lowering
