#include "mechfuse/transforms/runner.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/graph/work_bounds.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/dumper.h"
#include "mechfuse/transforms/result_check.h"

namespace mechfuse {
namespace {

// Passes that still change the graph after this many sweeps undo each other.
constexpr int kMaxSweeps = 100;

// What checking mode takes for rounding. Even strict passes may reorder the
// iterations of a map, and so a sum that they share.
constexpr double kStrictTolerance = 1e-11;
// A finite difference magnifies what fast passes change (docs/math-modes.md).
constexpr double kFastTolerance = 1e-9;
constexpr double kMixedTolerance = 1e-4;

double ToleranceOf(MathMode math) {
  if (math == MathMode::kMixed) return kMixedTolerance;
  return math == MathMode::kFast ? kFastTolerance : kStrictTolerance;
}

absl::Status CheckStage(const Stage& stage) {
  for (const Pass& pass : stage.passes) {
    const bool plain = std::all_of(
        pass.name.begin(), pass.name.end(),
        [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; });
    if (pass.name.empty() || !plain || !pass.run) {
      return absl::InvalidArgumentError(absl::StrCat(
          "pass '", pass.name,
          "' needs a function, and a name of letters, digits, '-' and '_'"));
    }
    if (pass.kind != stage.passes.front().kind) {
      return absl::InvalidArgumentError(absl::StrCat(
          "stage '", stage.name, "' mixes intrastate and interstate passes; ",
          "give '", pass.name, "' a stage of its own kind (rule 9)"));
    }
  }
  return absl::OkStatus();
}

// The kinds and nesting of the control flow, without the states' contents.
void AppendSkeleton(const Block& block, std::string& skeleton) {
  for (const Node& node : block) {
    absl::StrAppend(&skeleton, node.kind.index());
    if (node.As<State>()) continue;
    for (const Block* body : Bodies(node)) {
      skeleton += '(';
      AppendSkeleton(*body, skeleton);
      skeleton += ')';
    }
  }
}

std::string Skeleton(const Graph& graph) {
  std::string skeleton;
  AppendSkeleton(graph.body(), skeleton);
  return skeleton;
}

// Each opaque call in order, with the containers that it loads and stores.
std::vector<std::string> DescribeCalls(const Graph& graph) {
  std::vector<std::string> calls;
  ForEachNode(graph.body(), [&](const Node& node) {
    if (!IsCall(node)) return;
    std::set<std::string> uses;
    for (const Access& access : CollectAccesses(graph, {&node, 1})) {
      const Data& data = graph.data(access.memlet.data);
      uses.insert(absl::StrCat(access.writes() ? "stores " : "loads ",
                               data.storage == Storage::kLocal ? "local " : "",
                               data.name));
    }
    calls.push_back(absl::StrCat("call ", node.As<Branch>()->callee, " (",
                                 absl::StrJoin(uses, ", "), ")"));
  });
  return calls;
}

class Runner {
 public:
  Runner(Graph graph, const RunnerOptions& options)
      : graph_(std::move(graph)), options_(options), dumper_(options.dump) {
    graph_.set_target(options.settings.target);
  }

  absl::StatusOr<Optimized> Run(const Pipeline& pipeline) && {
    MF_RETURN_IF_ERROR(AdmitValidation("validation"));
    MF_RETURN_IF_ERROR(Validate(graph_));
    if (options_.check) {
      MF_ASSIGN_OR_RETURN(results_, InterpretOnCopies(graph_, *options_.check));
    }
    calls_ = DescribeCalls(graph_);
    report_.before = Count(graph_);
    MF_RETURN_IF_ERROR(dumper_.Start(graph_));
    repeat_ = pipeline.repeat;
    absl::Status status = UntilSettled([&] {
      for (const Round& round : pipeline.rounds) {
        MF_RETURN_IF_ERROR(UntilSettled([&] { return Sweep(round); }));
      }
      return absl::OkStatus();
    });
    if (!status.ok()) {
      dumper_.Fail(status);
      return status;
    }
    report_.after = Count(graph_);
    MF_RETURN_IF_ERROR(dumper_.Finish(graph_, report_));
    return Optimized{std::move(graph_), std::move(report_)};
  }

 private:
  absl::Status UntilSettled(absl::FunctionRef<absl::Status()> sweep) {
    for (int i = 0; i < kMaxSweeps; ++i) {
      const int64_t changes_before = changes_;
      MF_RETURN_IF_ERROR(sweep());
      if (!repeat_ || changes_ == changes_before) return absl::OkStatus();
    }
    return absl::InternalError(
        absl::StrCat("after ", last_to_change_, ": the graph still changes ",
                     "after ", kMaxSweeps, " sweeps (rule 10)"));
  }

  absl::Status Sweep(const Round& round) {
    for (const Stage& stage : round) {
      for (const Pass& pass : stage.passes) {
        // It has seen this very graph, and found nothing to do.
        const auto idle = idle_at_.find(pass.name);
        if (repeat_ && idle != idle_at_.end() && idle->second == changes_) {
          continue;
        }
        MF_RETURN_IF_ERROR(RunPass(pass));
      }
    }
    return absl::OkStatus();
  }

  absl::Status RunPass(const Pass& pass) {
    std::erase_if(report_.entries, [&](const ReportEntry& entry) {
      return entry.outcome != Outcome::kApplied && entry.pass == pass.name;
    });
    const auto dump = [&, first_entry = report_.entries.size()] {
      return dumper_.Add(pass, graph_, report_, first_entry);
    };
    PassContext context(pass.name, options_.settings, report_.entries);
    if (absl::Status admitted = Admit(pass); !admitted.ok()) {
      if (!options_.skip_over_budget) return admitted;
      context.Refuse({Reason::kOverBudget, std::string(admitted.message())});
      report_.runs.push_back({pass.name});
      return dump();
    }
    const std::string skeleton = Skeleton(graph_);
    const std::string text = options_.check ? ToString(graph_) : "";
    const trace::Scope traced(trace::Kind("pass", pass.name));
    const auto start = std::chrono::steady_clock::now();
    MF_ASSIGN_OR_RETURN(const bool changed, pass.run(graph_, context));
    MF_RETURN_IF_ERROR(context.status());
    const std::chrono::duration<double> time =
        std::chrono::steady_clock::now() - start;
    report_.runs.push_back({pass.name, changed, time.count()});
    if (changed) {
      ++changes_;
      last_to_change_ = pass.name;
      MF_RETURN_IF_ERROR(AdmitValidation("validation after " + pass.name));
      if (absl::Status fault = Inspect(pass, skeleton); !fault.ok()) {
        if (Validate(graph_).ok()) dump().IgnoreError();
        return absl::InternalError(
            absl::StrCat("after ", pass.name, ": ", fault.message()));
      }
    } else if (options_.check &&
               (!Validate(graph_).ok() || ToString(graph_) != text)) {
      return absl::InternalError(
          absl::StrCat("after ", pass.name,
                       ": the pass changed the graph but returned false"));
    } else {
      idle_at_[pass.name] = changes_;
    }
    return dump();
  }

  // Takes the census that serves until the graph changes again.
  absl::Status AdmitValidation(absl::string_view step) {
    if (!options_.limits.any()) return absl::OkStatus();
    census_ = TakeCensus(graph_);
    return CheckBudget(step, WorkOfValidation(census_), options_.limits);
  }

  absl::Status Admit(const Pass& pass) {
    if (!options_.limits.any()) return absl::OkStatus();
    // A pass that changes nothing may still leave expressions in the pool.
    census_.pooled = graph_.exprs().size();
    std::optional<Work> bound;
    if (pass.bound) bound = pass.bound(census_, options_.settings);
    return CheckBudget(pass.name, bound, options_.limits);
  }

  absl::Status Inspect(const Pass& pass, const std::string& old_skeleton) {
    MF_RETURN_IF_ERROR(Validate(graph_));
    if (pass.kind == PassKind::kIntrastate &&
        Skeleton(graph_) != old_skeleton) {
      return absl::InternalError(
          "an intrastate pass changed the control flow (rule 9)");
    }
    if (const auto calls = DescribeCalls(graph_); calls != calls_) {
      return absl::InternalError(absl::StrCat(
          "the opaque calls changed from [", absl::StrJoin(calls_, "; "),
          "] to [", absl::StrJoin(calls, "; "), "]"));
    }
    if (!options_.check) return absl::OkStatus();
    MF_ASSIGN_OR_RETURN(Results results,
                        InterpretOnCopies(graph_, *options_.check));
    std::swap(results, results_);
    return CompareResults(results, results_,
                          ToleranceOf(options_.settings.math));
  }

  Graph graph_;
  const RunnerOptions& options_;
  Dumper dumper_;
  Report report_;
  Results results_;
  std::vector<std::string> calls_;
  Census census_;
  bool repeat_ = false;
  int64_t changes_ = 0;
  std::string last_to_change_;
  absl::flat_hash_map<std::string, int64_t> idle_at_;
};

}  // namespace

absl::StatusOr<Optimized> RunPipeline(Graph graph, const Pipeline& pipeline,
                                      const RunnerOptions& options) {
  for (const Round& round : pipeline.rounds) {
    for (const Stage& stage : round) MF_RETURN_IF_ERROR(CheckStage(stage));
  }
  return Runner(std::move(graph), options).Run(pipeline);
}

}  // namespace mechfuse
