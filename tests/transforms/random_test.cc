// Passes, the driver and the CPU back end against the interpreter, on random
// graphs. MECHFUSE_SEEDS=COUNT@FIRST runs a longer batch, or a single seed.
#include <map>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/parser.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/runtime/program.h"
#include "mechfuse/testing/dice.h"
#include "mechfuse/testing/join.h"
#include "mechfuse/testing/random_graph.h"
#include "mechfuse/testing/random_nests.h"
#include "mechfuse/testing/shrink.h"
#include "mechfuse/testing/status.h"
#include "mechfuse/transforms/auto_optimize.h"

namespace mechfuse {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

// A seed's bits choose the math mode, the target and the policy.
OptimizeOptions OptionsFor(uint64_t seed) {
  OptimizeOptions options;
  options.settings.math = seed & 1 ? MathMode::kFast : MathMode::kStrict;
  // These graphs hold no gate for mixed mode to narrow, so it must be as exact
  // as fast mode. tests/python/test_math_modes.py has the random gates.
  if (seed % 64 > 48 && seed & 1) options.settings.math = MathMode::kMixed;
  options.settings.target = seed & 2 ? Target::kCuda : Target::kCpu;
  if (seed & 4) {
    options.settings.policy = [](const Proposal&) { return Verdict(); };
  }
  // So that small ranges have several blocks, and a last one that is not full.
  if (seed & 8) options.settings.blocking_size = 2 + seed / 16 % 3;
  return options;
}

// `exact` if the math mode keeps the bits of such a graph.
Numerics NumericsFor(uint64_t seed, Numerics exact = Numerics::kAnyOperation) {
  return OptionsFor(seed).settings.math != MathMode::kStrict ? Numerics::kSmooth
                                                             : exact;
}

// What a graph gives for a seed's inputs.
class Oracle {
 public:
  Oracle(const Graph& graph, uint64_t seed)
      : seed_(seed), inputs_(RandomInputs(graph, seed)) {
    for (const Sample& input : inputs_) {
      expected_.push_back(Interpreted(graph, input));
    }
  }

  // Keeps one input, and returns some of its sizes.
  std::map<std::string, double> Narrow(Dice& dice) {
    const int dropped = dice.Below(2);
    inputs_.erase(inputs_.begin() + dropped);
    expected_.erase(expected_.begin() + dropped);
    std::map<std::string, double> sizes;
    for (const auto& [name, size] : inputs_[0].arguments().symbols) {
      if (dice.Chance(60)) sizes[name] = static_cast<double>(size);
    }
    return sizes;
  }

  AssertionResult Agrees(
      absl::FunctionRef<absl::Status(const Arguments&)> run) const {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      Sample actual = inputs_[i];
      const absl::Status status = run(actual.arguments());
      if (!status.ok()) return AssertionFailure() << status;
      AssertionResult same =
          NumericsFor(seed_) == Numerics::kSmooth
              ? actual.Matches(expected_[i], kSmoothTolerance)
              : actual.HasTheBitsOf(expected_[i]);
      if (!same) return same << " for input " << i;
    }
    return AssertionSuccess();
  }

  AssertionResult Accepts(const Graph& graph) const {
    const absl::Status valid = Validate(graph);
    AssertionResult same = Agrees([&](const Arguments& arguments) {
      return valid.ok() ? Interpret(graph, arguments, {.shuffle_seed = seed_})
                        : valid;
    });
    return same ? same : same << " in\n" << ToString(graph);
  }

 private:
  uint64_t seed_;
  std::vector<Sample> inputs_;
  std::vector<Sample> expected_;
};

// Each call in order: its name, and the terms and targets of its body, by id.
std::vector<std::string> CallsOf(const Graph& graph) {
  std::vector<std::string> calls;
  ForEachNode(graph.body(), [&](const Node& node) {
    const auto* branch = node.As<Branch>();
    if (branch == nullptr || branch->callee.empty()) return;
    std::string& call = calls.emplace_back(branch->callee);
    ForEachNode(branch->then_body, [&](const Node& inner) {
      absl::StrAppend(&call, ";", inner.kind.index());
      for (const ExprId id : Roots(inner)) {
        absl::StrAppend(&call, " ", Index(id));
      }
    });
    for (const Access& access : CollectAccesses(graph, branch->then_body)) {
      const Data& data = graph.data(access.memlet.data);
      absl::StrAppend(&call, " ", data.name, "/", data.strides.size());
    }
  });
  return calls;
}

class RandomPasses : public testing::Test {
 protected:
  // Runs each pass on the input, and then on what a random sequence has left.
  AssertionResult KeepResults(Graph graph, uint64_t seed) {
    Dice dice(seed);
    PassSettings settings = OptionsFor(seed).settings;
    graph.set_target(settings.target);
    with_calls_ += CallsOf(graph).empty() ? 0 : 1;
    Oracle oracle(graph, seed);
    if (dice.Chance(15)) settings.constants = oracle.Narrow(dice);
    for (const Pass& pass : passes_) {
      Graph copy = graph;
      if (auto kept = Run(pass, settings, oracle, copy); !kept) return kept;
    }
    for (size_t i = 0; i < passes_.size(); ++i) {
      const Pass& pass = passes_[dice.Below(passes_.size())];
      if (auto kept = Run(pass, settings, oracle, graph); !kept) return kept;
    }
    return AssertionSuccess();
  }

  const std::vector<Pass> passes_ = BuiltInPasses();
  std::map<std::string, int> changes_;
  int with_calls_ = 0;

 private:
  AssertionResult Run(const Pass& pass, const PassSettings& settings,
                      const Oracle& oracle, Graph& graph) {
    const Graph before = graph;
    std::vector<ReportEntry> entries;
    PassContext context(pass.name, settings, entries);
    const absl::StatusOr<bool> changed = pass.run(graph, context);
    AssertionResult kept = AssertionSuccess();
    if (!changed.ok()) {
      kept = AssertionFailure() << changed.status();
    } else if (*changed) {
      ++changes_[pass.name];
      kept = oracle.Accepts(graph);
      if (kept && CallsOf(graph) != CallsOf(before)) {
        kept = AssertionFailure() << "a changed call in\n" << ToString(graph);
      }
    } else if (ToString(graph) != ToString(before)) {
      kept = AssertionFailure() << "an unreported change to\n"
                                << ToString(graph);
    }
    return kept ? kept
                : kept << "\nby " << pass.name << ", from\n"
                       << ToString(before);
  }
};

TEST_F(RandomPasses, KeepResultsAloneAndInAnyOrder) {
  const std::vector<uint64_t> seeds = Seeds(300);
  for (const uint64_t seed : seeds) {
    ASSERT_TRUE(HoldsForSeed(seed, NumericsFor(seed), [&](const Graph& graph) {
      return KeepResults(graph, seed);
    }));
  }
  EXPECT_GE(with_calls_, std::ssize(seeds) / 30);
  RecordProperty("changes",
                 absl::StrJoin(changes_, ", ", absl::PairFormatter(" ")));
  for (const Pass& pass : passes_) {
    EXPECT_GE(changes_[pass.name], std::ssize(seeds) / 300) << pass.name;
  }
}

AssertionResult PrintsAs(const absl::StatusOr<Optimized>& result,
                         const std::string& expected) {
  if (!result.ok()) return AssertionFailure() << result.status();
  if (ToString(result->graph) == expected) return AssertionSuccess();
  return AssertionFailure() << ToString(result->graph) << "instead of\n"
                            << expected;
}

AssertionResult DriverIsSound(const Graph& graph, uint64_t seed) {
  const OptimizeOptions options = OptionsFor(seed);
  const absl::StatusOr<Optimized> once = AutoOptimize(graph, options);
  if (!once.ok()) return AssertionFailure() << once.status();
  if (auto same = Oracle(graph, seed).Accepts(once->graph); !same) return same;
  const std::string text = ToString(once->graph);
  const absl::StatusOr<Graph> read_back = ParseGraph(text);
  if (!read_back.ok()) return AssertionFailure() << read_back.status() << text;
  if (auto same = PrintsAs(AutoOptimize(*read_back, options), text); !same) {
    return same << "from a second run";
  }
  // The copy has other ids for its expressions.
  return PrintsAs(AutoOptimize(*ParseGraph(ToString(graph)), options), text)
         << "from a copy of the input";
}

TEST(RandomDriver, KeepsResultsSettlesAndDependsOnTheTextAlone) {
  for (const uint64_t seed : Seeds(300)) {
    ASSERT_TRUE(HoldsForSeed(seed, NumericsFor(seed), [&](const Graph& graph) {
      return DriverIsSound(graph, seed);
    }));
  }
}

// A third of the work for each graph, so that a long run can cover more.
TEST(RandomDriver, KeepsResults) {
  for (const uint64_t seed : Seeds(20)) {
    ASSERT_TRUE(HoldsForSeed(seed, NumericsFor(seed), [&](const Graph& graph) {
      const absl::StatusOr<Optimized> best =
          AutoOptimize(graph, OptionsFor(seed));
      return best.ok() ? Oracle(graph, seed).Accepts(best->graph)
                       : AssertionFailure() << best.status();
    }));
  }
}

// The other random graphs are too small for a second tile or block.
TEST(RandomDriver, KeepsTheResultsOfNestsWithSeveralBlocks) {
  for (const uint64_t seed : Seeds(60)) {
    Dice dice(seed);
    const NestText text = RandomNests(dice, Numerics::kCorrectlyRounded);
    const Graph graph = Parse("symbol n, m;" + text.declarations + text.body);
    OptimizeOptions options = OptionsFor(2 * seed);
    ASSERT_OK_AND_ASSIGN(const Optimized best, AutoOptimize(graph, options));
    const bool is_square = absl::StrContains(text.declarations, "[n, n]");
    const Sample input(graph,
                       seed % 3 == 0 && !is_square
                           ? SymbolValues{{"n", 2100}, {"m", 2}}
                           : SymbolValues{{"n", 70}, {"m", is_square ? 3 : 37}},
                       seed);
    ASSERT_TRUE(
        Interpreted(best.graph, input).HasTheBitsOf(Interpreted(graph, input)))
        << "seed " << seed << "\n"
        << ToString(best.graph);
  }
}

AssertionResult CompiledCodeAgrees(absl::Span<const Graph> graphs,
                                   uint64_t seed) {
  Graph original;
  Graph optimized;
  for (const Graph& graph : graphs) {
    const absl::StatusOr<Optimized> best =
        AutoOptimize(graph, OptionsFor(seed));
    if (!best.ok()) return AssertionFailure() << best.status();
    const std::string prefix = absl::StrCat("g", &graph - graphs.data(), ".");
    AppendGraph(original, graph, prefix);
    AppendGraph(optimized, best->graph, prefix);
  }
  const absl::StatusOr<Program> program = Compile(optimized);
  if (!program.ok()) return AssertionFailure() << program.status();
  // Other sizes, under the same math mode.
  for (uint64_t round = 0; round < 4; ++round) {
    auto same = Oracle(original, seed + 2 * round)
                    .Agrees([&](const Arguments& arguments) {
                      return program->Run(arguments);
                    });
    if (!same) return same << " in\n" << ToString(optimized);
  }
  return AssertionSuccess();
}

// Each seed stands for a batch of graphs in one program.
TEST(RandomDriver, GivesGraphsOnWhichTheCpuBackEndAgrees) {
  constexpr uint64_t kBatch = 10;
  for (const uint64_t seed : Seeds(2)) {
    const Numerics numerics = NumericsFor(seed, Numerics::kCorrectlyRounded);
    std::vector<Graph> graphs;
    for (uint64_t i = 0; i < kBatch; ++i) {
      graphs.push_back(RandomGraph(kBatch * seed + i, numerics));
    }
    const AssertionResult agrees = CompiledCodeAgrees(graphs, seed);
    for (uint64_t i = 0; !agrees && i < kBatch; ++i) {
      ASSERT_TRUE(HoldsForSeed(kBatch * seed + i, numerics,
                               [&](const Graph& graph) {
                                 return CompiledCodeAgrees({graph}, seed);
                               }))
          << "in the batch of seed " << seed;
    }
    ASSERT_TRUE(agrees) << "seed " << seed;
  }
}

}  // namespace
}  // namespace mechfuse
