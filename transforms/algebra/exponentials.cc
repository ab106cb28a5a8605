#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "mechfuse/transforms/algebra/steps.h"

namespace mechfuse {
namespace {

// An exponential's error is that of its exponent, so these bound the sizes of
// what is rounded on the way.
constexpr double kMaxOffset = 64;
constexpr double kMaxSharedExponent = 300;
// exprelr magnifies that error by up to 1/series_width.
constexpr double kMaxOffsetOfExprelr = 16;
constexpr double kMaxShift = 256;
constexpr double kSlopeTolerance = 0x1p-51;

// The limit on x is where the median exponent exceeds the first of these, or
// where the steepest exceeds the second, whichever is further out.
constexpr double kSaturatedExponent = 32;
constexpr double kSteepestExponent = 100;

// An exponential is offered to so many of the latest families.
constexpr size_t kMaxFamiliesTried = 64;

struct Tolerances {
  int max_multiple;     // A power multiplies the error of its base.
  double series_width;  // The series is short of exprelr(y) by y^6/30240.
  double max_offset;    // Between members: exp of it scales their sums.
};
constexpr Tolerances kForFloat64 = {kMaxWholePower, 1.0 / 32, kMaxOffset};
constexpr Tolerances kForFloat32 = {8, 1.0 / 4, 12};

// slope*base + offset.
struct Line {
  ExprId base;
  double slope = 1;
  double offset = 0;

  Line Times(double factor) const {
    return {base, slope * factor, offset * factor};
  }
  // Where it has grown to `size`, on the far side.
  double Reach(double size) const {
    return (size + std::abs(offset)) / std::abs(slope);
  }
};

// Gives terms that differ by a constant factor and shift the same base.
class Lines {
 public:
  Lines(Formulas& formulas, const std::vector<ExprId>& order) : f_(formulas) {
    for (const ExprId id : order) {
      const Line line = f_.IsExact(id) ? Line{id} : Find(id);
      const bool moderate = std::abs(line.slope) > 1e-30 &&
                            std::abs(line.slope) < 1e30 &&
                            std::abs(line.offset) < 1e30;
      lines_[id] = moderate ? line : Line{id};
    }
  }

  Line Of(ExprId id) const { return lines_.at(id); }

 private:
  Line Find(ExprId id) {
    const Expr& expr = f_[id];
    if (expr.op == Op::kNeg) return Of(expr.operands[0]).Times(-1);
    if (expr.op != Op::kAdd && expr.op != Op::kSub && expr.op != Op::kMul &&
        expr.op != Op::kDiv) {
      return {id};
    }
    const Line a = Of(expr.operands[0]);
    const Line b = Of(expr.operands[1]);
    const std::optional<double> left = f_.Constant(expr.operands[0]);
    const std::optional<double> right = f_.Constant(expr.operands[1]);
    if (expr.op == Op::kMul && (left || right)) {
      return left ? b.Times(*left) : a.Times(*right);
    }
    if (expr.op == Op::kDiv && right) {
      return {a.base, a.slope / *right, a.offset / *right};
    }
    if (expr.op == Op::kMul || expr.op == Op::kDiv) {
      // Monic rounds the shift again, which shows where a large one cancels.
      if (std::max(std::abs(a.offset / a.slope), std::abs(b.offset / b.slope)) >
          kMaxShift) {
        return {id};
      }
      return {f_.Make(expr.op, {Monic(a), Monic(b)}),
              expr.op == Op::kMul ? a.slope * b.slope : a.slope / b.slope};
    }
    const double sign = expr.op == Op::kAdd ? 1 : -1;
    if (right) return {a.base, a.slope, a.offset + sign * *right};
    if (left) return {b.base, sign * b.slope, *left + sign * b.offset};
    return OfSum(id);
  }

  ExprId Monic(const Line& line) {
    if (line.offset == 0) return line.base;
    return f_.Make(Op::kAdd, {line.base, f_.Real(line.offset / line.slope)});
  }

  // The first spelling of a sum or of its negation stands for all.
  Line OfSum(ExprId id) {
    const auto [a, b] = *f_.Summands(id);
    const bool opposite = a.negative != b.negative;
    const auto spelling = [&](Summand first, Summand second) {
      return sums_
          .try_emplace({first.id, second.id, opposite},
                       Line{id, first.negative ? -1.0 : 1.0})
          .first->second;
    };
    const Line line = spelling(a, b).Times(a.negative ? -1 : 1);
    spelling(b, a);
    return line;
  }

  Formulas& f_;
  absl::flat_hash_map<ExprId, Line> lines_;
  absl::flat_hash_map<std::tuple<ExprId, ExprId, bool>, Line> sums_;
};

struct Member {
  ExprId id;
  bool is_exprelr;
  Line exponent;
  int multiple = 1;  // Of its family's unit.
};

// The exponentials that are powers of exp(unit).
struct Family {
  Line unit;
  std::vector<Member> members;
  int largest_multiple = 1;

  double OffsetOf(const Line& exponent) const {
    return exponent.offset - exponent.slope / unit.slope * unit.offset;
  }

  // Divides the unit if need be.
  bool Admit(Member member, const Tolerances& tolerances) {
    const int max_multiple = tolerances.max_multiple;
    const double offset = std::abs(OffsetOf(member.exponent));
    if (offset > tolerances.max_offset ||
        (member.is_exprelr && offset > kMaxOffsetOfExprelr)) {
      return false;
    }
    const double ratio = member.exponent.slope / unit.slope;
    for (int parts = 1; parts * largest_multiple <= max_multiple; ++parts) {
      const double multiple = std::round(ratio * parts);
      if (std::abs(multiple) > max_multiple) break;
      if (std::abs(ratio * parts - multiple) >
          kSlopeTolerance * std::abs(multiple)) {
        continue;
      }
      if (parts > 1) Refine(parts);
      member.multiple = static_cast<int>(multiple);
      largest_multiple = std::max(largest_multiple, std::abs(member.multiple));
      members.push_back(member);
      return true;
    }
    return false;
  }

  void Refine(int parts) {
    for (Member& member : members) member.multiple *= parts;
    largest_multiple *= std::abs(parts);
    const Member& first = members.front();
    unit.slope = first.exponent.slope / first.multiple;
    unit.offset = first.exponent.offset / first.multiple;
  }

  // A negative power costs a factor in some denominator.
  void PreferPositivePowers() {
    int balance = 0;
    for (const Member& member : members) {
      balance += member.multiple > 0 ? 1 : -1;
    }
    if (balance < 0) Refine(-1);
  }
};

double LimitOfBase(const std::vector<Member>& members) {
  std::vector<double> saturations;
  double steepest = HUGE_VAL;
  for (const Member& member : members) {
    saturations.push_back(member.exponent.Reach(kSaturatedExponent));
    steepest = std::min(steepest, member.exponent.Reach(kSteepestExponent));
  }
  std::sort(saturations.begin(), saturations.end());
  return std::max(saturations[saturations.size() / 2], steepest);
}

class Sharer {
 public:
  Sharer(Formulas& formulas, Tolerances tolerances)
      : f_(formulas), tolerances_(tolerances) {}

  // `members` have one base.
  void Share(std::vector<Member> members) {
    const ExprId base = members[0].exponent.base;
    // A bell curve's exponent passes any such limit at ordinary voltages.
    const bool is_square =
        f_[base].op == Op::kMul && f_[base].operands[0] == f_[base].operands[1];
    double limit = HUGE_VAL;
    if (members.size() > 1 && !is_square) {
      limit = LimitOfBase(members);
      f_.assumed().limits.push_back({base, limit});
    }
    // A family is most accurate about the zero of its first member.
    std::stable_partition(members.begin(), members.end(),
                          [](const Member& x) { return x.is_exprelr; });
    std::vector<Family> families;
    for (const Member& member : members) {
      const Line& line = member.exponent;
      if (std::abs(line.slope) * limit + std::abs(line.offset) >
          kMaxSharedExponent) {
        Define({line, {member}});
        continue;
      }
      const auto tried = static_cast<std::ptrdiff_t>(
          std::min(families.size(), kMaxFamiliesTried));
      if (std::none_of(families.end() - tried, families.end(),
                       [&](Family& family) {
                         return family.Admit(member, tolerances_);
                       })) {
        families.push_back({line, {member}});
      }
    }
    for (Family& family : families) {
      family.PreferPositivePowers();
      Define(family);
    }
  }

  // Bases may hold exponentials themselves, and so may the definitions.
  void Substitute() {
    absl::flat_hash_map<ExprId, ExprId> done;
    f_.Rewrite([&](ExprId original, ExprId rebuilt) {
      const auto found = definitions_.find(original);
      if (found == definitions_.end()) return done[original] = rebuilt;
      const Definition& definition = found->second;
      const ExprId base = Resolved(definition.unit.base, done);
      return done[original] = Build(definition, base);
    });
  }

 private:
  struct Definition {
    Line unit;
    Member member;
    double factor;  // exp(exponent) is factor*pow(exp(unit), multiple).
  };

  void Define(const Family& family) {
    for (const Member& member : family.members) {
      const bool is_first = member.id == family.members.front().id;
      definitions_[member.id] = {
          family.unit, member,
          is_first ? 1 : std::exp(family.OffsetOf(member.exponent))};
    }
  }

  // A base is made of terms that are rewritten already, and of new ones that
  // join them.
  ExprId Resolved(ExprId base, absl::flat_hash_map<ExprId, ExprId>& done) {
    std::vector<ExprId> stack = {base};
    while (!stack.empty()) {
      const ExprId id = stack.back();
      if (f_.IsExact(id)) done[id] = id;
      if (done.contains(id)) {
        stack.pop_back();
        continue;
      }
      ExprList operands = f_[id].operands;
      const size_t waiting = stack.size();
      for (ExprId& operand : operands) {
        const auto found = done.find(operand);
        if (found == done.end()) {
          stack.push_back(operand);
        } else {
          operand = found->second;
        }
      }
      if (stack.size() == waiting) done[id] = f_.Make(f_[id].op, operands);
    }
    return done.at(base);
  }

  // The line's value over log 2, which is its exponent to the base 2.
  ExprId InBaseTwo(const Line& line, ExprId base) {
    const auto scaled = [&](double x) {
      return f_.Real(x * std::numbers::log2e);
    };
    const ExprId slope = scaled(line.slope);
    if (line.offset == 0) return f_.Make(Op::kMul, {slope, base});
    return f_.Make(Op::kMulAdd, {base, slope, scaled(line.offset)});
  }

  ExprId Build(const Definition& definition, ExprId base) {
    const auto& [unit, member, factor] = definition;
    const ExprId root = f_.Make(Op::kExp2, {InBaseTwo(unit, base)});
    const bool mirrored = member.is_exprelr && member.multiple < 0;
    const ExprId power =
        f_.Make(Op::kPow,
                {root, f_.Real(mirrored ? -member.multiple : member.multiple)});
    const Line y = member.exponent.Times(mirrored ? -1 : 1);
    const ExprId scale =
        member.is_exprelr
            ? ScaleOf(y, unit, base, mirrored ? 1 / factor : factor)
            : f_.Real(factor);
    const ExprId exponential = f_.Make(Op::kMul, {scale, power});
    if (!member.is_exprelr) return exponential;
    const ExprId less_one =
        f_.Constant(scale) == 1
            ? f_.Make(Op::kSub, {power, scale})
            : f_.Make(Op::kMulAdd, {scale, power, f_.Real(-1)});
    const ExprId quotient = Exprelr(InBaseTwo(y, base), less_one);
    return mirrored ? f_.Make(Op::kMul, {quotient, exponential}) : quotient;
  }

  // So that exprelr(y) and exprelr(-y) agree on it to the last bit.
  ExprId ScaleOf(const Line& y, const Line& unit, ExprId base, double factor) {
    return scales_
        .try_emplace({base, y.slope, y.offset, unit.slope, unit.offset},
                     f_.Real(factor))
        .first->second;
  }

  // exprelr(y log 2), given 2^y - 1.
  ExprId Exprelr(ExprId y, ExprId less_one) {
    using std::numbers::ln2;
    const ExprId one = f_.Real(1);
    const ExprId size = f_.Make(Op::kAbs, {y});
    const ExprId square = f_.Make(Op::kMul, {y, y});
    const double width = tolerances_.series_width / ln2;
    const ExprId near = f_.Make(Op::kLt, {square, f_.Real(width * width)});
    const ExprId series = f_.Make(
        Op::kMulAdd,
        {f_.Make(Op::kMulAdd,
                 {square, f_.Real(-ln2 * ln2 * ln2 / 720), f_.Real(ln2 / 12)}),
         square, f_.Make(Op::kMulAdd, {y, f_.Real(-0.5), f_.Real(1 / ln2)})});
    const ExprId above = f_.Make(Op::kSelect, {near, series, size});
    const ExprId below =
        f_.Make(Op::kSelect, {near, one, f_.Make(Op::kAbs, {less_one})});
    for (const ExprId part : {above, below}) {
      f_.assumed().floors.push_back({part, tolerances_.series_width / 2});
    }
    return f_.Make(Op::kMul, {f_.Real(ln2), f_.Make(Op::kDiv, {above, below})});
  }

  Formulas& f_;
  const Tolerances tolerances_;
  absl::flat_hash_map<ExprId, Definition> definitions_;
  absl::flat_hash_map<std::tuple<ExprId, double, double, double, double>,
                      ExprId>
      scales_;
};

}  // namespace

void ShareExponentials(Formulas& formulas, DataType precision) {
  const std::vector<ExprId> order = formulas.Order();
  const Lines lines(formulas, order);
  std::vector<std::vector<Member>> by_base;
  absl::flat_hash_map<ExprId, size_t> positions;
  for (const ExprId id : order) {
    const Expr& expr = formulas[id];
    if ((expr.op != Op::kExp && expr.op != Op::kExprelr) ||
        formulas.IsExact(id) || formulas.IsInvariant(id)) {
      continue;
    }
    Line line = lines.Of(expr.operands[0]);
    if (std::abs(line.offset) > kMaxOffset) line = {expr.operands[0]};
    const auto [position, added] =
        positions.try_emplace(line.base, by_base.size());
    if (added) by_base.emplace_back();
    by_base[position->second].push_back({id, expr.op == Op::kExprelr, line});
  }
  Sharer sharer(formulas,
                precision == DataType::kFloat32 ? kForFloat32 : kForFloat64);
  for (std::vector<Member>& members : by_base) sharer.Share(std::move(members));
  sharer.Substitute();
}

}  // namespace mechfuse
