#include "mechfuse/mechanisms/arbor/live_catalogue.h"

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/arbor/host/hooks.h"
#include "mechfuse/mechanisms/arbor/live_library.h"
#include "mechfuse/runtime/cache.h"
#include "mechfuse/runtime/eviction.h"
#include "mechfuse/runtime/instruction_setting.h"

namespace mechfuse::arbor {
namespace {

// Arbor passes a hook nothing that tells its mechanism, so each mechanism needs
// an `init` function of its own. It takes a slot, and never gives that back.
constexpr size_t kInitSlots = 4096;

std::array<const LiveType*, kInitSlots> type_in_slot;

// The first half of the numbers is for the CPU, and the second for GPUs.
[[gnu::noinline]] void InitializeSlot(abi::Pack* pack, size_t number) {
  (number < kInitSlots ? Initialize : InitializeOnGpu)(
      *type_in_slot[number % kInitSlots], pack);
}

template <size_t kNumber>
void InitializeSlot(abi::Pack* pack) {
  InitializeSlot(pack, kNumber);
}

template <size_t... kNumber>
abi::Method* InitializerOf(size_t number, std::index_sequence<kNumber...>) {
  static constexpr abi::Method* kAll[] = {InitializeSlot<kNumber>...};
  return kAll[number];
}

abi::Method* InitializerOf(size_t number) {
  return InitializerOf(number, std::make_index_sequence<2 * kInitSlots>());
}

// Catalogues with equal options share a library, and equal mechanisms a slot.
struct InitSlots {
  std::mutex mutex;
  std::map<std::string, std::unique_ptr<LiveLibrary>> libraries;
  std::map<std::pair<Library*, std::string>, size_t> slots;
};

struct PendingCatalogue {
  std::vector<size_t> slots;
  std::vector<abi::Entry> entries;
  size_t types_given = 0;
  size_t cpus_given = 0;
  size_t gpus_given = 0;
  std::optional<abi::Interface> cpu;
  std::optional<abi::Interface> gpu;
};

thread_local PendingCatalogue pending;

constexpr abi::Entry kNextEntry = {
    [] { return type_in_slot[pending.slots.at(pending.types_given++)]->abi; },
    [] {
      pending.cpu =
          CpuInterface(InitializerOf(pending.slots.at(pending.cpus_given++)));
      return &*pending.cpu;
    },
    [] {
      pending.gpu = GpuInterface(
          InitializerOf(kInitSlots + pending.slots.at(pending.gpus_given++)));
      return &*pending.gpu;
    },
};

absl::StatusOr<std::optional<HostCompiler>> ChooseCompiler(
    std::vector<std::string>& warnings) {
  absl::StatusOr<HostCompiler> compiler = HostCompiler::Find();
  if (compiler.ok()) {
    compiler->Remember();
    return *std::move(compiler);
  }
  if (absl::IsCancelled(compiler.status())) return compiler.status();
  warnings.push_back(absl::StrCat(
      "mechanisms that are not in the cache will be interpreted, which is far "
      "slower: ",
      compiler.status().message()));
  compiler = HostCompiler::Remembered();
  if (compiler.ok()) return *std::move(compiler);
  return std::nullopt;
}

std::optional<GroupList> NamesOfGroups(const Contents& contents) {
  if (!contents.groups) return std::nullopt;
  GroupList groups;
  for (const std::vector<int>& group : *contents.groups) {
    std::vector<std::string>& names = groups.emplace_back();
    for (const int k : group) names.push_back(contents.mechanisms[k].name);
  }
  return groups;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> StageCatalogue(
    absl::Span<const Mechanism> mechanisms, const CatalogueOptions& options) {
  pending = {};
  MF_ASSIGN_OR_RETURN(const Contents contents,
                      GatherContents(mechanisms, options));
  MF_ASSIGN_OR_RETURN(const InstructionSet set, InstructionSetToRun());
  std::vector<std::string> warnings;
  MF_ASSIGN_OR_RETURN(const std::optional<HostCompiler> compiler,
                      ChooseCompiler(warnings));
  MF_RETURN_IF_ERROR(CacheLimit().status());
  const std::optional<GroupList> groups = NamesOfGroups(contents);
  std::string key = absl::StrJoin(
      {Name(options.math), Name(set), absl::string_view(CacheFolder().native()),
       absl::string_view(compiler ? compiler->version() : std::string()),
       absl::string_view(warnings.empty() ? "compiles" : "")},
      "\n");
  const std::set disable(options.disable.begin(), options.disable.end());
  absl::StrAppend(&key, "\n", absl::StrJoin(disable, ","));
  Schedule schedule = options.schedule;
  schedule.origin.clear();  // No code depends on it.
  absl::StrAppend(&key, "\n", ToString(schedule), TunedTarget(options));
  for (const auto& names : groups.value_or(GroupList{{"*"}})) {
    absl::StrAppend(&key, "\n", absl::StrJoin(names, ","));
  }

  static auto* const taken = new InitSlots;
  const std::lock_guard lock(taken->mutex);
  std::unique_ptr<LiveLibrary>& library = taken->libraries[key];
  if (library == nullptr) {
    library = std::make_unique<LiveLibrary>(
        options.math, std::vector(disable.begin(), disable.end()), set,
        compiler, groups, schedule, options.nvrtc_folders);
    library->set_tuned_for(TunedTarget(options));
  }
  library->ForgetFailures();
  std::vector<size_t> slots;
  for (size_t k = 0; k < contents.mechanisms.size(); ++k) {
    const auto [slot, is_new] = taken->slots.try_emplace(
        {library.get(), RecipeOf(contents.mechanisms[k])}, taken->slots.size());
    if (slot->second >= kInitSlots) {
      taken->slots.erase(slot);
      return absl::ResourceExhaustedError(absl::StrCat(
          "one process can give Arbor ", kInitSlots,
          " different mechanisms; vary parameters instead of files, or start a "
          "new process"));
    }
    if (is_new) {
      type_in_slot[slot->second] = new LiveType(
          contents.mechanisms[k], contents.descriptions[k], *library);
    }
    slots.push_back(slot->second);
  }
  pending = {slots, std::vector(slots.size(), kNextEntry)};
  return warnings;
}

absl::Span<const abi::Entry> StagedEntries() {
  pending.types_given = 0;
  pending.cpus_given = 0;
  pending.gpus_given = 0;
  return pending.entries;
}

}  // namespace mechfuse::arbor
