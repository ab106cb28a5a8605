#include "mechfuse/graph/analysis/digits.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "mechfuse/graph/arguments.h"

namespace mechfuse {
namespace {

// Every order of an extent's factors may be tried.
constexpr size_t kMaxFactors = 4;

struct Monomial {
  int64_t coefficient;
  std::vector<ExprId> factors;  // None is a constant or a product.
};

struct Polynomial {
  Affine linear;
  std::vector<Monomial> products;  // Of two factors or more.
};

class DigitFinder {
 public:
  DigitFinder(const Graph& graph, absl::Span<const Range> scope,
              absl::FunctionRef<std::optional<Affine>(const Affine&)> offset_of)
      : graph_(graph),
        exprs_(graph.exprs()),
        scope_(scope),
        offset_of_(offset_of) {}

  std::vector<Digit> Run(ExprId index, ExprId extent) {
    Monomial size{1, {}};
    Polynomial position;
    if (Multiply(extent, size) && Add({1, {index}}, position)) {
      Split(position, size);
    }
    return std::move(digits_);
  }

 private:
  // Like Add, it returns false if the result would be too large.
  bool Multiply(ExprId id, Monomial& product, size_t depth = 0) const {
    const Expr& expr = exprs_[id];
    if (depth > 2 * kMaxFactors) return false;
    if (expr.op == Op::kMul) {
      return Multiply(expr.operands[0], product, depth + 1) &&
             Multiply(expr.operands[1], product, depth + 1);
    }
    if (const Affine form = Affine::Of(exprs_, id); form.is_constant()) {
      if (__builtin_mul_overflow(product.coefficient, form.constant,
                                 &product.coefficient)) {
        return false;
      }
    } else {
      product.factors.push_back(id);
    }
    return product.factors.size() <= kMaxFactors && product.coefficient != 0 &&
           product.coefficient >= -kMaxSymbolValue &&
           product.coefficient <= kMaxSymbolValue;
  }

  // A lone factor is expanded, since it may be a sum of further products.
  bool Add(const Monomial& term, Polynomial& sum) const {
    if (term.factors.size() > 1) {
      sum.products.push_back(term);
      return true;
    }
    const std::optional<Affine> form = LinearForm(term);
    if (!form) return false;
    Affine rest{form->constant};
    for (const Affine::Summand& summand : form->summands) {
      Monomial product{summand.coefficient, {}};
      if (!Multiply(summand.atom, product)) return false;
      if (product.factors.size() > 1) {
        sum.products.push_back(std::move(product));
      } else {
        rest.summands.push_back(summand);
      }
    }
    const std::optional<Affine> linear = sum.linear.Plus(rest);
    if (linear) sum.linear = *linear;
    return linear.has_value();
  }

  // For a term of at most one factor.
  std::optional<Affine> LinearForm(const Monomial& term) const {
    return Affine().Plus(term.factors.empty()
                             ? Affine{1}
                             : Affine::Of(exprs_, term.factors.front()),
                         term.coefficient);
  }

  // Appends the digits of `position`. If there are none, it changes nothing.
  bool Split(const Polynomial& position, const Monomial& size) {
    if (position.products.empty() && size.factors.size() <= 1) {
      return Append(position.linear, LinearForm(size));
    }
    int64_t shared = size.coefficient;
    for (const Monomial& product : position.products) {
      shared = std::gcd(shared, product.coefficient);
    }
    for (const ExprId factor : size.factors) {
      if (SplitAt({1, {factor}}, position, size) ||
          (shared > 1 && SplitAt({shared, {factor}}, position, size))) {
        return true;
      }
    }
    return false;
  }

  bool SplitAt(const Monomial& radix, const Polynomial& position,
               const Monomial& size) {
    const std::optional<Affine> step = LinearForm(radix);
    const std::optional<Monomial> outer = Divided(size, radix);
    if (!step || !outer) return false;
    Polynomial quotient;
    for (const Monomial& product : position.products) {
      const std::optional<Monomial> part = Divided(product, radix);
      if (!part || !Add(*part, quotient)) return false;
    }
    // In i*m + m + j, the remainder holds a step of the quotient.
    for (const int64_t carry : {0, 1, -1, 2, -2}) {
      const std::optional<Affine> remainder =
          position.linear.Plus(*step, -carry);
      Polynomial carried = quotient;
      if (!remainder || !Add({carry, {}}, carried) ||
          !Append(*remainder, step)) {
        continue;
      }
      if (Split(carried, *outer)) return true;
      digits_.pop_back();
      break;
    }
    return false;
  }

  static std::optional<Monomial> Divided(Monomial term, const Monomial& radix) {
    const auto found = std::find(term.factors.begin(), term.factors.end(),
                                 radix.factors.front());
    if (found == term.factors.end() ||
        term.coefficient % radix.coefficient != 0) {
      return std::nullopt;
    }
    term.factors.erase(found);
    term.coefficient /= radix.coefficient;
    return term;
  }

  bool Append(const Affine& value, const std::optional<Affine>& radix) {
    if (!radix) return false;
    const auto accept = [&](const Affine& offset) {
      digits_.push_back({value, *radix, offset});
      return true;
    };
    if (IsBelow(value, *radix)) return accept({});
    const std::optional<Affine> offset = offset_of_(value);
    if (!offset) return false;
    if (value == *offset) return accept(value);
    // A radix 5*n is at least 5 in magnitude, or no element exists.
    const Affine least{radix->constant == 0 && radix->summands.size() == 1
                           ? radix->summands[0].coefficient
                           : 1};
    for (const Affine& shift : {Affine{0, offset->summands}, *offset}) {
      const std::optional<Affine> rest = value.Plus(shift, -1);
      if (rest && (IsBelow(*rest, *radix) || IsBelow(*rest, least))) {
        return accept(shift);
      }
    }
    return false;
  }

  bool IsBelow(const Affine& value, const Affine& radix) const {
    std::optional<Affine> room = radix.Plus(value, -1);
    if (room) room = room->Plus({-1});
    return room && IsNonNegative(graph_, value, scope_) == Answer::kYes &&
           IsNonNegative(graph_, *room, scope_) == Answer::kYes;
  }

  const Graph& graph_;
  const ExprPool& exprs_;
  const absl::Span<const Range> scope_;
  const absl::FunctionRef<std::optional<Affine>(const Affine&)> offset_of_;
  std::vector<Digit> digits_;
};

}  // namespace

std::vector<Digit> DigitsOf(
    const Graph& graph, ExprId index, ExprId extent,
    absl::Span<const Range> scope,
    absl::FunctionRef<std::optional<Affine>(const Affine&)> offset_of) {
  if (graph.exprs()[extent].op != Op::kMul) return {};
  return DigitFinder(graph, scope, offset_of).Run(index, extent);
}

}  // namespace mechfuse
