#include "mechfuse/mechanisms/neuron/kernel_library.h"

#include <atomic>
#include <cstdio>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "mechfuse/codegen/cpu/generator.h"
#include "mechfuse/graph/analysis/guard.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/mechanisms/fusion/embedded_sources.h"
#include "mechfuse/mechanisms/neuron/step_graphs.h"
#include "mechfuse/runtime/build_id.h"
#include "mechfuse/runtime/cache.h"
#include "mechfuse/runtime/ctrl_c.h"
#include "mechfuse/runtime/thread_pool.h"

namespace mechfuse::nrn {
namespace {

constexpr EmbeddedFile kInsideFiles[] = {
#include "neuron_inside.inc"
};

constexpr char kKernelStem[] = "mechfuse_kernels_";
constexpr char kKernelSymbol[] = "mechfuse_kernels_0";
constexpr char kRefusalSymbol[] = "mechfuse_refusal";

void Announce(absl::string_view what) {
  std::fputs(absl::StrCat("mechfuse: compiling ", what, "\n").c_str(), stderr);
}

}  // namespace

absl::StatusOr<SharedLibrary> KernelLibrary::LoadInside(
    const Installation& neuron, absl::string_view folder,
    const std::string& symbol) const {
  const std::string prefix = absl::StrCat("mechanisms/neuron/", folder, "/");
  std::vector<absl::string_view> names;
  for (const EmbeddedFile& file : kInsideFiles) {
    absl::string_view name = file.name;
    if (absl::ConsumePrefix(&name, prefix) && absl::EndsWith(name, ".cc") &&
        !absl::StrContains(name, "/")) {
      names.push_back(file.name);
    }
  }
  const std::string source = fusion::HostText(names, kInsideFiles);
  HostCompiler::Words flags = CompilerFlags(set_);
  flags.insert(flags.end(),
               {"-O2", "-w", "-DNDEBUG", "-fno-access-control", "-isystem",
                neuron.prefix + "/include", "-Wl,--no-as-needed",
                "-L" + neuron.prefix + "/lib", "-lnrniv"});
  const auto make_source = [&]() -> const std::string& {
    Announce(absl::StrCat("the ", folder == "inside" ? "link to" : "solver for",
                          " NEURON ", neuron.release,
                          "; later runs take all code from the cache"));
    return source;
  };
  MF_ASSIGN_OR_RETURN(
      HostCompiler::Loaded loaded,
      compiler_.Load({neuron.release, source}, flags, make_source, symbol));
  return std::move(loaded.library);
}

std::vector<absl::StatusOr<const fusion::KernelSet*>> KernelLibrary::Get(
    absl::Span<const Recipe> recipes) {
  // The cache is tried first, so that a warm start needs no thread.
  Missing missing;
  std::vector<Loaded*> slots;
  for (const Recipe& recipe : recipes) {
    const auto [entry, is_new] = loaded_.try_emplace(KeyOf(recipe));
    Loaded& loaded = *slots.emplace_back(&entry->second);
    if (!is_new && !absl::IsCancelled(loaded.status())) continue;
    loaded = Load(recipe, [] { return absl::NotFoundError(""); });
    if (absl::IsNotFound(loaded.status())) {
      missing.emplace_back(&recipe, &loaded);
    }
  }
  if (!missing.empty()) Compile(missing);
  std::vector<absl::StatusOr<const fusion::KernelSet*>> results;
  for (const Loaded* loaded : slots) {
    if (loaded->ok()) {
      results.emplace_back(&(**loaded)->get());
    } else {
      results.emplace_back(loaded->status());
    }
  }
  return results;
}

void KernelLibrary::Compile(const Missing& missing) const {
  const CtrlCWatch ctrl_c;
  std::atomic<int> started = 0;
  ForEachInParallel(MaxParallelCompiles(), std::ssize(missing), [&](int64_t k) {
    const Recipe& recipe = *missing[k].first;
    const int number = ++started;
    *missing[k].second = Load(recipe, [&] {
      MF_RETURN_IF_ERROR(ctrl_c.status());
      Announce(absl::StrCat(NameOf(recipe), " (", number, " of ",
                            missing.size(), ")"));
      return absl::OkStatus();
    });
  });
}

// With the build's id, a warm start needs neither lowering nor optimising.
HostCompiler::Words KernelLibrary::KeyOf(const Recipe& recipe) const {
  static const auto* const build = new std::string(BuildId());
  HostCompiler::Words key = {*build, "NEURON", std::string(Name(set_)),
                             std::string(Name(math_))};
  for (const auto& [source, variant] : recipe) {
    const Mechanism& mechanism = source->mechanism;
    key.push_back(absl::StrCat(
        mechanism.name, " ", mechanism.file, " ",
        source->module().is_thread_safe, variant.is_variable_step,
        variant.is_second_order, variant.uses_tables, source->text));
  }
  return key;
}

KernelLibrary::Loaded KernelLibrary::Load(
    const Recipe& recipe, absl::FunctionRef<absl::Status()> announce,
    const std::vector<std::string>& disable) const {
  const trace::Scope traced(trace::Kind("prepare", "step " + NameOf(recipe)));
  HostCompiler::Words key = KeyOf(recipe);
  key.insert(key.end(), disable.begin(), disable.end());
  if (key.front().empty()) {
    MF_ASSIGN_OR_RETURN(key.front(), SourceOf(recipe, disable));
  }
  const auto make_source = [&]() -> absl::StatusOr<std::string> {
    MF_RETURN_IF_ERROR(announce());
    return SourceOf(recipe, disable);
  };
  MF_ASSIGN_OR_RETURN(HostCompiler::Loaded loaded,
                      compiler_.Load(key, CpuFlags(set_), make_source, ""));
  if (const char* refusal = loaded.library.Find<char>(kRefusalSymbol)) {
    return absl::UnimplementedError(refusal);
  }
  if (loaded.library.Find<char>(kKernelSymbol) == nullptr) {
    return absl::InternalError("the compiled library has no kernels");
  }
  const auto make_plain = [this, recipe] {
    const auto announce_plain = [&] {
      Announce(NameOf(recipe) + " again, without a guard that keeps failing");
      return absl::OkStatus();
    };
    return Load(recipe, announce_plain, {kGuardingPass});
  };
  return std::make_unique<fusion::OwnedKernelSet>(
      std::move(loaded.library), kKernelSymbol, std::vector<std::string>(),
      make_plain);
}

absl::StatusOr<std::string> KernelLibrary::SourceOf(
    const Recipe& recipe, const std::vector<std::string>& disable) const {
  const PassSettings settings{.math = math_};
  const absl::StatusOr<fusion::KernelGraphs> graphs =
      recipe.empty() ? OptimizeIon(settings)
                     : OptimizeStep(recipe, settings, disable);
  if (absl::IsUnimplemented(graphs.status())) {
    return absl::StrCat(
        R"(extern "C" [[gnu::visibility("default")]] const char )",
        kRefusalSymbol, "[] = ", fusion::Quoted(graphs.status().message()),
        ";");
  }
  MF_RETURN_IF_ERROR(graphs.status());
  return fusion::SourceOfKernels(
      {&*graphs, 1}, {.set = set_, .stem = kKernelStem, .is_exported = true});
}

std::string NameOf(const Recipe& recipe) {
  if (recipe.empty()) return "ions";
  return absl::StrJoin(recipe, ", ",
                       [](std::string* text, const Ingredient& member) {
                         text->append(member.source->mechanism.name);
                       });
}

}  // namespace mechfuse::nrn
