#include "mechfuse/mechanisms/neuron/host.h"

#include <algorithm>
#include <cfenv>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/neuron/check.h"
#include "mechfuse/runtime/instruction_setting.h"

namespace mechfuse::nrn {
namespace {

// These two types are NEURON's cable itself.
constexpr int kCapacitance = 3;
constexpr int kExtracellular = 5;

// Threads with unlike cells can each have groups of their own. Beyond this many
// different ones, the smaller make do with their members' kernels.
constexpr size_t kMaxGroups = 24;
// A check may fail for a passing cause, such as a stale TABLE.
constexpr int kMaxFailedChecks = 4;
// A model is tiny unless some mechanism has this many instances.
constexpr int kLeastInstances = 4;
// NEURON is faster on a shorter list than this of an ion, or of one cell with
// local steps.
constexpr int kLeastPart = 8;

constexpr char kInstallSolver[] = "mechfuse_install_solver";

absl::StatusOr<HostCompiler> ChooseCompiler() {
  absl::StatusOr<HostCompiler> compiler = HostCompiler::Find();
  if (compiler.ok()) compiler->Remember();
  if (compiler.ok() || absl::IsCancelled(compiler.status())) return compiler;
  const absl::StatusOr<HostCompiler> remembered = HostCompiler::Remembered();
  return remembered.ok() ? remembered : compiler;
}

// NEURON keeps addresses of these libraries, so they stay for good.
const SharedLibrary& KeepLoaded(SharedLibrary library) {
  static auto* const libraries = new std::deque<SharedLibrary>;
  return libraries->emplace_back(std::move(library));
}

Recipe RecipeOf(absl::Span<Placement* const> group) {
  Recipe recipe;
  for (const Placement* placement : group) {
    recipe.push_back(placement->member->ingredient());
  }
  return recipe;
}

std::string FirstLine(absl::string_view text) {
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Host>> Host::Start(HostOptions options) {
  MF_ASSIGN_OR_RETURN(const InstructionSet set, InstructionSetToRun());
  MF_ASSIGN_OR_RETURN(HostCompiler compiler, ChooseCompiler());
  KernelLibrary library(std::move(compiler), set, options.math);
  MF_ASSIGN_OR_RETURN(
      SharedLibrary bridge,
      library.LoadInside(options.neuron, "inside", kSimulatorSymbol));
  auto& simulator = *static_cast<Simulator*>(
      KeepLoaded(std::move(bridge)).Find<void*()>(kSimulatorSymbol)());
  return std::unique_ptr<Host>(
      new Host(std::move(options), std::move(library), simulator));
}

Host::Host(HostOptions options, KernelLibrary library, Simulator& simulator)
    : options_(std::move(options)),
      library_(std::move(library)),
      simulator_(simulator),
      neuron_((simulator.Start(*this), simulator.variables())) {
  GuardFailures().Read(/*clear=*/true);
  StartSolver();
}

Host::~Host() {
  if (solver_) solver_->Find<void()>("mechfuse_remove_solver")();
  simulator_.Stop();
}

void Host::StartSolver() {
  if (options_.exclude.contains("solver")) {
    solver_refusal_ = "it is excluded";
    return;
  }
  absl::StatusOr<SharedLibrary> solver =
      library_.LoadInside(options_.neuron, "inside/solver", kInstallSolver);
  if (!solver.ok()) {
    solver_refusal_ = FirstLine(solver.status().message());
    return;
  }
  solver_ = KeepLoaded(*std::move(solver));
  solver_refusal_ = solver_->Find<const char*()>(kInstallSolver)();
}

void Host::AfterInitialization() {
  stage_ = Stage::kRunning;
  profile_.Interrupt();
  simulator_.WithToken(
      [](void* host, const void* token) {
        static_cast<Host*>(host)->Prepare(/*is_fresh=*/true, token);
      },
      this);
}

void Host::BeforeSteps(const void* token) {
  if (stage_ == Stage::kAnnounced) {
    stage_ = Stage::kInitializing;
    profile_.Interrupt();
  } else if (*neuron_.is_variable_step == 0) {
    stage_ =
        Stage::kRunning;  // An error may have cut the initialisation short.
  }
  // A kernel computes in idle lanes, and on both sides of a branch.
  traps_errors_ = fegetexcept() > 0;
  Survey(token);
  bool needs_work = Present() != planned_;
  for (Member* member : present_) {
    List first = member->lists().front();
    first.token = token;
    simulator_.CheckTables(first);
    if (member->source() == nullptr || !member->source()->has_tables) continue;
    member->tables.NoteNeuronsCheck();
    needs_work |= member->kernels != nullptr && !member->tables.AreCurrent();
  }
  if (needs_work && stage_ == Stage::kRunning &&
      *neuron_.is_variable_step == 0) {
    Prepare(/*is_fresh=*/false, token);
  }
}

void Host::Run(Hook hook, const List& list) {
  if (Present() != planned_ && hook == kCurrents && list.is_in_cvode &&
      stage_ == Stage::kRunning && *neuron_.thread_count == 1) {
    Prepare(/*is_fresh=*/false, list.token);
  }
  if (Present() != planned_ || traps_errors_) {
    return simulator_.CallOriginal(hook, list, 0);
  }
  const auto run = [&] {
    const int done = plans_[list.thread].Run(hook, list);
    if (done < list.count) simulator_.CallOriginal(hook, list, done);
  };
  if (list.thread != 0) return run();
  if (hook == kCurrents && list.type == first_type_ &&
      list.offset == first_offset_) {
    profile_.Tick();
  }
  if (!profile_.is_timing()) return run();
  const Profile::Clock::time_point start = Profile::Clock::now();
  run();
  profile_.Add(list.type, start);
}

bool Host::HasSlopes(int type, int thread) {
  return Present() != planned_ || traps_errors_ ||
         plans_[thread].HasSlopes(type);
}

void Host::Prepare(bool is_fresh, const void* token) {
  Survey(token);
  bool needs_groups = LoadKernels(is_fresh) || Present() != planned_;
  if (needs_groups) Plan();
  for (ThreadPlan& plan : plans_) {
    if (is_fresh) plan.TryAgain();
  }
  if (traps_errors_) return;
  for (Member* member : present_) {
    needs_groups |= Verify(*member, is_fresh, token);
  }
  if (needs_groups) Fuse(token);
}

void Host::Survey(const void* token) {
  if (std::exchange(surveyed_at_, *neuron_.structure_changes) == surveyed_at_) {
    return;
  }
  std::map<int, std::vector<List>> by_type;
  lists_.assign(*neuron_.thread_count, {});
  for (int thread = 0; thread < std::ssize(lists_); ++thread) {
    for (int position = 0;; ++position) {
      const List list = simulator_.ListAt(thread, position, token);
      if (list.count == 0) break;
      if (list.type == kCapacitance || list.type == kExtracellular) continue;
      lists_[thread].push_back(list);
      by_type[list.type].push_back(list);
    }
  }
  present_.clear();
  is_tiny_ = true;
  for (auto& [type, lists] : by_type) {
    simulator_.Attach(type);
    Member& member = members_.try_emplace(type, simulator_, type).first->second;
    member.Locate(std::move(lists));
    present_.push_back(&member);
    is_tiny_ &= member.instances() < kLeastInstances;
  }
}

// With almost empty vectors, a kernel keeps up with NEURON's formulas, but not
// with its tables or with the little that CVODE's hooks do.
bool Host::WouldLose(const Member& member) const {
  return is_tiny_ &&
         (*neuron_.is_variable_step != 0 || member.WantedVariant().uses_tables);
}

// A mechanism's whole list is worth a call even if it is short, since it may
// belong to a group.
int Host::LeastCountOf(const Member& member) const {
  int least = kLeastPart;
  if (WouldLose(member) || member.info().is_ion) return least;
  for (const List& list : member.lists()) least = std::min(least, list.count);
  return least;
}

// Returns whether any member has other kernels than before.
bool Host::LoadKernels(bool retries) {
  std::vector<Member*> wanting;
  std::vector<Recipe> recipes;
  bool has_changed = false;
  for (Member* member : present_) {
    if (WouldLose(*member)) {
      has_changed |= member->kernels != nullptr;
      member->Reset();
      continue;
    }
    const Variant variant = member->WantedVariant();
    const bool is_settled =
        member->kernels != nullptr ||
        (!member->reason.empty() && !(retries && member->was_interrupted));
    if (std::exchange(member->variant, variant) == variant && is_settled) {
      continue;
    }
    has_changed = true;
    member->Reset();
    const StepSource* source = member->source();
    if (options_.exclude.contains(member->info().name)) {
      member->reason = "it is excluded";
    } else if (source == nullptr && !member->info().is_ion) {
      member->reason =
          "NEURON has no NMODL text for it, as with a Channel Builder's or "
          "`nrnivmodl -nmodl`";
    } else if (source != nullptr && !source->Refusal(variant).ok()) {
      member->reason = std::string(source->Refusal(variant).message());
    } else {
      wanting.push_back(member);
      recipes.push_back(source != nullptr ? Recipe{member->ingredient()}
                                          : Recipe());
    }
  }
  const auto kernels = library_.Get(recipes);
  for (size_t k = 0; k < kernels.size(); ++k) {
    const absl::Status& status = kernels[k].status();
    wanting[k]->kernels = kernels[k].value_or(nullptr);
    wanting[k]->reason = FirstLine(status.message());
    wanting[k]->was_interrupted = absl::IsCancelled(status);
    NoteFailure(recipes[k], status);
  }
  return has_changed;
}

void Host::Plan() {
  plans_.clear();
  first_type_ = -1;
  for (const std::vector<List>& lists : lists_) {
    ThreadPlan& plan = plans_.emplace_back(simulator_);
    for (const List& list : lists) {
      Member& member = members_.at(list.type);
      if (const absl::Status added = plan.Add(member, list); !added.ok()) {
        member.Reset();
        member.reason = std::string(added.message());
      }
      if (list.thread == 0 && first_type_ < 0 &&
          member.info().has_hook[kCurrents] &&
          list.count >= LeastCountOf(member)) {
        first_type_ = list.type;
        first_offset_ = list.offset;
      }
    }
  }
  for (Member* member : present_) {
    if (WouldLose(*member)) first_type_ = -1;  // Its hooks cannot be timed.
    simulator_.SetLeastCount(member->type(), LeastCountOf(*member));
    const Unit* unit = plans_[member->lists().front().thread].UnitOf(*member);
    const Job* fill = unit != nullptr ? unit->jobs[kInit].get() : nullptr;
    member->tables.AimInputs(fill != nullptr ? fill->Inputs()
                                             : std::vector<Address>());
  }
  planned_ = Present();
  profile_.Clear();
}

// Returns whether the verdict has changed.
bool Host::Verify(Member& member, bool is_fresh, const void* token) {
  if (member.kernels == nullptr) return false;
  const Unit& unit = *plans_[member.lists().front().thread].UnitOf(member);
  bool is_due = !member.is_verified &&
                (member.failed_checks == 0 ||
                 (is_fresh && member.failed_checks < kMaxFailedChecks));
  if (member.source() != nullptr && member.source()->has_tables) {
    is_due |= member.tables.IsCheckDue(is_fresh);
    is_due = is_due && member.tables.BeginCheck(is_fresh);
  }
  if (!is_due) return false;
  const absl::Status status = CheckWithTables(member, unit, token);
  member.reason = FirstLine(status.message());
  if (!status.ok() && !absl::IsUnavailable(status)) ++member.failed_checks;
  return std::exchange(member.is_verified, status.ok()) != status.ok();
}

// A script can make NEURON fill a table unseen, by calling its block. So copies
// that fail the check are filled once more.
absl::Status Host::CheckWithTables(Member& member, const Unit& unit,
                                   const void* token) {
  const auto check = [&] {
    if (unit.Run(kInit, 0, 1)) {
      return CheckAgainstNeuron(simulator_, unit, library_.math(), token);
    }
    member.tables.Discard();
    return absl::FailedPreconditionError(unit.jobs[kInit]->failure());
  };
  absl::Status status = check();
  if (!absl::IsDataLoss(status) || unit.jobs[kInit] == nullptr) return status;
  member.tables.Discard();
  status = check();
  if (!absl::IsDataLoss(status)) return status;
  return absl::DataLossError(
      absl::StrCat(status.message(),
                   "; NEURON may have filled its TABLE before a value that is "
                   "not under DEPEND changed"));
}

void Host::Fuse(const void* token) {
  std::vector<std::pair<size_t, std::vector<Placement*>>> found;
  for (size_t thread = 0; thread < plans_.size(); ++thread) {
    for (auto& group : plans_[thread].FindGroups()) {
      found.emplace_back(thread, std::move(group));
    }
  }
  const auto size_of = [](const auto& group) {
    return group.second.size() * group.second[0]->list.count;
  };
  absl::c_stable_sort(found, [&](const auto& a, const auto& b) {
    return size_of(a) > size_of(b);
  });
  std::set<std::string> names;
  std::vector<Recipe> recipes;
  std::erase_if(found, [&](const auto& group) {
    const std::string name = NameOf(RecipeOf(group.second));
    if (names.size() < kMaxGroups) names.insert(name);
    return !names.contains(name);
  });
  for (const auto& [thread, group] : found) recipes.push_back(RecipeOf(group));

  const auto kernels = library_.Get(recipes);
  std::vector<std::vector<Unit>> units(plans_.size());
  for (size_t k = 0; k < found.size(); ++k) {
    NoteFailure(recipes[k], kernels[k].status());
    if (!kernels[k].ok()) continue;
    absl::StatusOr<Unit> unit =
        Unit::Bind(simulator_, **kernels[k], found[k].second);
    if (!unit.ok()) continue;
    if (!verdicts_.contains(*kernels[k])) {
      // The check runs NEURON's hooks, which must not fill a table.
      if (absl::c_any_of(unit->members, [](const Placement* placement) {
            return placement->member->source()->has_tables &&
                   !placement->member->tables.AreCurrent();
          })) {
        continue;
      }
      const absl::Status status =
          CheckAgainstNeuron(simulator_, *unit, library_.math(), token);
      verdicts_[*kernels[k]] = status.ok();
      if (absl::IsDataLoss(status)) {
        warnings_.push_back(absl::StrCat(NameOf(recipes[k]),
                                         " run one by one, since fused, ",
                                         status.message()));
      }
    }
    if (verdicts_.at(*kernels[k])) {
      units[found[k].first].push_back(*std::move(unit));
    }
  }
  for (size_t thread = 0; thread < plans_.size(); ++thread) {
    plans_[thread].Fuse(std::move(units[thread]));
  }
}

// A refusal is for the report, and Ctrl-C is the user's own doing.
void Host::NoteFailure(const Recipe& recipe, const absl::Status& status) {
  if (status.ok() || absl::IsUnimplemented(status) ||
      absl::IsCancelled(status)) {
    return;
  }
  // Messages that begin alike have one cause, and go on to name their file.
  if (!warned_.insert(FirstLine(status.message()).substr(0, 24)).second) return;
  warnings_.push_back(
      absl::StrCat("cannot compile ", NameOf(recipe),
                   ", so NEURON's own code runs: ", status.message()));
}

std::vector<std::string> Host::TakeWarnings() {
  return std::exchange(warnings_, {});
}

std::string Host::ReasonFor(const Member& member) const {
  if (!member.reason.empty()) return member.reason;
  if (traps_errors_) return "floating-point exceptions are switched on";
  if (surveyed_at_ != planned_.structure || Present() != planned_) {
    return "the model or its method has changed, and NEURON runs it until the "
           "next finitialize";
  }
  if (WouldLose(member)) return "the model is too small for a kernel to gain";
  if (member.source() != nullptr && member.source()->has_tables &&
      (member.tables.needs_check() || !member.is_verified)) {
    return "what its TABLE depends on has changed, and NEURON runs it until "
           "the next finitialize";
  }
  for (const ThreadPlan& plan : plans_) {
    const Unit* unit = plan.UnitOf(member);
    if (const Job* job = unit != nullptr ? unit->GivenUp() : nullptr) {
      return FirstLine(job->failure());
    }
  }
  return member.is_verified ? "" : "it has not been checked yet";
}

HostReport Host::Report() const {
  const Profile::Times times = profile_.Means();
  HostReport report{.seconds = times.total,
                    .solver = solver_refusal_,
                    .guard_failures = GuardFailures().Read()};
  if (report.solver.empty()) {
    report.solver = solver_->Find<const char*()>("mechfuse_solver_status")();
  }
  for (const Member* member : present_) {
    Outcome outcome{member->info().name, member->info().is_ion,
                    ReasonFor(*member)};
    if (times.by_type.contains(member->type())) {
      outcome.seconds = times.by_type.at(member->type());
    }
    report.outcomes.push_back(std::move(outcome));
  }
  for (const ThreadPlan& plan : plans_) {
    for (const Unit* unit : plan.groups()) {
      std::vector<std::string> names;
      for (const Placement* placement : unit->members) {
        names.emplace_back(placement->member->info().name);
      }
      if (!absl::c_linear_search(report.groups, names)) {
        report.groups.push_back(std::move(names));
      }
    }
  }
  return report;
}

}  // namespace mechfuse::nrn
