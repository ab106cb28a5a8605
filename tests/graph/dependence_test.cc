// What the index algebra proves must be true at every point.
#include "mechfuse/graph/analysis/dependence.h"

#include <map>
#include <set>
#include <vector>

#include "mechfuse/graph/printer.h"
#include "mechfuse/testing/dice.h"
#include "mechfuse/testing/random_graph.h"

namespace mechfuse {
namespace {

// Two accesses to a[n + 2, m + 2] in a map, each perhaps in a loop of its own.
// `perm` is a unique index array and `any` a plain one; both are read at any
// position, whether or not it is in bounds.
class Puzzle {
 public:
  explicit Puzzle(uint64_t seed) : dice_(seed) {
    const std::vector<SymbolId> symbols = {n_, m_};
    std::vector<SymbolId> outer = symbols;
    for (int rank = dice_.Between(1, 2); rank > 0; --rank) {
      ranges.push_back(RandomRange(rank == 1 ? "i" : "j", symbols));
      outer.push_back(ranges.back().iterator);
    }
    for (Access* access : {&a, &b}) {
      std::vector<SymbolId> names = outer;
      if (dice_.Chance(40)) {
        access->scope = {RandomRange(dice_.Pick({"k", "l"}), outer)};
        names.push_back(access->scope[0].iterator);
      }
      access->memlet = {*graph.FindData("a"), {Term(names, 2), Term(names, 2)}};
    }
    if (dice_.Chance(50)) {
      b = a;
      ExprId& index = b.memlet.indices[dice_.Below(2)];
      index = Make(Op::kAdd, index, Small());
    }
  }

  // Makes both accesses reach `flat`, mostly near its rows and columns. Each
  // range then runs about as far as n or m.
  void Flatten() {
    const auto size = [&](SymbolId symbol) {
      return Make(Op::kAdd, graph.exprs().Symbol(symbol), graph.exprs().Int(2));
    };
    for (size_t k = 0; k < ranges.size(); ++k) {
      ranges[k].begin = graph.exprs().Int(dice_.Below(3));
      ranges[k].end =
          Make(Op::kAdd, graph.exprs().Symbol(k == 0 ? n_ : m_), Small());
    }
    for (Access* access : {&a, &b}) {
      ExprList& indices = access->memlet.indices;
      for (size_t k = 0; k < indices.size(); ++k) {
        if (k >= ranges.size() || dice_.Chance(15)) continue;
        indices[k] = graph.exprs().Symbol(ranges[k].iterator);
        if (dice_.Chance(30)) indices[k] = Make(Op::kAdd, indices[k], Small());
      }
      const int row = dice_.Chance(85) ? 0 : 1;
      const ExprId stride = size(dice_.Chance(90) == (row == 0) ? m_ : n_);
      ExprId index = Make(Op::kAdd, Make(Op::kMul, indices[row], stride),
                          indices[1 - row]);
      if (dice_.Chance(20)) {
        index = Make(dice_.Pick({Op::kAdd, Op::kSub}), index, stride);
      }
      access->memlet = {*graph.FindData("flat"), {index}};
    }
    if (dice_.Chance(50)) b = a;
  }

  using Point = std::vector<int64_t>;

  // The iterations of the map that touch each element.
  std::map<Point, std::set<Point>> Touches(const Access& access, int64_t n,
                                           int64_t m) {
    values_[n_] = n;
    values_[m_] = m;
    std::map<Point, std::set<Point>> touches;
    ForEachPoint(ScopeOf(access), [&] {
      Point iteration;
      for (const Range& range : ranges) {
        iteration.push_back(values_[range.iterator]);
      }
      Point element;
      for (const ExprId index : access.memlet.indices) {
        element.push_back(ValueOf(index));
      }
      touches[element].insert(iteration);
    });
    return touches;
  }

  Scope ScopeOf(const Access& access) const {
    Scope scope = ranges;
    scope.insert(scope.end(), access.scope.begin(), access.scope.end());
    return scope;
  }

  std::string Text(const Access& access) const {
    return ToString(graph, access.memlet) + " for " +
           ToString(graph, ScopeOf(access)) + "\n";
  }

  Graph graph = Parse(R"(symbol n, m; array a: f64[n + 2, m + 2]
      array flat: f64[(n + 2)*(m + 2)]
      array line: f64[n + 2]; array perm: i64[n] unique; array any: i64[n])");
  Scope ranges;
  Access a{};
  Access b{};

 private:
  ExprId Small() { return graph.exprs().Int(dice_.Between(-2, 3)); }

  ExprId Make(Op op, ExprId x, ExprId y) {
    return graph.exprs().Make(op, {x, y});
  }

  ExprId Term(const std::vector<SymbolId>& names, int depth) {
    if (depth == 0 || dice_.Chance(25)) {
      if (dice_.Chance(15)) return Small();
      const int first = names.size() > 2 && dice_.Chance(80) ? 2 : 0;
      return graph.exprs().Symbol(
          names[dice_.Between(first, static_cast<int>(names.size()) - 1)]);
    }
    const ExprId left = Term(names, depth - 1);
    if (dice_.Chance(15)) {
      return graph.Load(*graph.FindData(dice_.Pick({"perm", "any"})), {left});
    }
    const Op op =
        dice_.Pick({Op::kAdd, Op::kAdd, Op::kAdd, Op::kSub, Op::kMul, Op::kMul,
                    Op::kMin, Op::kMax, Op::kMod, Op::kFloorDiv});
    return Make(op, left, dice_.Chance(55) ? Small() : Term(names, depth - 1));
  }

  Range RandomRange(const char* name, const std::vector<SymbolId>& names) {
    const ExprId begin =
        dice_.Chance(70) ? graph.exprs().Int(dice_.Below(2)) : Term(names, 1);
    const ExprId end =
        dice_.Chance(30) ? Make(Op::kAdd, begin, Small()) : Term(names, 1);
    return {graph.Iterator(name), begin, end};
  }

  int64_t ValueOf(ExprId id) {
    const Expr& expr = graph.exprs()[id];
    if (expr.op == Op::kConstant) return expr.constant().integer();
    if (expr.op == Op::kSymbol) return values_[expr.symbol()];
    const int64_t first = ValueOf(expr.operands[0]);
    if (expr.op == Op::kLoad) {
      return graph.data(expr.data()).unique ? first ^ 3 : first / 2 - 1;
    }
    const Value second = Value::Int(ValueOf(expr.operands[1]));
    return Evaluate(expr.op, {Value::Int(first), second}).integer();
  }

  void ForEachPoint(absl::Span<const Range> scope,
                    absl::FunctionRef<void()> visit) {
    if (scope.empty()) return visit();
    const int64_t end = ValueOf(scope[0].end);
    for (int64_t i = ValueOf(scope[0].begin); i < end; ++i) {
      values_[scope[0].iterator] = i;
      ForEachPoint(scope.subspan(1), visit);
    }
  }

  Dice dice_;
  const SymbolId n_ = *graph.FindSymbol("n");
  const SymbolId m_ = *graph.FindSymbol("m");
  std::map<SymbolId, int64_t> values_;
};

constexpr std::pair<int64_t, int64_t> kSizes[] = {{0, 0}, {1, 3},  {4, 1},
                                                  {5, 4}, {-2, 2}, {3, -1}};

void ExpectProofsOfIndependenceToHold(bool is_flat) {
  const absl::flat_hash_set<DataId> changing;
  const std::vector<uint64_t> seeds = Seeds(2000);
  size_t proofs = 0;
  for (const uint64_t seed : seeds) {
    Puzzle puzzle(seed);
    if (is_flat) puzzle.Flatten();
    if (MayMeetAcrossIterations(puzzle.graph, {puzzle.ranges, &changing},
                                puzzle.a, puzzle.b)) {
      continue;
    }
    ++proofs;
    for (const auto& [n, m] : kSizes) {
      if (is_flat && (n + 2) * (m + 2) <= 0) {
        continue;
      }  // Any access is a fault.
      auto others = puzzle.Touches(puzzle.b, n, m);
      for (const auto& [element, iterations] : puzzle.Touches(puzzle.a, n, m)) {
        ASSERT_TRUE(others[element].empty() ||
                    (iterations.size() == 1 && others[element] == iterations))
            << puzzle.Text(puzzle.a) << puzzle.Text(puzzle.b) << "n = " << n
            << ", m = " << m << ", seed " << seed;
      }
    }
  }
  EXPECT_GE(proofs, seeds.size() / (is_flat ? 10 : 5));
}

TEST(Dependence, AccessesProvedApartNeverMeet) {
  ExpectProofsOfIndependenceToHold(/*is_flat=*/false);
}

TEST(Dependence, FlatAccessesProvedApartNeverMeet) {
  ExpectProofsOfIndependenceToHold(/*is_flat=*/true);
}

TEST(Dependence, FlatAccessesProvedInBoundsAre) {
  const std::vector<uint64_t> seeds = Seeds(2000);
  size_t proofs = 0;
  for (const uint64_t seed : seeds) {
    Puzzle puzzle(seed);
    puzzle.Flatten();
    if (!IsProvablyInBounds(puzzle.graph, puzzle.a.memlet,
                            puzzle.ScopeOf(puzzle.a))) {
      continue;
    }
    ++proofs;
    for (const auto& [n, m] : kSizes) {
      for (const auto& [element, points] : puzzle.Touches(puzzle.a, n, m)) {
        ASSERT_TRUE(element[0] >= 0 && element[0] < (n + 2) * (m + 2))
            << puzzle.Text(puzzle.a) << "n = " << n << ", m = " << m;
      }
    }
  }
  EXPECT_GE(proofs, seeds.size() / 10);
}

TEST(Dependence, BoundsQuotientsAndRemainders) {
  const auto is_proved = [](const std::string& range,
                            const std::string& index) {
    const Graph graph = Parse("symbol n; array a: f64[n]; map i in " + range +
                              " { a[" + index + "] += 1 }");
    const Access access = CollectAccesses(graph, graph.body()).back();
    return IsProvablyInBounds(graph, access.memlet, access.scope);
  };
  EXPECT_TRUE(is_proved("0:n // 2", "2*i + 1"));
  EXPECT_FALSE(is_proved("0:n // 2", "2*i + 2"));
  EXPECT_TRUE(is_proved("0:(n + 7) // 8", "8*i"));
  EXPECT_FALSE(is_proved("0:(n + 7) // 8", "8*i + 1"));
  EXPECT_TRUE(is_proved("0:2*n", "i // 2"));
  EXPECT_FALSE(is_proved("0:2*n + 1", "i // 2"));
  EXPECT_TRUE(is_proved("0:n", "(i + 1) % n"));
  EXPECT_FALSE(is_proved("0:3", "(i + 1) % n"));
}

TEST(Dependence, AccessesProvedInBoundsAre) {
  const std::vector<uint64_t> seeds = Seeds(2000);
  size_t proofs = 0;
  for (const uint64_t seed : seeds) {
    Puzzle puzzle(seed);
    for (const int dimension : {0, 1}) {
      const Memlet memlet = {*puzzle.graph.FindData("line"),
                             {puzzle.a.memlet.indices[dimension]}};
      if (!IsProvablyInBounds(puzzle.graph, memlet, puzzle.ScopeOf(puzzle.a))) {
        continue;
      }
      ++proofs;
      for (const auto& [n, m] : kSizes) {
        for (const auto& [element, points] : puzzle.Touches(puzzle.a, n, m)) {
          ASSERT_TRUE(element[dimension] >= 0 && element[dimension] < n + 2)
              << puzzle.Text(puzzle.a) << "n = " << n << ", m = " << m;
        }
      }
    }
  }
  EXPECT_GE(proofs, seeds.size() / 100);
}

}  // namespace
}  // namespace mechfuse
