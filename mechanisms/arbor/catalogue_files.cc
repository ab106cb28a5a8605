#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/abi_model.h"
#include "mechfuse/mechanisms/arbor/catalogue.h"
#include "mechfuse/mechanisms/lowering/mod_files.h"
#include "mechfuse/mechanisms/nmodl/reader.h"

namespace mechfuse::arbor {
namespace {

absl::StatusOr<Mechanism> LoadRunnable(const std::filesystem::path& file,
                                       const LoadOptions& options) {
  CheckResult result = CheckFile(file, options);
  if (!result.ok()) {
    std::vector<std::string> errors;
    for (const Diagnostic& diagnostic : result.diagnostics) {
      if (diagnostic.severity != Severity::kError) continue;
      errors.push_back(ToString(diagnostic));
    }
    return absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
  }
  const nmodl::Module& module = *result.mechanism->module;
  if (result.mechanism->name == "nothing") {
    return absl::InvalidArgumentError(ToString(module.Diagnose(
        Severity::kError, module.program.interface.name.location,
        "a file with SUFFIX nothing defines no mechanism")));
  }
  MF_RETURN_IF_ERROR(LowerForAbi({*result.mechanism}).status());
  return *std::move(result.mechanism);
}

}  // namespace

absl::StatusOr<CatalogueFiles> LoadCatalogueFiles(
    absl::Span<const std::filesystem::path> paths,
    std::optional<Semantics> semantics) {
  MF_ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files,
                      FindModFiles(paths));
  LoadOptions options;
  options.semantics = semantics;
  options.preferred = Semantics::kArbor;
  CatalogueFiles loaded;
  for (const std::filesystem::path& file : files) {
    absl::StatusOr<Mechanism> mechanism = LoadRunnable(file, options);
    if (mechanism.ok()) {
      loaded.mechanisms.push_back(*std::move(mechanism));
      continue;
    }
    const std::string name = nmodl::ReadFile(file).program.interface.name.text;
    loaded.left_out.push_back({name.empty() ? file.stem().string() : name, file,
                               std::string(mechanism.status().message())});
  }

  std::vector<std::string> errors;
  std::map<std::string, std::string> files_by_name;
  for (const LeftOut& left : loaded.left_out) {
    files_by_name.emplace(left.name, left.file);
    if (loaded.mechanisms.empty()) errors.push_back(left.reason);
  }
  for (const Mechanism& mechanism : loaded.mechanisms) {
    ClaimName(mechanism, files_by_name, errors);
  }
  if (!errors.empty()) {
    return absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
  }
  return loaded;
}

}  // namespace mechfuse::arbor
