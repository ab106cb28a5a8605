#include "mechfuse/graph/analysis/affine.h"

#include <algorithm>
#include <cstdlib>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/digits.h"
#include "mechfuse/graph/visits.h"

namespace mechfuse {
namespace {

// With coefficients and constants within these limits, and symbols within
// kMaxSymbolValue, a form cannot overflow. So its value is the same in exact
// integers as in the graph's wrapping arithmetic.
constexpr int64_t kMaxCoefficient = int64_t{1} << 20;
constexpr int64_t kMaxConstant = int64_t{1} << 50;

// Searches give up, and so answer "unknown", after this many forms.
constexpr int kSearchBudget = 64;

std::optional<int64_t> MulAddWithin(int64_t a, int64_t b, int64_t c,
                                    int64_t limit) {
  int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) ||
      __builtin_add_overflow(result, c, &result) || result > limit ||
      result < -limit) {
    return std::nullopt;
  }
  return result;
}

Affine Atom(ExprId id) { return {0, {{id, 1}}}; }

std::optional<Affine> Combine(
    const Expr& expr, const absl::flat_hash_map<ExprId, Affine>& forms) {
  if (expr.type != DataType::kInt64) return std::nullopt;
  const auto operand = [&](int i) { return forms.at(expr.operands[i]); };
  switch (expr.op) {
    case Op::kConstant:
      return Affine().Plus({expr.constant().integer()});
    case Op::kNeg:
      return Affine().Plus(operand(0), -1);
    case Op::kAdd:
      return operand(0).Plus(operand(1));
    case Op::kSub:
      return operand(0).Plus(operand(1), -1);
    case Op::kMul:
      for (const int i : {0, 1}) {
        if (operand(i).is_constant()) {
          return Affine().Plus(operand(1 - i), operand(i).constant);
        }
      }
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

// What a proof may take for granted.
struct Context {
  const Graph& graph;
  absl::Span<const Range> ranges;
};

// If one factor of `product` counts tiles and the other is their size, as in
// t*size for t in 0:n // size, the dividend. No such product exceeds it.
std::optional<ExprId> TiledExtent(const Context& context, const Expr& product) {
  const ExprPool& exprs = context.graph.exprs();
  for (const Range& range : context.ranges) {
    const Expr& count = exprs[range.end];
    if (count.op != Op::kFloorDiv ||
        exprs.AsConstant(range.begin) != Value::Int(0)) {
      continue;
    }
    for (const int i : {0, 1}) {
      const Affine tile = Affine::Of(exprs, product.operands[i]);
      if (product.operands[1 - i] == count.operands[1] &&
          tile.summands.size() == 1 &&
          CoefficientOf(exprs, tile, range.iterator) == 1 &&
          (tile.constant == 0 || tile.constant == 1)) {
        return count.operands[0];
      }
    }
  }
  return std::nullopt;
}

// A bound on the absolute value of `form`. Loads of i64, casts and variables
// may be anything.
double Magnitude(const Context& context, const Affine& form, int& budget) {
  constexpr double kAnything = 0x1p63;
  const ExprPool& exprs = context.graph.exprs();
  const auto larger = [&](ExprId a, ExprId b) {
    if (--budget < 0) return kAnything;
    const double first = Magnitude(context, Affine::Of(exprs, a), budget);
    return std::max(first, Magnitude(context, Affine::Of(exprs, b), budget));
  };
  double total = std::abs(static_cast<double>(form.constant));
  for (const auto& [id, coefficient] : form.summands) {
    const Expr& atom = exprs[id];
    double size = kAnything;
    if (atom.op == Op::kSymbol) {
      const SymbolKind kind = context.graph.symbol(atom.symbol()).kind;
      if (kind != SymbolKind::kVariable) size = 0x1p40;
      if (const auto& range = context.graph.symbol(atom.symbol()).value_range) {
        size = std::min(size, std::max(-static_cast<double>(range->first),
                                       static_cast<double>(range->second)));
      }
      for (const Range& range : context.ranges) {
        if (range.iterator == atom.symbol()) {
          size = larger(range.begin, range.end);
        }
      }
    } else if (atom.op == Op::kLoad) {
      const Data& data = context.graph.data(atom.data());
      if (data.type == DataType::kInt32) {
        size = 0x1p31;
      } else if (!data.value_range.empty()) {
        size = larger(data.value_range[0], data.value_range[1]);
      }
    } else if (atom.op == Op::kMul) {
      const std::optional<ExprId> whole = TiledExtent(context, atom);
      const auto of = [&](ExprId part) {
        if (--budget < 0) return kAnything;
        return Magnitude(context, Affine::Of(exprs, part), budget);
      };
      size = whole ? of(*whole) : of(atom.operands[0]) * of(atom.operands[1]);
    } else if (atom.op == Op::kMin || atom.op == Op::kMax) {
      size = larger(atom.operands[0], atom.operands[1]);
    } else if (atom.op == Op::kFloorDiv || atom.op == Op::kMod) {
      const ExprId limit = atom.operands[atom.op == Op::kMod ? 1 : 0];
      size = larger(limit, limit);
    }
    total += size * std::abs(static_cast<double>(coefficient));
  }
  return total;
}

// The form of a value that is compared, as a bound or by a min or a max. A
// comparison sees the wrapped value, so one that may wrap stays an atom.
Affine ComparedForm(const Context& context, ExprId id) {
  Affine form = Affine::Of(context.graph.exprs(), id);
  int budget = kSearchBudget;
  return Magnitude(context, form, budget) < 0x1p63 ? form : Atom(id);
}

// `form` with `value` in place of the atom of `summand`.
std::optional<Affine> Substitute(const Affine& form,
                                 const Affine::Summand& summand,
                                 const Affine& value) {
  const std::optional<Affine> without =
      form.Plus(Atom(summand.atom), -summand.coefficient);
  return without ? without->Plus(value, summand.coefficient) : std::nullopt;
}

bool WantsLargest(const Affine::Summand& summand, Side side) {
  return (side == Side::kUpper) == (summand.coefficient > 0);
}

// `form` with the iterator of `range` at whichever end gives `side`.
std::optional<Affine> Eliminate(const Context& context, const Affine& form,
                                const Range& range, Side side) {
  for (const Affine::Summand& summand : form.summands) {
    const Expr& atom = context.graph.exprs()[summand.atom];
    if (atom.op != Op::kSymbol || atom.symbol() != range.iterator) continue;
    const std::optional<Affine> extreme =
        WantsLargest(summand, side)
            ? ComparedForm(context, range.end).Plus({-1})
            : ComparedForm(context, range.begin);
    return extreme ? Substitute(form, summand, *extreme) : std::nullopt;
  }
  return form;
}

// What can stand in for a min, a max, a remainder or a value of a declared
// range when bounding a form.
struct Cases {
  absl::InlinedVector<std::optional<Affine>, 2> forms;
  bool each_is_a_bound = true;  // Otherwise only the extreme of them is.
};

Cases CasesOf(const Context& context, const Affine& form,
              const Affine::Summand& summand, Side side) {
  const Expr& atom = context.graph.exprs()[summand.atom];
  const bool largest = WantsLargest(summand, side);
  Cases cases;
  if (atom.op == Op::kMin || atom.op == Op::kMax) {
    cases.each_is_a_bound = largest == (atom.op == Op::kMin);
    for (const ExprId operand : atom.operands) {
      cases.forms.push_back(
          Substitute(form, summand, ComparedForm(context, operand)));
    }
  } else if (atom.op == Op::kMod) {
    const Affine divisor = ComparedForm(context, atom.operands[1]);
    if (divisor.is_constant() && divisor.constant > 0) {
      cases.forms.push_back(
          Substitute(form, summand, {largest ? divisor.constant - 1 : 0}));
    }
  } else if (atom.op == Op::kSymbol) {
    if (const auto& range = context.graph.symbol(atom.symbol()).value_range) {
      cases.forms.push_back(Substitute(
          form, summand, {largest ? range->second - 1 : range->first}));
    }
  } else if (atom.op == Op::kLoad) {
    const ExprList& range = context.graph.data(atom.data()).value_range;
    if (range.empty()) return cases;
    const std::optional<Affine> extreme =
        largest ? ComparedForm(context, range[1]).Plus({-1})
                : ComparedForm(context, range[0]);
    if (extreme) cases.forms.push_back(Substitute(form, summand, *extreme));
  }
  return cases;
}

// Appends `form`, and the bounds on it that its atoms' cases give.
void AddRelaxations(const Context& context, const Affine& form, Side side,
                    std::vector<Affine>& bounds) {
  if (std::ssize(bounds) >= kSearchBudget ||
      std::find(bounds.begin(), bounds.end(), form) != bounds.end()) {
    return;
  }
  bounds.push_back(form);
  for (const Affine::Summand& summand : form.summands) {
    const Cases cases = CasesOf(context, form, summand, side);
    if (!cases.each_is_a_bound) continue;
    for (const std::optional<Affine>& relaxed : cases.forms) {
      if (relaxed) AddRelaxations(context, *relaxed, side, bounds);
    }
  }
}

bool ProveAtTheEnds(const Context& context, const Affine& form,
                    absl::Span<const Range> scope, int& budget);
bool ProveByDivision(const Context& context, const Affine& form,
                     absl::Span<const Range> scope, int& budget);

bool ProveBySigns(const Context& context, const Affine& form,
                  absl::Span<const Range> scope, int& budget);

// Whether `form` >= 0 throughout `scope`.
bool Prove(const Context& context, const std::optional<Affine>& form,
           absl::Span<const Range> scope, int& budget) {
  if (!form || --budget < 0) return false;
  if (form->is_constant()) return form->constant >= 0;
  const auto holds = [&](const std::optional<Affine>& other) {
    return Prove(context, other, scope, budget);
  };
  for (const Affine::Summand& summand : form->summands) {
    Cases cases = CasesOf(context, *form, summand, Side::kLower);
    if (cases.forms.empty()) continue;
    // Tries a constant case first. It needs no search, whereas the other case
    // could use up the budget.
    if (cases.forms.back() && cases.forms.back()->is_constant()) {
      std::reverse(cases.forms.begin(), cases.forms.end());
    }
    if (cases.each_is_a_bound
            ? std::any_of(cases.forms.begin(), cases.forms.end(), holds)
            : std::all_of(cases.forms.begin(), cases.forms.end(), holds)) {
      return true;
    }
  }
  return ProveBySigns(context, *form, scope, budget) ||
         ProveAtTheEnds(context, *form, scope, budget) ||
         ProveByDivision(context, *form, scope, budget);
}

// Drops a product that cannot wrap, and whose factors are not negative.
bool ProveBySigns(const Context& context, const Affine& form,
                  absl::Span<const Range> scope, int& budget) {
  const auto holds = [&](const std::optional<Affine>& other) {
    return Prove(context, other, scope, budget);
  };
  for (const Affine::Summand& summand : form.summands) {
    const Expr& atom = context.graph.exprs()[summand.atom];
    if (atom.op == Op::kMul && summand.coefficient > 0 &&
        IsFarFromWrapping(context.graph, summand.atom, context.ranges) &&
        holds(ComparedForm(context, atom.operands[0])) &&
        holds(ComparedForm(context, atom.operands[1])) &&
        holds(Substitute(form, summand, {}))) {
      return true;
    }
  }
  return false;
}

// Takes the innermost iterator out, and may use that its range is not empty.
bool ProveAtTheEnds(const Context& context, const Affine& form,
                    absl::Span<const Range> scope, int& budget) {
  if (scope.empty()) return false;
  const Range& range = scope.back();
  scope.remove_suffix(1);
  const auto holds = [&](const std::optional<Affine>& other) {
    return Prove(context, other, scope, budget);
  };
  std::optional<Affine> least = Eliminate(context, form, range, Side::kLower);
  if (holds(least)) return true;
  if (least) least = least->Plus(ComparedForm(context, range.end), -1);
  if (least) least = least->Plus(ComparedForm(context, range.begin));
  return least && holds(least->Plus({1}));
}

// With q = x // d for a constant d > 0, d*q lies from x - d + 1 to x. An
// integer is at least 0 if d times it exceeds -d.
std::optional<Affine> WithoutQuotient(const Context& context,
                                      const Affine& form,
                                      const Affine::Summand& quotient,
                                      int64_t d) {
  const ExprId dividend = context.graph.exprs()[quotient.atom].operands[0];
  const std::optional<Affine> rest = Substitute(form, quotient, {});
  const std::optional<Affine> scaled =
      rest ? Affine{d - 1}.Plus(*rest, d) : std::nullopt;
  const std::optional<Affine> multiple =
      ComparedForm(context, dividend)
          .Plus({quotient.coefficient > 0 ? 1 - d : 0});
  return scaled && multiple ? scaled->Plus(*multiple, quotient.coefficient)
                            : std::nullopt;
}

// Takes out a quotient by a constant, or a remainder by any positive divisor.
bool ProveByDivision(const Context& context, const Affine& form,
                     absl::Span<const Range> scope, int& budget) {
  const auto holds = [&](const std::optional<Affine>& other) {
    return Prove(context, other, scope, budget);
  };
  for (const Affine::Summand& summand : form.summands) {
    const Expr& atom = context.graph.exprs()[summand.atom];
    if (atom.op != Op::kFloorDiv && atom.op != Op::kMod) continue;
    const Affine divisor = ComparedForm(context, atom.operands[1]);
    const std::optional<Affine> largest = divisor.Plus({-1});
    if (divisor.is_constant() != (atom.op == Op::kFloorDiv) || !largest ||
        !holds(largest)) {
      continue;
    }
    if (holds(
            atom.op == Op::kFloorDiv
                ? WithoutQuotient(context, form, summand, divisor.constant)
                : Substitute(form, summand,
                             summand.coefficient > 0 ? Affine() : *largest))) {
      return true;
    }
  }
  return false;
}

bool Prove(const Context& context, const std::optional<Affine>& form,
           absl::Span<const Range> scope) {
  int budget = kSearchBudget;
  return Prove(context, form, scope, budget);
}

}  // namespace

Affine Affine::Of(const ExprPool& exprs, ExprId index) {
  absl::flat_hash_map<ExprId, Affine> forms;
  if (exprs[index].operands.empty()) {
    return Combine(exprs[index], forms).value_or(Atom(index));
  }
  for (const ExprId id : exprs.PostOrder({index})) {
    Affine form = Combine(exprs[id], forms).value_or(Atom(id));
    forms[id] = std::move(form);
  }
  return forms[index];
}

std::optional<Affine> Affine::Plus(const Affine& other, int64_t factor) const {
  Affine sum = *this;
  const std::optional<int64_t> offset =
      MulAddWithin(factor, other.constant, constant, kMaxConstant);
  if (!offset) return std::nullopt;
  sum.constant = *offset;
  for (const Summand& added : other.summands) {
    auto* place = std::find_if(
        sum.summands.begin(), sum.summands.end(),
        [&](const Summand& own) { return own.atom >= added.atom; });
    if (place == sum.summands.end() || place->atom != added.atom) {
      place = sum.summands.insert(place, {added.atom, 0});
    }
    const std::optional<int64_t> coefficient = MulAddWithin(
        factor, added.coefficient, place->coefficient, kMaxCoefficient);
    if (!coefficient) return std::nullopt;
    place->coefficient = *coefficient;
    if (*coefficient == 0) sum.summands.erase(place);
  }
  return sum;
}

int64_t CoefficientOf(const ExprPool& exprs, const Affine& form,
                      SymbolId symbol) {
  for (const Affine::Summand& summand : form.summands) {
    const Expr& atom = exprs[summand.atom];
    if (atom.op == Op::kSymbol && atom.symbol() == symbol) {
      return summand.coefficient;
    }
  }
  return 0;
}

std::vector<Affine> Bounds(const Graph& graph, const Affine& form, Side side,
                           absl::Span<const Range> ranges,
                           absl::Span<const Range> around) {
  const OneProof proof;
  Scope all(around.begin(), around.end());
  all.insert(all.end(), ranges.begin(), ranges.end());
  const Context context{graph, all};
  std::vector<Affine> bounds;
  AddRelaxations(context, form, side, bounds);
  for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
    std::vector<Affine> outer;
    for (const Affine& bound : bounds) {
      if (const auto extreme = Eliminate(context, bound, *range, side)) {
        AddRelaxations(context, *extreme, side, outer);
      }
    }
    bounds = std::move(outer);
  }
  std::erase_if(bounds, [&](const Affine& bound) {
    return std::any_of(bound.summands.begin(), bound.summands.end(),
                       [&](const Affine::Summand& summand) {
                         return Mentions(graph, summand.atom, ranges);
                       });
  });
  return bounds;
}

Answer IsNonNegative(const Graph& graph, const Affine& form,
                     absl::Span<const Range> scope) {
  const OneProof proof;
  if (Prove({graph, scope}, form, scope)) return Answer::kYes;
  return Prove({graph, scope}, Affine{-1}.Plus(form, -1), scope)
             ? Answer::kNo
             : Answer::kUnknown;
}

bool IsFarFromWrapping(const Graph& graph, ExprId value,
                       absl::Span<const Range> scope) {
  int budget = kSearchBudget;
  return Magnitude({graph, scope}, Affine::Of(graph.exprs(), value), budget) <
         0x1p62;
}

bool IsProvablyBelow(const Graph& graph, ExprId index, ExprId extent,
                     absl::Span<const Range> scope) {
  const OneProof proof;
  const Affine form = Affine::Of(graph.exprs(), index);
  const std::optional<Affine> last =
      Affine::Of(graph.exprs(), extent).Plus({-1});
  return (last && Prove({graph, scope}, form, scope) &&
          Prove({graph, scope}, last->Plus(form, -1), scope)) ||
         !DigitsOf(graph, index, extent, scope, [](const Affine&) {
            return std::optional<Affine>();
          }).empty();
}

bool IsProvablyInBounds(const Graph& graph, const Memlet& memlet,
                        absl::Span<const Range> scope) {
  const OneProof proof;
  return absl::c_equal(memlet.indices, graph.data(memlet.data).shape,
                       [&](ExprId index, ExprId extent) {
                         return IsProvablyBelow(graph, index, extent, scope);
                       });
}

}  // namespace mechfuse
