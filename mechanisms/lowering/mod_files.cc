#include "mechfuse/mechanisms/lowering/mod_files.h"

#include <locale.h>
#include <string.h>

#include <algorithm>
#include <set>
#include <system_error>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/nmodl/reader.h"

namespace mechfuse {
namespace {

namespace fs = std::filesystem;
using nmodl::Module;

absl::StatusOr<std::vector<fs::path>> ModFilesIn(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code ignored;
    // As in a shell's *.mod, hidden files stay out.
    if (absl::EqualsIgnoreCase(path.extension().string(), ".mod") &&
        !absl::StartsWith(path.filename().string(), ".") &&
        !entry->is_directory(ignored)) {
      files.push_back(path);
    }
  }
  if (error || files.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        folder.string(), ": error: ",
        error ? error.message() : "this folder has no .mod files"));
  }
  std::sort(files.begin(), files.end());
  return files;
}

// Reads the files that `exclude` does not name. Each entry must name one.
absl::StatusOr<std::vector<Module>> ReadAllBut(
    absl::Span<const fs::path> files, absl::Span<const std::string> exclude) {
  std::vector<Module> modules;
  std::set<std::string> unmatched(exclude.begin(), exclude.end());
  std::vector<std::string> names;
  for (const fs::path& file : files) {
    Module module = nmodl::ReadFile(file);
    bool is_excluded = false;
    for (const std::string& entry : exclude) {
      std::error_code ignored;
      if (entry == file.filename() || entry == file.stem() ||
          (!entry.empty() && entry == module.program.interface.name.text) ||
          fs::equivalent(entry, file, ignored)) {
        is_excluded = true;
        unmatched.erase(entry);
      }
    }
    names.push_back(file.stem().string());
    if (!is_excluded) modules.push_back(std::move(module));
  }
  if (unmatched.empty()) return modules;
  const std::string& entry = *unmatched.begin();
  return absl::InvalidArgumentError(absl::StrCat(
      "cannot exclude '", entry, "', which is none of these files; ",
      DidYouMean(fs::path(entry).stem().string(), names,
                 "give a file's name or its mechanism's")));
}

// Whether the file is unsupported, but leaving it out changes no other
// mechanism. It must use no ion at all: merely reading a concentration changes
// NEURON's reversal potential. Parsing may have stopped early, so this searches
// the text.
bool IsDispensable(const Module& module) {
  if (module.program.interface.kind == nmodl::MechanismKind::kArtificialCell) {
    return true;
  }
  if (module.ok() || module.has_faults) return false;
  return absl::c_none_of(module.sources, [](const auto& source) {
    return absl::StrContains(source.second, "_CURRENT") ||
           absl::StrContains(source.second, "USEION") ||
           absl::StrContains(source.second, "VOLTAGE_PROCESS");
  });
}

const Diagnostic& FirstError(const Module& module) {
  return *absl::c_find_if(module.diagnostics, [](const Diagnostic& each) {
    return each.severity == Severity::kError;
  });
}

// Takes out what is no membrane mechanism, unless nothing would remain.
absl::Status LeaveOutOthers(std::vector<Module>& modules,
                            std::vector<Diagnostic>* left_out) {
  if (modules.empty()) {
    return absl::InvalidArgumentError("every file is excluded");
  }
  const std::string first = modules.front().file;
  std::erase_if(modules, [](const Module& module) {
    return module.program.interface.name.text == "nothing";
  });
  if (modules.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        first, ": error: a file with SUFFIX nothing defines no mechanism"));
  }
  if (absl::c_all_of(modules, IsDispensable)) return absl::OkStatus();
  for (const Module& module : modules) {
    if (left_out == nullptr || !IsDispensable(module)) continue;
    Diagnostic& warning = left_out->emplace_back(FirstError(module));
    warning.severity = Severity::kWarning;
    warning.message = absl::StrCat(
        "this file is left out, as it has no current and ", warning.message);
    warning.hint = "exclude it, to load the others without this warning";
  }
  std::erase_if(modules, IsDispensable);
  return absl::OkStatus();
}

// Whether one of the files can see in which order they run: two write to ions,
// or one reads an ion's current while that is being summed.
bool IsOrderSeen(absl::Span<const Module> modules) {
  int writers = 0;
  for (const Module& module : modules) {
    bool writes = false;
    bool has_current = false;
    bool reads_current = false;
    for (const nmodl::Variable& variable : module.variables) {
      const auto& ion = variable.ion;
      const bool is_current =
          ion && ion->quantity == nmodl::IonQuantity::kCurrent;
      writes |= ion && ion->written && !is_current;
      has_current |= variable.current != nmodl::CurrentRole::kNone ||
                     (is_current && ion->written);
      reads_current |= is_current && ion->read;
    }
    if ((has_current && reads_current) || (writes && ++writers > 1)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool SortsBefore(const fs::path& a, const fs::path& b) {
  // Null if the locale is not installed, and then the shell compares bytes too.
  static auto* const users = newlocale(LC_COLLATE_MASK, "", nullptr);
  return users == nullptr
             ? a.filename() < b.filename()
             : strcoll_l(a.filename().c_str(), b.filename().c_str(), users) < 0;
}

absl::StatusOr<std::vector<fs::path>> FindModFiles(
    absl::Span<const fs::path> paths) {
  std::vector<fs::path> files;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      return absl::InvalidArgumentError(
          absl::StrCat(path.string(), ": error: ", error.message()));
    }
    std::vector<fs::path> found = {path};
    if (fs::is_directory(status)) {
      MF_ASSIGN_OR_RETURN(found, ModFilesIn(path));
    }
    for (const fs::path& file : found) {
      const fs::path real = fs::canonical(file, error);
      if (seen.insert(error ? file : real).second) files.push_back(file);
    }
  }
  return files;
}

absl::StatusOr<std::vector<Module>> ReadMembraneFiles(
    absl::Span<const fs::path> paths, absl::Span<const std::string> exclude,
    std::vector<Diagnostic>* left_out) {
  MF_ASSIGN_OR_RETURN(const std::vector<fs::path> files, FindModFiles(paths));
  if (files.empty()) return std::vector<Module>();
  MF_ASSIGN_OR_RETURN(std::vector<Module> modules, ReadAllBut(files, exclude));
  MF_RETURN_IF_ERROR(LeaveOutOthers(modules, left_out));
  if (!IsOrderSeen(modules)) return modules;
  for (auto first = modules.begin(); first != modules.end();) {
    // A file that was named by itself keeps its place.
    const auto last =
        std::find_if(first, modules.end(), [&](const Module& one) {
          return absl::c_linear_search(paths, fs::path(one.file)) ||
                 fs::path(one.file).parent_path() !=
                     fs::path(first->file).parent_path();
        });
    std::stable_sort(first, last, [](const Module& a, const Module& b) {
      return SortsBefore(a.file, b.file);
    });
    first = std::max(last, first + 1);
  }
  return modules;
}

void ClaimName(const Mechanism& mechanism,
               std::map<std::string, std::string>& files_by_name,
               std::vector<std::string>& errors) {
  const auto [first, is_new] =
      files_by_name.emplace(mechanism.name, mechanism.file);
  if (is_new) return;
  errors.push_back(ToString(mechanism.module->Diagnose(
      Severity::kError, mechanism.module->program.interface.name.location,
      absl::StrCat("'", mechanism.name, "' is already defined by ",
                   first->second),
      "rename one of the two, or load only one")));
}

}  // namespace mechfuse
