#include "mechfuse/mechanisms/arbor/live_library.h"

#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/fusion/collect.h"
#include "mechfuse/mechanisms/nmodl/module.h"
#include "mechfuse/runtime/build_id.h"
#include "mechfuse/runtime/cache.h"
#include "mechfuse/runtime/ctrl_c.h"

namespace mechfuse::arbor {
namespace {

// Regions that overlap at will can give a cell a group for each CV. Beyond this
// many, the smaller ones make do with the kernels of the others.
constexpr size_t kMaxGroupsPerCellGroup = 24;
constexpr absl::string_view kSymbolStem = "mechfuse_kernels_";

std::vector<abi::Field> FieldsOf(const std::vector<Field>& fields) {
  std::vector<abi::Field> result;
  for (const auto& [name, unit, value, bounds] : fields) {
    result.push_back(
        {name.c_str(), unit.c_str(), value, bounds.low, bounds.high});
  }
  return result;
}

template <typename T>
uint32_t Count(const std::vector<T>& items) {
  return static_cast<uint32_t>(items.size());
}

// The members of `group` with these sorted names; none unless all are there.
Group Named(const std::vector<std::string>& names, const Group& group) {
  Group part;
  for (const Type* type : group) {
    if (part.size() < names.size() && names[part.size()] == type->abi.name) {
      part.push_back(type);
    }
  }
  return part.size() == names.size() ? part : Group();
}

// Arbor's hooks have no other way to end a run.
template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  throw std::runtime_error(
      absl::StrCat("mechfuse: ", result.status().message()));
}

// The paths of a mechanism's files, by what does not depend on how they were
// reached: "" for its own, and for others the path from its folder.
std::map<std::string, std::string> FilesOf(const Mechanism& mechanism) {
  const std::string& own = mechanism.module->file;
  const std::string folder = own.substr(0, own.rfind('/') + 1);
  std::map<std::string, std::string> files;
  for (const auto& [file, text] : mechanism.module->sources) {
    files.emplace(file == own ? "" : absl::StripPrefix(file, folder), file);
  }
  return files;
}

// All of a mechanism that affects its code.
std::string CodeRecipeOf(const Mechanism& mechanism) {
  std::string recipe =
      absl::StrCat(mechanism.name, " ", Name(mechanism.semantics));
  for (const IonInfo& ion : mechanism.ions) {
    absl::StrAppend(&recipe, " ", ion.name);
  }
  for (const auto& [name, file] : FilesOf(mechanism)) {
    const std::string& text = mechanism.module->sources.at(file);
    absl::StrAppend(&recipe, "\n", name.size(), ":", name, text.size(), ":",
                    text);
  }
  return recipe;
}

}  // namespace

LiveType::LiveType(Mechanism source, Description described, Library& owner)
    : Type{described, {}, &owner},
      mechanism(std::move(source)),
      description(std::move(described)),
      globals_(FieldsOf(description.globals)),
      state_vars_(FieldsOf(description.state_vars)),
      parameters_(FieldsOf(description.parameters)),
      ions_(description.ions) {
  for (size_t k = 0; k < ions_.size(); ++k) {
    ions_[k].name = description.ion_names[k].c_str();
  }
  for (const std::string& noise : description.noises) {
    noises_.push_back({noise.c_str(), Count(noises_)});
  }
  abi = {abi::kVersion,
         "mechfuse",
         description.name.c_str(),
         description.kind,
         description.is_linear,
         description.has_post_events,
         globals_.data(),
         Count(globals_),
         state_vars_.data(),
         Count(state_vars_),
         parameters_.data(),
         Count(parameters_),
         ions_.data(),
         Count(ions_),
         noises_.data(),
         Count(noises_)};
}

std::vector<Mechanism> MechanismsOf(const Group& group) {
  std::vector<Mechanism> members;
  for (const Type* type : group) {
    members.push_back(static_cast<const LiveType*>(type)->mechanism);
  }
  return members;
}

std::string RecipeOf(const Mechanism& mechanism) {
  std::error_code error;
  const std::string file =
      std::filesystem::canonical(mechanism.module->file, error);
  return absl::StrCat(CodeRecipeOf(mechanism), "\n",
                      error ? mechanism.module->file : file);
}

LiveLibrary::LiveLibrary(MathMode math, std::vector<std::string> disable,
                         InstructionSet set,
                         std::optional<HostCompiler> compiler,
                         std::optional<GroupList> groups, Schedule schedule,
                         std::vector<std::string> nvrtc_folders)
    : math_(math),
      disable_(std::move(disable)),
      set_(set),
      compiler_(std::move(compiler)),
      groups_(std::move(groups)),
      schedule_(std::move(schedule)),
      gpu_(math, disable_, schedule_, std::move(nvrtc_folders)) {}

std::vector<Group> LiveLibrary::Offer(const std::vector<Group>& occurring) {
  if (!groups_) {
    return {
        occurring.begin(),
        occurring.begin() + std::min(occurring.size(), kMaxGroupsPerCellGroup)};
  }
  std::vector<Group> offered;
  for (const std::vector<std::string>& names : *groups_) {
    for (const Group& group : occurring) {
      const Group part = Named(names, group);
      if (!part.empty() && !absl::c_linear_search(offered, part)) {
        offered.push_back(part);
      }
    }
  }
  return offered;
}

const KernelSet& LiveLibrary::SetUp(const Type& type) {
  return *ValueOrThrow(Get({&type}, KernelSetKind::kSetUp));
}

std::vector<const KernelSet*> LiveLibrary::Steps(
    const std::vector<Group>& groups) {
  std::vector<Group> missing = groups;
  std::erase_if(missing, [&](const Group& group) {
    return SlotOf(group, KernelSetKind::kStep).progress != Progress::kUntried;
  });
  absl::c_stable_sort(missing, [](const Group& a, const Group& b) {
    return a.size() > b.size();
  });
  if (missing.size() > 1) {
    const CtrlCWatch ctrl_c;
    const auto get = [&](size_t k) -> absl::StatusOr<const KernelSet*> {
      MF_RETURN_IF_ERROR(ctrl_c.status());
      return Get(missing[k], KernelSetKind::kStep);
    };
    ValueOrThrow(fusion::Collect<const KernelSet*>(missing.size(), get));
  }
  std::vector<const KernelSet*> kernel_sets;
  for (const Group& group : groups) {
    kernel_sets.push_back(ValueOrThrow(Get(group, KernelSetKind::kStep)));
  }
  return kernel_sets;
}

void LiveLibrary::ForgetFailures() {
  const std::lock_guard lock(mutex_);
  for (auto& [key, slot] : slots_) {
    Progress failed = Progress::kFailed;
    slot.progress.compare_exchange_strong(failed, Progress::kUntried);
  }
}

LiveLibrary::Slot& LiveLibrary::SlotOf(const Group& group, KernelSetKind kind) {
  const std::lock_guard lock(mutex_);
  Slot& slot = slots_[{group, kind}];
  if (slot.progress != Progress::kCompiled &&
      std::exchange(slot.process, getpid()) != getpid()) {
    slot.mutex = &slot_mutexes_.emplace_back();
  }
  return slot;
}

absl::StatusOr<const KernelSet*> LiveLibrary::Get(const Group& group,
                                                  KernelSetKind kind) {
  Slot& slot = SlotOf(group, kind);
  if (slot.progress == Progress::kCompiled) return &slot.compiled->get();
  // Before the lock, so that the threads behind an interrupted one give up too.
  const CtrlCWatch ctrl_c;
  const std::lock_guard lock(*slot.mutex);
  if (slot.progress == Progress::kUntried) {
    MF_RETURN_IF_ERROR(Fill(slot, MechanismsOf(group), kind));
  }
  if (slot.compiled) return &slot.compiled->get();
  return slot.interpreted ? &slot.interpreted->get() : nullptr;
}

absl::Status LiveLibrary::Fill(Slot& slot,
                               const std::vector<Mechanism>& members,
                               KernelSetKind kind) {
  absl::StatusOr<std::unique_ptr<fusion::OwnedKernelSet>> compiled =
      Compile(members, kind, disable_);
  if (compiled.ok()) {
    slot.compiled = *std::move(compiled);
    slot.progress = Progress::kCompiled;
    return absl::OkStatus();
  }
  // The user wants the run to end, not to go on slowly.
  if (absl::IsCancelled(compiled.status())) return compiled.status();
  WarnOnce(members.size() > 1
               ? "cannot compile a group, whose mechanisms run apart"
               : "cannot compile a mechanism, which is interpreted and far "
                 "slower",
           compiled.status().message());
  if (members.size() == 1 && !slot.interpreted) {
    MF_ASSIGN_OR_RETURN(
        fusion::KernelGraphs graphs,
        OptimizeKernels(members, kind, {.math = MathMode::kStrict}));
    slot.interpreted =
        std::make_unique<fusion::OwnedKernelSet>(std::move(graphs));
  }
  slot.progress = Progress::kFailed;
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<fusion::OwnedKernelSet>> LiveLibrary::Compile(
    const std::vector<Mechanism>& members, KernelSetKind kind,
    const std::vector<std::string>& disable) {
  if (!compiler_) return absl::FailedPreconditionError("there is no compiler");
  const bool is_step = kind == KernelSetKind::kStep;
  std::vector<std::string> names;
  std::vector<std::string> files;
  for (const Mechanism& member : members) {
    names.push_back(member.name);
    for (const auto& [name, file] : FilesOf(member)) files.push_back(file);
  }
  const trace::Scope traced(trace::Kind(
      "prepare",
      absl::StrCat(is_step ? "step " : "set-up ", absl::StrJoin(names, ", ")),
      names));
  const InstructionSet set = is_step ? set_ : InstructionSet::kScalar;
  const Schedule schedule = is_step ? schedule_ : Schedule();
  const auto make_source = [&]() -> absl::StatusOr<std::string> {
    MF_ASSIGN_OR_RETURN(
        fusion::KernelGraphs graphs,
        OptimizeKernels(members, kind, Scheduled(schedule, {.math = math_}),
                        disable));
    return fusion::SourceOfKernels(
        {&graphs, 1}, {set, std::string(kSymbolStem), schedule.interleave,
                       /*is_exported=*/true, files});
  };
  // With the build's id, a warm start needs neither lowering nor optimising.
  HostCompiler::Words recipe = {BuildId(), std::string(Name(set)),
                                std::string(is_step ? Name(math_) : "set-up"),
                                ToString(schedule),
                                is_step ? absl::StrJoin(disable, ",") : ""};
  for (const Mechanism& member : members) {
    recipe.push_back(CodeRecipeOf(member));
  }
  if (recipe.front().empty()) {
    MF_ASSIGN_OR_RETURN(const std::string source, make_source());
    recipe.front() = WithoutCommentLines(source);
  }
  const std::string symbol = absl::StrCat(kSymbolStem, 0);
  MF_ASSIGN_OR_RETURN(
      HostCompiler::Loaded loaded,
      compiler_->Load(recipe, CpuFlags(set), make_source, symbol));
  if (!loaded.is_cached) {
    WarnOnce("cannot write to the cache, so each run compiles again",
             absl::StrCat("set MECHFUSE_CACHE_DIR to a folder other than '",
                          CacheFolder().string(), "'"));
  }
  const auto make_plain = [=, this] {
    std::vector<std::string> skipped = disable;
    skipped.emplace_back(kGuardingPass);
    return Compile(members, kind, skipped);
  };
  return std::make_unique<fusion::OwnedKernelSet>(std::move(loaded.library),
                                                  symbol, files, make_plain);
}

// Arbor's threads cannot issue Python's warnings.
void LiveLibrary::WarnOnce(const std::string& topic,
                           absl::string_view details) {
  const std::lock_guard lock(mutex_);
  if (!warned_.insert(topic).second) return;
  std::cerr << absl::StrCat("mechfuse: warning: ", topic, ": ", details, "\n");
}

}  // namespace mechfuse::arbor
