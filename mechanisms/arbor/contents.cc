#include "mechfuse/mechanisms/arbor/contents.h"

#include <map>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/codegen/common/embedded_files.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/abi_model.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse::arbor {
namespace {

// The names in arbor.default_catalogue().
constexpr char kArborsDefaults[] =
    "decay exp2syn expsyn expsyn_curr expsyn_stdp gj hh inject "
    "inject_norm_amount inject_norm_concentration kamt kdrmt nax nernst pas "
    "v_clamp v_limit";

constexpr EmbeddedFile kBuiltInFiles[] = {
#include "arbor_builtin.inc"
};

// They stand in for Arbor's mechanisms of the same names.
absl::StatusOr<std::vector<Mechanism>> BuiltInMechanisms() {
  std::vector<Mechanism> mechanisms;
  for (const EmbeddedFile& file : kBuiltInFiles) {
    MF_ASSIGN_OR_RETURN(
        mechanisms.emplace_back(),
        ParseMechanism(
            file.text,
            absl::StrCat("<mechfuse>", file.name.substr(file.name.rfind('/'))),
            {.semantics = Semantics::kArbor}));
  }
  return mechanisms;
}

// See host/checkpoint.h. Arbor would not merge the instances of a mechanism
// that has a random variable, and on a GPU it would spend launches on one.
void AddIdleNoise(const CatalogueOptions& options, Description& description) {
  if (options.arbor_has_gpu || !options.cuda_architectures.empty() ||
      !description.noises.empty() ||
      (description.kind == abi::Kind::kPoint && description.is_linear)) {
    return;
  }
  description.noises = {"idle"};
  description.has_idle_noise = true;
}

// Kernels may be optimised as late as a simulation's first step, where a wrong
// name would pass for a failure to compile.
absl::Status CheckPassNames(const std::vector<std::string>& disable) {
  if (disable.empty()) return absl::OkStatus();
  OptimizeOptions options;
  options.passes.emplace();
  options.disable = disable;
  return AutoOptimize(Graph("empty"), options).status();
}

absl::StatusOr<std::vector<int>> Resolve(const std::vector<std::string>& group,
                                         const Contents& contents) {
  const auto refuse = [&](const auto&... pieces) {
    return absl::InvalidArgumentError(absl::StrCat(
        "in the group ", absl::StrJoin(group, ","), ": ", pieces...));
  };
  std::vector<std::string> names;
  for (const Mechanism& known : contents.mechanisms) {
    names.push_back(known.name);
  }
  std::vector<int> positions;
  for (const std::string& derived : group) {
    const std::string name = derived.substr(0, derived.find('/'));
    const auto found = absl::c_find(names, name);
    if (found == names.end()) {
      return refuse("there is no mechanism '", name, "'; ",
                    DidYouMean(name, names, "add its file"));
    }
    const int k = positions.emplace_back(found - names.begin());
    if (contents.descriptions[k].kind != abi::Kind::kDensity) {
      return refuse("'", name, "' is a ", Name(contents.mechanisms[k].kind),
                    " mechanism, and only density mechanisms are fused");
    }
    if (!contents.descriptions[k].unfusable_reason.empty()) {
      return refuse("'", name, "' must run alone: ",
                    contents.descriptions[k].unfusable_reason);
    }
  }
  absl::c_sort(positions);
  return positions;
}

}  // namespace

std::vector<Mechanism> Contents::MembersOf(
    const std::vector<int>& group) const {
  std::vector<Mechanism> members;
  for (const int k : group) members.push_back(mechanisms[k]);
  return members;
}

absl::StatusOr<Contents> GatherContents(absl::Span<const Mechanism> mechanisms,
                                        const CatalogueOptions& options) {
  MF_RETURN_IF_ERROR(CheckPassNames(options.disable));
  std::map<std::string, Mechanism> by_name;
  for (const Mechanism& mechanism : mechanisms) {
    const auto [other, is_new] = by_name.emplace(mechanism.name, mechanism);
    if (is_new) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("'", mechanism.name, "' is defined by both ",
                     other->second.file, " and ", mechanism.file));
  }
  if (options.with_built_ins) {
    MF_ASSIGN_OR_RETURN(const std::vector<Mechanism> own, BuiltInMechanisms());
    for (const Mechanism& mechanism : own) {
      if (absl::c_linear_search(options.withheld, mechanism.name)) continue;
      by_name.emplace(mechanism.name, mechanism);
    }
  }
  for (const std::string& name : options.withheld) {
    if (options.with_built_ins || !nmodl::IsOneOf(name, kArborsDefaults)) {
      continue;
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "'", name,
        "' is left out, so Arbor's default catalogue would silently supply "
        "another mechanism of that name; mend its file, or do not name it"));
  }
  if (by_name.empty()) {
    return absl::InvalidArgumentError("a catalogue needs a mechanism");
  }
  Contents contents;
  std::vector<std::string> errors;
  for (const auto& [name, mechanism] : by_name) {
    absl::StatusOr<AbiModel> abi = LowerForAbi({mechanism});
    if (!abi.ok()) {
      errors.emplace_back(abi.status().message());
      continue;
    }
    contents.mechanisms.push_back(mechanism);
    contents.descriptions.push_back(std::move(abi->members.front()));
    AddIdleNoise(options, contents.descriptions.back());
  }
  if (!errors.empty()) {
    return absl::InvalidArgumentError(absl::StrJoin(errors, "\n"));
  }
  if (!options.groups) return contents;
  contents.groups.emplace();
  for (const std::vector<std::string>& names : *options.groups) {
    MF_ASSIGN_OR_RETURN(std::vector<int> group, Resolve(names, contents));
    if (group.size() > 1 && !absl::c_linear_search(*contents.groups, group)) {
      contents.groups->push_back(std::move(group));
    }
  }
  return contents;
}

std::string TunedTarget(const CatalogueOptions& options) {
  const auto found = options.schedule.origin.find("target");
  return found == options.schedule.origin.end() ? "" : found->second;
}

}  // namespace mechfuse::arbor
