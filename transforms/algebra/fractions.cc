#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <optional>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "mechfuse/transforms/algebra/steps.h"

namespace mechfuse {
namespace {

// Beyond these a term is computed where it stands.
constexpr size_t kMaxFactors = 8;
constexpr int kMaxPower = 64;
constexpr int kMaxCommonDivisors = 4;
// A shared term that so many values need is not taken apart for each.
constexpr size_t kManyValues = 3;
constexpr double kLeastRemainder = 1.0 / 64;

bool IsModerate(double coefficient) {
  return std::abs(coefficient) > 1e-60 && std::abs(coefficient) < 1e60;
}

// Terms that are not taken apart are numbered as they are met.
struct Factor {
  int atom;
  int power;

  auto operator<=>(const Factor&) const = default;
};

struct Monomial {
  double coefficient = 1;
  absl::InlinedVector<Factor, 4> factors;  // By atom; no power is zero.
};

// The atoms of both, with the powers that `power` makes of theirs.
Monomial Merged(const Monomial& a, const Monomial& b,
                absl::FunctionRef<int(int atom, int, int)> power) {
  Monomial result;
  const auto* x = a.factors.begin();
  const auto* y = b.factors.begin();
  while (x != a.factors.end() || y != b.factors.end()) {
    const bool in_a =
        y == b.factors.end() || (x != a.factors.end() && x->atom <= y->atom);
    const int atom = in_a ? x->atom : y->atom;
    const bool in_b = y != b.factors.end() && y->atom == atom;
    const int merged =
        power(atom, in_a ? (x++)->power : 0, in_b ? (y++)->power : 0);
    if (merged != 0) result.factors.push_back({atom, merged});
  }
  return result;
}

Monomial operator*(const Monomial& a, const Monomial& b) {
  Monomial product = Merged(a, b, [](int, int p, int q) { return p + q; });
  product.coefficient = a.coefficient * b.coefficient;
  return product;
}

Monomial operator/(const Monomial& a, const Monomial& b) {
  Monomial quotient = Merged(a, b, [](int, int p, int q) { return p - q; });
  quotient.coefficient = a.coefficient / b.coefficient;
  return quotient;
}

Monomial operator-(Monomial a) {
  a.coefficient = -a.coefficient;
  return a;
}

// What two powers of one sign have in common.
int SharedPower(int p, int q) {
  if (p * q <= 0) return 0;
  return p > 0 ? std::min(p, q) : std::max(p, q);
}

bool IsSumOrSelect(Op op) {
  return op == Op::kAdd || op == Op::kSub || op == Op::kSelect;
}

bool IsArithmetic(const Expr& expr) {
  return IsFloat(expr.type) &&
         (IsSumOrSelect(expr.op) || expr.op == Op::kNeg ||
          expr.op == Op::kMul || expr.op == Op::kDiv || expr.op == Op::kPow);
}

ExprId WithoutScale(const Formulas& formulas, ExprId id) {
  for (;;) {
    const Expr& expr = formulas[id];
    const bool is_scaled =
        expr.op == Op::kMul && formulas.Constant(expr.operands[0]);
    if (expr.op != Op::kNeg && !is_scaled) return id;
    id = expr.operands.back();
  }
}

// The a of (a/t)*t or of (a*t)/t, with any signs and constant factors.
std::optional<ExprId> LeftByCancelling(const Formulas& formulas,
                                       const Expr& outer) {
  if (outer.op != Op::kMul && outer.op != Op::kDiv) return std::nullopt;
  const Expr& inner = formulas[WithoutScale(formulas, outer.operands[0])];
  if (inner.op != (outer.op == Op::kMul ? Op::kDiv : Op::kMul) ||
      WithoutScale(formulas, inner.operands[1]) !=
          WithoutScale(formulas, outer.operands[1])) {
    return std::nullopt;
  }
  return inner.operands[0];
}

// The terms that are computed where they stand: sums whose own value is needed,
// and whatever many values share. A linear system keeps its form, as its
// fractions would only multiply.
ExprSet FindPinned(const Formulas& formulas, const std::vector<ExprId>& order) {
  struct Need {
    int uses = 0;
    bool itself = false;
    absl::InlinedVector<ExprId, kManyValues> values;

    void Add(ExprId value) {
      if (values.size() < kManyValues &&
          !absl::c_linear_search(values, value)) {
        values.push_back(value);
      }
    }
  };
  absl::flat_hash_map<ExprId, Need> needs;
  for (const ExprId root : formulas.Roots()) needs[root].itself = true;
  const ExprSet systems = formulas.LinearSystems();
  ExprSet pinned;
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    if (formulas.IsExact(*id)) continue;
    const Expr& expr = formulas[*id];
    Need need = needs[*id];
    if (need.itself) need.Add(*id);
    const bool in_system = systems.contains(*id);
    const bool is_shared = need.uses + (need.itself ? 1 : 0) > 1 &&
                           (in_system || need.values.size() == kManyValues) &&
                           expr.op != Op::kPow && !formulas.IsInvariant(*id);
    if (is_shared || ((need.itself || in_system) && IsSumOrSelect(expr.op))) {
      pinned.insert(*id);
      need.values = {*id};
    }
    if (const std::optional<ExprId> left = LeftByCancelling(formulas, expr)) {
      for (const ExprId value : need.values) needs[*left].Add(value);
      continue;
    }
    for (const ExprId operand : expr.operands) {
      Need& of_operand = needs[operand];
      if (!IsArithmetic(expr)) {
        of_operand.itself = true;
        continue;
      }
      ++of_operand.uses;
      for (const ExprId value : need.values) of_operand.Add(value);
    }
  }
  return pinned;
}

class Fractions {
 public:
  explicit Fractions(Formulas& formulas) : f_(formulas) {}

  void Run() {
    const std::vector<ExprId> order = f_.Order();
    const ExprSet pinned = FindPinned(f_, order);
    for (const ExprId id : order) {
      Monomial value = Find(id, pinned.contains(id));
      if (pinned.contains(id) || IsUnwieldy(value)) value = Collapsed(value);
      values_[id] = std::move(value);
    }
    f_.ReplaceRoots([&](ExprId id) { return Emit(values_.at(id)); });
    for (const int atom : finite_) f_.assumed().finite.push_back(atoms_[atom]);
    for (const int atom : divisors_) {
      f_.assumed().divisors.push_back(atoms_[atom]);
    }
  }

 private:
  Monomial Find(ExprId id, bool pinned) {
    const Expr& expr = f_[id];
    if (const std::optional<double> constant = f_.Constant(id)) {
      return Number(*constant);
    }
    if (f_.IsExact(id)) return Atom(id);
    const auto operand = [&](int i) { return values_.at(expr.operands[i]); };
    if (!IsArithmetic(expr) ||
        (expr.op == Op::kPow && !IsWholePower(f_.Constant(expr.operands[1])))) {
      ExprList operands = expr.operands;
      for (ExprId& x : operands) x = Emit(values_.at(x));
      return Atom(f_.Make(expr.op, operands));
    }
    switch (expr.op) {
      case Op::kNeg:
        return -operand(0);
      case Op::kMul:
        return Multiplied(operand(0), operand(1));
      case Op::kDiv:
        return Divided(operand(0), operand(1));
      case Op::kPow:
        return Power(operand(0),
                     static_cast<int>(*f_.Constant(expr.operands[1])));
      case Op::kSelect:
        return Select(Emit(operand(0)), operand(1), operand(2), pinned);
      default:
        if (expr.op == Op::kSub && expr.operands[0] == expr.operands[1]) {
          return Multiplied(Number(0), operand(0));
        }
        return Sum(operand(0), expr.op == Op::kAdd ? operand(1) : -operand(1),
                   pinned);
    }
  }

  Monomial Atom(ExprId id) {
    const auto [entry, added] =
        numbers_.try_emplace(id, static_cast<int>(atoms_.size()));
    if (added) atoms_.push_back(id);
    return {1, {{entry->second, 1}}};
  }

  Monomial Number(double value) {
    return IsModerate(value) ? Monomial{value} : Atom(f_.Real(value));
  }

  bool IsZero(const Monomial& m) const {
    return m.factors.size() == 1 && m.factors[0].power == 1 &&
           f_.Constant(atoms_[m.factors[0].atom]) == 0;
  }

  bool IsInvariant(int atom) const { return f_.IsInvariant(atoms_[atom]); }

  static bool IsUnwieldy(const Monomial& m) {
    return !IsModerate(m.coefficient) || m.factors.size() > kMaxFactors ||
           absl::c_any_of(m.factors, [](const Factor& factor) {
             return std::abs(factor.power) > kMaxPower;
           });
  }

  Monomial Collapsed(const Monomial& m) {
    if (m.factors.empty()) return Number(m.coefficient);
    return m.coefficient < 0 ? -Atom(Emit(-m)) : Atom(Emit(m));
  }

  // Invariant divisors cost nothing, and do not count.
  Monomial Denominator(const Monomial& m) const {
    return Merged(m, {}, [&](int atom, int power, int) {
      return power < 0 && !IsInvariant(atom) ? -power : 0;
    });
  }

  bool Divides(const Monomial& m) const {
    return !Denominator(m).factors.empty();
  }

  // Whether a constant factor would cost no operation.
  bool AbsorbsConstants(const Monomial& m) const {
    return m.factors.empty() || absl::c_any_of(m.factors, [&](const Factor& x) {
             return IsInvariant(x.atom);
           });
  }

  // Taken apart, one high power could underflow where its product with another
  // does not.
  bool MayUnderflow(const Monomial& m) const {
    return absl::c_count_if(m.factors, [&](const Factor& x) {
             return x.power > 2 && !IsInvariant(x.atom);
           }) > 1;
  }

  // For when they are about to leave the denominator.
  void NoteDivisors(const Monomial& m) {
    for (const auto& [atom, power] : m.factors) {
      if (power < 0) divisors_.insert(atom);
    }
  }

  // The factors that stand above the line in one and below it in the other.
  void NoteCancelling(const Monomial& a, const Monomial& b) {
    const Monomial both =
        Merged(a, b, [](int, int p, int q) { return p * q < 0 ? 1 : 0; });
    for (const Factor& factor : both.factors) {
      finite_.insert(factor.atom);
      divisors_.insert(factor.atom);
    }
  }

  // For where an infinite `m` would have made a NaN.
  void NoteFinite(const Monomial& m) {
    NoteDivisors(m);
    for (const Factor& factor : m.factors) finite_.insert(factor.atom);
  }

  Monomial Multiplied(const Monomial& a, const Monomial& b) {
    if (IsZero(a) || IsZero(b)) {
      NoteFinite(IsZero(a) ? b : a);
      return Number(0);
    }
    if (MayUnderflow(a * b)) return Collapsed(a) * Collapsed(b);
    NoteCancelling(a, b);
    return a * b;
  }

  Monomial Divided(const Monomial& a, const Monomial& b) {
    NoteDivisors(b);
    NoteCancelling(a, Monomial() / b);
    return a / b;
  }

  Monomial Power(Monomial base, int n) {
    if (!IsModerate(std::pow(base.coefficient, n)) ||
        MayUnderflow(
            Merged(base, {}, [&](int, int p, int) { return p * n; }))) {
      base = Atom(Emit(base));
    }
    if (n < 0) NoteDivisors(base);
    Monomial result = Merged(base, {}, [&](int, int p, int) { return p * n; });
    result.coefficient = std::pow(base.coefficient, n);
    return result;
  }

  Monomial Sum(Monomial a, Monomial b, bool pinned) {
    if (IsZero(a) || IsZero(b)) return IsZero(a) ? b : a;
    const double total = a.coefficient + b.coefficient;
    // Like terms that cancel stay a sum, in which the guard sees lost digits.
    if (a.factors == b.factors &&
        std::abs(total) > kLeastRemainder * std::abs(a.coefficient)) {
      if (a.coefficient * b.coefficient < 0) NoteFinite(a);
      return Monomial{1, a.factors} * Number(total);
    }
    Monomial common = Merged(a, b, [&](int atom, int p, int q) {
      return IsInvariant(atom) ? SharedPower(p, q) : std::min(p, q);
    });
    if ((pinned && !(Divides(a) && Divides(b))) ||
        std::ssize(Denominator(common).factors) > kMaxCommonDivisors) {
      common = {};
    }
    a = a / common;
    b = b / common;
    // The leading term loses its coefficient, so that sums which differ by a
    // constant factor become one.
    const auto rank = [&](const Monomial& m) {
      return std::tuple(m.factors.empty(), AbsorbsConstants(m),
                        std::abs(m.coefficient) != 1, m.factors);
    };
    if (rank(b) < rank(a)) std::swap(a, b);
    const Monomial scale{pinned || AbsorbsConstants(a)
                             ? std::copysign(1.0, a.coefficient)
                             : a.coefficient};
    a = a / scale;
    b = b / scale;
    if (const Monomial* rest = Divides(common) ? Unshifted(a, b) : nullptr) {
      return common * scale * *rest;
    }
    const bool subtracts = b.coefficient < 0;
    const ExprId first = Emit(a);
    const ExprId second = Emit(subtracts ? -b : b);
    const Monomial sum =
        Atom(f_.Make(subtracts ? Op::kSub : Op::kAdd, {first, second}));
    if (b.factors.empty()) shifted_[sum.factors[0].atom] = {a, b.coefficient};
    return common * scale * sum;
  }

  // t, if `a` is t + c and `b` is -c, as in the numerator of 1 - 1/(t + 1).
  const Monomial* Unshifted(const Monomial& a, const Monomial& b) const {
    if (a.coefficient != 1 || a.factors.size() != 1 ||
        a.factors[0].power != 1 || !b.factors.empty()) {
      return nullptr;
    }
    const auto found = shifted_.find(a.factors[0].atom);
    return found != shifted_.end() && found->second.second == -b.coefficient
               ? &found->second.first
               : nullptr;
  }

  // Numerators and denominators are chosen apart, and then divide once.
  Monomial Select(ExprId condition, const Monomial& a, const Monomial& b,
                  bool pinned) {
    const auto choose = [&](const Monomial& yes, const Monomial& no) {
      const ExprId first = Emit(yes);
      const ExprId second = Emit(no);
      if (first == second) return yes;
      return Atom(f_.Make(Op::kSelect, {condition, first, second}));
    };
    if (pinned && !(Divides(a) && Divides(b))) return choose(a, b);
    const Monomial below_a = Denominator(a);
    const Monomial below_b = Denominator(b);
    const Monomial above = choose(a * below_a, b * below_b);
    return above / choose(below_a, below_b);
  }

  using Product = std::optional<ExprId>;  // Nothing stands for 1.

  Product Times(Product a, Product b) {
    if (!a || !b) return a ? a : b;
    return f_.Make(Op::kMul, {*a, *b});
  }

  // A power is made of those that are there already, if one or two products do.
  ExprId Raised(ExprId base, int n) {
    std::map<int, ExprId>& made = powers_[base];
    made.emplace(1, base);
    if (made.contains(n)) return made.at(n);
    const auto part_of = [&](int sum) {
      int part = sum / 2;
      while (part > 0 && !(made.contains(part) && made.contains(sum - part))) {
        --part;
      }
      return part;
    };
    int part = part_of(n);
    for (int rest = n / 2; part == 0 && rest > 0; --rest) {
      if ((made.contains(rest) || 2 * rest == n) && part_of(n - rest) > 0) {
        part = rest;
      }
    }
    if (part == 0) part = n % 2 == 0 ? n / 2 : 1;
    const ExprId larger = Raised(base, n - part);
    return made[n] = f_.Make(Op::kMul, {larger, Raised(base, part)});
  }

  // `start` times the invariant or the varying factors above or below the line.
  Product Part(Product start, const Monomial& m, bool invariant, int side) {
    for (const auto& [atom, power] : m.factors) {
      if (IsInvariant(atom) == invariant && power * side > 0) {
        start = Times(start, Raised(atoms_[atom], power * side));
      }
    }
    return start;
  }

  ExprId Emit(const Monomial& m) {
    if (m.coefficient == -1 && !AbsorbsConstants(m) && !Divides(m)) {
      return f_.Make(Op::kNeg, {Emit(-m)});
    }
    Product scale =
        Part(m.coefficient == 1 ? Product() : f_.Real(m.coefficient), m,
             /*invariant=*/true, 1);
    if (const Product below = Part({}, m, /*invariant=*/true, -1)) {
      scale = f_.Make(Op::kDiv, {scale.value_or(f_.Real(1)), *below});
    }
    const Product above = Part({}, m, /*invariant=*/false, 1);
    const Product below = Part({}, m, /*invariant=*/false, -1);
    if (!below) return Times(scale, above).value_or(f_.Real(1));
    if (!above) return f_.Make(Op::kDiv, {scale.value_or(f_.Real(1)), *below});
    // The scale goes last, where a sum can take it in.
    return *Times(scale, f_.Make(Op::kDiv, {*above, *below}));
  }

  Formulas& f_;
  std::vector<ExprId> atoms_;
  absl::flat_hash_map<ExprId, int> numbers_;
  absl::flat_hash_map<ExprId, Monomial> values_;
  std::map<ExprId, std::map<int, ExprId>> powers_;  // By base and exponent.
  std::set<int> finite_;                            // See Assumptions.
  std::set<int> divisors_;
  // The atoms that are a term plus a constant.
  absl::flat_hash_map<int, std::pair<Monomial, double>> shifted_;
};

}  // namespace

void FormFractions(Formulas& formulas) { Fractions(formulas).Run(); }

}  // namespace mechfuse
