// The steps by which guarded algebra rewrites the formulas of a tasklet, in
// their order. Each has a source file of its own in this folder.
#ifndef MECHFUSE_TRANSFORMS_ALGEBRA_STEPS_H_
#define MECHFUSE_TRANSFORMS_ALGEBRA_STEPS_H_

#include <optional>
#include <vector>

#include "mechfuse/graph/graph.h"
#include "mechfuse/transforms/algebra/formulas.h"

namespace mechfuse {

// pow(x, n) stays, and later becomes products, for whole n up to this.
inline constexpr int kMaxWholePower = 32;
bool IsWholePower(std::optional<double> exponent);

// 1. Marks the exact terms, which the later steps leave as they are: all that
// feeds an index, a jump or a function that magnifies rounding, unless the
// guard can tell when that matters.
//
// Returns the formulas of those `values` that may change. `sensitive` ones may
// not, as some later node depends on their bits, and neither may
// `rounding_sums`.
Formulas FormulasOf(ExprPool& exprs, absl::Span<const ExprId> values,
                    std::vector<ExprId> sensitive, const ExprSet& rounding_sums,
                    const ExprSet& invariant);

// 2. Applies identities that remove special cases and bring exponentials into
// the open.
//
//   select(v == c, v + h, v)              =>  v, if v is not near c
//   select(x < c, c, x)                   =>  max(c, x)
//   select(abs(z) < 1e-6, a, trap)        =>  trap, if z is not so small
//   select(x < -700, 0, exp(min(700, x))) =>  exp(x), which the guard bounds
//   y/(exp(x) - 1)                        =>  y/(x/exprelr(x))
//   pow(x, y)                             =>  exp(y*log(x))
//   (x + s)*((c + z)/(c - z)) - s         =>  x + (x + s)*(2*z/(c - z))
//
// A comparison that remains is computed as in the source. One that would cost
// too much to repeat is assumed to be far from a tie.
// For float32, exp(x) - 1 always becomes expm1(x).
void ApplyIdentities(Formulas& formulas, DataType precision);

// 3. Exponents become a*x + b, and those whose slopes are small whole multiples
// of one unit share one exponential.
//
//   exp(-(v + 40)/6), exp((v + 35)/10)  =>  k*pow(e, -5), pow(e, 3)
//                                           with e = exp(v/30 + 35/30)
//
// That one is written as an exp2, which is cheaper once its slope and offset
// have taken in the factor 1/log 2.
//
// exprelr(y) becomes a quotient of two positive terms: |y|/|exp(y) - 1|, or a
// series over 1 near zero. exprelr(-y) is that times exp(y).
//
// Limits each x that several exponents share, so that the rounding of an
// exponent stays far below what a result may carry. `precision` is the type in
// which the exponentials may end up.
void ShareExponentials(Formulas& formulas, DataType precision);

// 4. Each term becomes a constant times powers of sums and functions, so that
// common factors cancel, invariant ones group, and a result needs one division.
//
//   (a/t)/(b/t) + c/(1 + e)  =>  (a*(1 + e) + c*b)/(b*(1 + e))
//
// Every sum keeps its two terms, each scaled by the same factors. So no
// cancellation is added, and errors stay a small multiple of those that the
// source makes, as long as nothing overflows or underflows. The factors that
// cancel are left among the assumptions, for the guard to test.
void FormFractions(Formulas& formulas);

// 5. In mixed mode only: the increment of a state is computed in float32 if it
// holds an exponential, and added in float64.
//
//   m + f(v, m)  =>  m + f64(f(f32(v), f32(m)))
//
// What decides a comparison, and a linear system, stay in float64.
//
// `states` are the loads of the elements that the tasklet stores to. Returns
// whether anything became float32.
bool NarrowRates(Formulas& formulas, const ExprSet& states);

// 6. Intervals show where rewritten formulas are safe, and a guard tests at run
// time what they cannot show.
//
// - An overflow makes an Inf or a NaN, which survives until a result, a divisor
//   or the operand of a function. Those are bounded.
// - An underflow matters only if it is scaled up again. So factors that come
//   from outside and exponentials are bounded above, and divisors below. A
//   tiny numerator must not meet a small divisor.
// - A sum whose terms may cancel must keep most of its digits if it divides.
// - A factor that is gone must have been finite, and a divisor not zero.
//
// Returns the risk: a number that is below kRiskLimit (guard.h) only if all is
// well, and all assumptions hold. Its invariant part is one term. `source`
// holds the terms that the formulas had before they were rewritten, and
// `states` a load of the element to which each result is stored.
ExprId RiskOf(const Graph& graph, Formulas& formulas, const ExprSet& source,
              absl::Span<const ExprId> states);

// 7. The two parts of an exprelr have one sign, and results depend only on
// their quotient. So their magnitudes served only the intervals, and go unless
// a test needs them. No result changes by a bit.
//
//   abs(y)/abs(exp(y) - 1)  =>  y/(exp(y) - 1)
//
// `values` are the results, and then the risk.
void DropMagnitudes(Formulas& formulas, std::vector<ExprId>& values);

}  // namespace mechfuse

#endif  // MECHFUSE_TRANSFORMS_ALGEBRA_STEPS_H_
