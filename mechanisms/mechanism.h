// A loaded mechanism: an NMODL file that has been parsed, checked and found to
// lower, together with the simulator whose meaning it takes.
#ifndef MECHFUSE_MECHANISMS_MECHANISM_H_
#define MECHFUSE_MECHANISMS_MECHANISM_H_

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/diagnostic.h"

namespace mechfuse {

namespace nmodl {
struct Module;
}  // namespace nmodl
struct LoweringCensus;

// Whose numbers a file gives (adr/0005).
enum class Semantics { kNeuron, kArbor };

absl::string_view Name(Semantics semantics);  // "neuron", "arbor".
// Parses "neuron" or "arbor". For "auto" it returns an empty optional.
absl::StatusOr<std::optional<Semantics>> SemanticsNamed(absl::string_view name);

enum class MechanismKind {
  kDensity,
  kPoint,
  kArtificialCell,
  kJunction,
  kVoltage,
  kReversalPotential,
};

// "density", "point", "artificial cell", "junction", "voltage", ...
absl::string_view Name(MechanismKind kind);

struct ParameterInfo {
  std::string name;
  double default_value = 0;  // As the simulator takes it; NEURON rounds.
  std::string unit;
  bool is_range = false;      // One value per instance, not one for all.
  std::optional<int> length;  // Of an array.
};

struct StateInfo {
  std::string name;
  std::string unit;
  std::optional<int> length;
};

struct IonInfo {
  std::string name;
  std::optional<double> valence;   // If the file states it.
  std::vector<std::string> reads;  // "eca", "cai", ...
  std::vector<std::string> writes;
};

// Cheap to copy.
struct Mechanism {
  std::string name;
  std::string file;
  MechanismKind kind = MechanismKind::kDensity;
  Semantics semantics = Semantics::kNeuron;
  std::string semantics_reason;  // "only NEURON accepts it: ...".
  std::vector<ParameterInfo> parameters;
  std::vector<StateInfo> states;
  std::vector<IonInfo> ions;  // In the order of the USEION lines.
  std::vector<std::string> pointers;
  std::vector<Diagnostic> warnings;
  std::shared_ptr<const nmodl::Module> module;
  std::shared_ptr<const LoweringCensus> census;
};

// The same mechanism under another name, with ions renamed from key to value:
// a second synapse of one type, or Arbor's `nernst` for calcium.
absl::StatusOr<Mechanism> Derive(
    const Mechanism& parent, absl::string_view name,
    const std::map<std::string, std::string>& ions = {});

struct LoadOptions {
  // If unset, a file that was written for one simulator gets that one's
  // meaning, and any other file gets `preferred`.
  std::optional<Semantics> semantics;
  // If this is unset too, the files that are loaded together all get one
  // meaning: Arbor's if one of them was written for Arbor, and else NEURON's.
  std::optional<Semantics> preferred;
  // Files that LoadMechanisms passes over, each given by its path, its name
  // with or without ".mod", or its mechanism's name.
  std::vector<std::string> exclude;
};

struct CheckResult {
  std::string file;
  std::vector<Diagnostic> diagnostics;  // Errors and warnings.
  std::optional<Mechanism> mechanism;   // Unless there is an error.

  bool ok() const { return mechanism.has_value(); }
};

// Parses, checks and lowers one file. An unreadable file is a diagnostic too.
CheckResult CheckFile(const std::filesystem::path& path,
                      const LoadOptions& options = {});
CheckResult CheckText(absl::string_view text,
                      absl::string_view file = "text.mod",
                      const LoadOptions& options = {});

// `paths` in order, each folder replaced by the .mod files (in any case)
// directly in it, sorted. A file named twice counts once. A missing path and a
// folder without such files are errors.
absl::StatusOr<std::vector<std::filesystem::path>> FindModFiles(
    absl::Span<const std::filesystem::path> paths);

// Loads the files of `paths`. Their order counts as NEURON's order of loading.
// A folder is sorted by the user's locale, as nrnivmodl sorts it, if its order
// can change a result. Fails with the errors of all files, or if two files
// define one name.
//
// Two kinds of file are left out. One has `SUFFIX nothing`, and holds only
// functions for NEURON's scripts. The other needs a feature that mechfuse
// lacks, but has no current and uses no ion, as a spike generator does. Each of
// the second kind adds a warning to `left_out`, if given.
absl::StatusOr<std::vector<Mechanism>> LoadMechanisms(
    absl::Span<const std::filesystem::path> paths,
    const LoadOptions& options = {},
    std::vector<Diagnostic>* left_out = nullptr);

absl::StatusOr<Mechanism> ParseMechanism(absl::string_view text,
                                         absl::string_view file = "text.mod",
                                         const LoadOptions& options = {});

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_MECHANISM_H_
