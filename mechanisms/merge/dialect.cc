#include "mechfuse/mechanisms/merge/dialect.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/clamped_exp.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::merge {
namespace {

using lowering::Not;
using lowering::Select;

constexpr double kMaxMultipliedPower = 16;

// Rewrites one operation, whose operands are rewritten already.
class Dialect {
 public:
  Dialect(ExprPool& exprs, bool for_arbor)
      : exprs_(exprs), for_arbor_(for_arbor) {}

  Term Rewrite(Term term) const {
    const Expr& expr = exprs_[term.id()];
    if (IsLeaf(expr.op)) return term;
    const Term a(exprs_, expr.operands.front());
    const Term b(exprs_, expr.operands[expr.operands.size() > 1 ? 1 : 0]);
    const Term c(exprs_, expr.operands.back());
    switch (expr.op) {
      case Op::kSelect:
        return Choice(a, b, c);
      case Op::kNot:
        return Negation(a);
      case Op::kMulAdd:
        return Rewrite(a * b + c);
      case Op::kAdd:
        if (const auto x = Negated(b)) return a - *x;
        return Negated(a) ? b - *Negated(a) : term;
      case Op::kSub:
        return Negated(b) ? a + *Negated(b) : term;
      case Op::kMul:
        if (Number(b) == -1) return -a;
        return Number(a) == -1 ? -b : term;
      case Op::kCast:
        if (!IsFloat(expr.type)) return term;
        return a.type() == DataType::kBool ? lowering::AsNumber(a)
                                           : Truncation(term, exprs_[a.id()]);
      default:
        return for_arbor_ ? ForArbor(term, a, b) : ForNeuron(term, a, b);
    }
  }

  bool Has(const Expr& expr) const {
    if (expr.op == Op::kLoad || expr.op == Op::kSymbol) return true;
    if (expr.type != DataType::kBool && expr.type != DataType::kFloat64) {
      return false;
    }
    if (!for_arbor_ || (!IsFunction(expr.op) && expr.op != Op::kMulAdd)) {
      return expr.op != Op::kCast;
    }
    return expr.op == Op::kSqrt || expr.op == Op::kExp ||
           expr.op == Op::kExprelr || expr.op == Op::kLog ||
           expr.op == Op::kSin || expr.op == Op::kCos || expr.op == Op::kTanh;
  }

 private:
  std::optional<double> Number(Term term) const {
    const std::optional<Value> value = exprs_.AsConstant(term.id());
    return value && IsFloat(value->type()) ? std::optional(value->real())
                                           : std::nullopt;
  }

  // x, if `term` is -x.
  std::optional<Term> Negated(Term term) const {
    if (Number(term).value_or(0) < 0) return term.Like(-*Number(term));
    const Expr& expr = exprs_[term.id()];
    if (expr.op != Op::kNeg) return std::nullopt;
    return Term(exprs_, expr.operands[0]);
  }

  Term Negation(Term condition) const {
    const Expr& expr = exprs_[condition.id()];
    if (expr.op == Op::kNot) return {exprs_, expr.operands[0]};
    if (expr.op != Op::kEq && expr.op != Op::kNe) return Not(condition);
    return {exprs_,
            exprs_.Make(expr.op == Op::kEq ? Op::kNe : Op::kEq, expr.operands)};
  }

  Term Choice(Term condition, Term yes, Term no) const {
    const Expr& test = exprs_[condition.id()];
    return test.op == Op::kNot ? Select({exprs_, test.operands[0]}, no, yes)
                               : Select(condition, yes, no);
  }

  Term Truncation(Term term, const Expr& whole) const {
    if (whole.op != Op::kCast) return term;
    const Term x(exprs_, whole.operands[0]);
    return Select(lowering::Less(x, 0), Call(Op::kCeil, x),
                  Call(Op::kFloor, x));
  }

  Term ForNeuron(Term term, Term a, Term b) const {
    switch (exprs_[term.id()].op) {
      case Op::kMin:
        return Select(Call(Op::kLt, a, b), a, b);
      case Op::kMax:
        return Select(Call(Op::kGt, a, b), a, b);
      case Op::kExprelr:
        return Select(lowering::Equal(1.0 + a, 1), a.Like(1),
                      a / Call(Op::kExpm1, a));
      default:
        return term;
    }
  }

  Term ForArbor(Term term, Term a, Term b) const {
    switch (const Op op = exprs_[term.id()].op) {
      case Op::kMin:
      case Op::kMax:
        // If either is NaN, ours yield the second operand and modcc's the
        // first.
        return Call(op, b, a);
      case Op::kExpm1:
        return a / Call(Op::kExprelr, a);
      case Op::kLog10:
        return Call(Op::kLog, a) * std::numbers::log10e;
      case Op::kPow:
        return Power(a, b);
      default:
        return term;
    }
  }

  Term Power(Term base, Term exponent) const {
    const double n = Number(exponent).value_or(0.5);
    if (n != std::round(n) || std::abs(n) > kMaxMultipliedPower) {
      return Call(Op::kExp, Call(Op::kLog, base) * exponent);
    }
    lowering::Sparse product = base.Like(1);
    for (int k = 0; k < std::abs(n); ++k) {
      product = lowering::Times(product, base);
    }
    return n < 0 ? 1.0 / *product : *product;
  }

  ExprPool& exprs_;
  const bool for_arbor_;
};

// The line of `source` that has such an operation, or else `fallback`.
SourceLocation Locate(const Graph& graph, const Block& source, Op op,
                      const SourceLocation& fallback) {
  SourceLocation found;
  ForEachNode(source, [&](const Node& node) {
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      const Op own = graph.exprs()[id].op;
      const bool truncates = op == Op::kCeil && own == Op::kCast;
      if (!found.known() && (own == op || truncates)) found = node.location;
    }
  });
  return found.known() ? found : fallback;
}

absl::Status CheckExpressible(const Draft& draft, const Block& source,
                              const Routine& routine, const Dialect& dialect) {
  absl::Status status;
  const auto refuse = [&](const SourceLocation& location,
                          absl::string_view what) {
    status.Update(absl::InvalidArgumentError(ToString(Diagnostic{
        Severity::kError, location,
        absl::StrCat("cannot merge: this needs ", what, ", which ",
                     draft.for_arbor() ? "modcc" : "nocmodl", " does not have"),
        "leave this file out, and use it beside the merged one"})));
  };
  ForEachNode(routine.code, [&](const Node& node) {
    if (node.As<While>() != nullptr && draft.for_arbor()) {
      refuse(node.location, "a loop");
    } else if (node.As<Loop>() != nullptr) {
      status.Update(absl::InternalError("a pass has made a counted loop"));
    }
    for (const ExprId id : routine.graph.exprs().PostOrder(Roots(node))) {
      const Expr& expr = routine.graph.exprs()[id];
      if (dialect.Has(expr) || !status.ok()) continue;
      refuse(Locate(draft.graph, source, expr.op, node.location),
             absl::StrCat("the operation '", Name(expr.op), "'"));
    }
  });
  return status;
}

// Brings `block` into the form that Routine promises.
void Normalize(Graph& graph, Block& block) {
  Block result;
  for (Node& node : block) {
    for (Block* body : Bodies(node)) Normalize(graph, *body);
    if (auto* loop = node.As<While>()) {
      const DataId again = AddScalar(graph, "again", DataType::kBool, nullptr);
      result.push_back(
          StoreNode({{again}, loop->condition, false, node.location}));
      loop->body.push_back(result.back());
      loop->condition = graph.Load(again);
    } else if (auto* tasklet = node.As<Tasklet>()) {
      std::map<DataId, int> stores_left;
      for (const Store& store : tasklet->stores) {
        ++stores_left[store.target.data];
      }
      std::erase_if(tasklet->stores, [&](const Store& store) {
        return --stores_left[store.target.data] > 0 ||
               store.value == graph.Load(store.target);
      });
      if (tasklet->stores.empty()) continue;
    }
    result.push_back(std::move(node));
  }
  block = std::move(result);
}

// NMODL's LOCALs do not start at zero.
void ClearLocals(Routine& routine) {
  Graph& graph = routine.graph;
  Tasklet clear;
  for (const auto& [data, location] :
       lowering::AnalyzeFlow(graph, routine.code).inputs) {
    const Data& local = graph.data(data);
    if (local.storage == Storage::kArgument || routine.cached.contains(data)) {
      continue;
    }
    clear.stores.push_back(
        {{data}, graph.exprs().Constant(Value::Zero(local.type))});
  }
  if (!clear.stores.empty()) {
    routine.code.insert(routine.code.begin(), {std::move(clear)});
  }
}

}  // namespace

void DropExpClamps(Routine& routine) {
  ExprPool& exprs = routine.graph.exprs();
  RewriteExprs(routine.graph, absl::MakeSpan(routine.code),
               [&](ExprId original, ExprId id) {
                 const Expr& expr = exprs[id];
                 if (IsClampedExp(exprs, exprs[original])) {
                   return expr.operands[2];
                 }
                 if (expr.op != Op::kExp && expr.op != Op::kExpm1) return id;
                 return exprs.Make(expr.op,
                                   {Unclamped(exprs, expr.operands[0])});
               });
}

absl::Status TranslateToDialect(const Draft& draft, const Block& source,
                                Routine& routine) {
  ExprPool& exprs = routine.graph.exprs();
  const Dialect dialect(exprs, draft.for_arbor());
  RewriteExprs(
      routine.graph, absl::MakeSpan(routine.code),
      [&](ExprId, ExprId id) { return dialect.Rewrite({exprs, id}).id(); });
  MF_RETURN_IF_ERROR(CheckExpressible(draft, source, routine, dialect));
  Normalize(routine.graph, routine.code);
  ClearLocals(routine);
  return absl::OkStatus();
}

}  // namespace mechfuse::merge
