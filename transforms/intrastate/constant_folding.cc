// Constant folding, and the identities that hold bit for bit in IEEE
// arithmetic: x*1 is x, but x + 0 is not, as x may be -0. Signs move into
// constants and sums, where they cost nothing. Exact.
#include <cmath>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/evaluation.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/validator.h"
#include "mechfuse/transforms/analysis/opaque_calls.h"
#include "mechfuse/transforms/passes.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse {
namespace {

using Folded = std::optional<ExprId>;

class Folder {
 public:
  Folder(Graph& graph, bool folds_symbols)
      : graph_(graph), exprs_(graph.exprs()), folds_symbols_(folds_symbols) {}

  // The operands of `id` are folded already.
  ExprId Fold(ExprId id) {
    const Expr& expr = exprs_[id];
    if (const std::optional<Value> value = ValueOf(expr)) {
      return exprs_.Constant(*value);
    }
    if (IsLeaf(expr.op)) return id;
    const ExprId a = expr.operands.front();
    const ExprId b = expr.operands.back();
    switch (expr.op) {
      case Op::kCast:
        return exprs_[a].type == expr.type ? a : id;
      case Op::kSelect:
        return FoldSelect(a, expr.operands[1], b).value_or(id);
      case Op::kNot:
        return exprs_[a].op == Op::kNot ? exprs_[a].operands[0] : id;
      case Op::kAnd:
      case Op::kOr:
        return FoldLogic(expr.op, a, b).value_or(id);
      default:
        return (expr.type == DataType::kInt64 ? FoldInteger(expr.op, a, b)
                                              : FoldFloat(expr.op, a, b))
            .value_or(id);
    }
  }

 private:
  ExprId Make(Op op, ExprList operands) {
    return Fold(exprs_.Make(op, std::move(operands)));
  }

  std::optional<Value> ValueOf(const Expr& expr) const {
    if (expr.op == Op::kConstant) return std::nullopt;
    if (expr.op == Op::kLoad) return FixedValue(graph_.data(expr.data()));
    if (expr.op == Op::kSymbol) {
      const auto& fixed = graph_.symbol(expr.symbol()).fixed_value;
      return fixed && folds_symbols_ ? Value::Int(*fixed)
                                     : std::optional<Value>();
    }
    absl::InlinedVector<Value, 3> operands;
    for (const ExprId operand : expr.operands) {
      const std::optional<Value> value = exprs_.AsConstant(operand);
      if (!value) return std::nullopt;
      operands.push_back(*value);
    }
    return ValueFrom(expr, operands);
  }

  bool Is(ExprId id, double value) const {
    return exprs_.AsConstant(id) ==
           Convert(Value::Real(value), exprs_[id].type);
  }

  bool IsNegation(ExprId id) const { return exprs_[id].op == Op::kNeg; }
  ExprId Negated(ExprId id) { return Make(Op::kNeg, {id}); }

  // Whether negating `id` costs nothing.
  bool TakesASign(ExprId id) const {
    return IsNegation(id) || exprs_.AsConstant(id);
  }

  Folded FoldSelect(ExprId condition, ExprId yes, ExprId no) {
    if (yes == no) return yes;
    if (const std::optional<Value> known = exprs_.AsConstant(condition)) {
      return known->boolean() ? yes : no;
    }
    if (exprs_[condition].op != Op::kNot) return std::nullopt;
    return Make(Op::kSelect, {exprs_[condition].operands[0], no, yes});
  }

  Folded FoldLogic(Op op, ExprId a, ExprId b) const {
    if (a == b) return a;
    if (exprs_.AsConstant(a)) std::swap(a, b);
    const std::optional<Value> known = exprs_.AsConstant(b);
    if (!known) return std::nullopt;
    return known->boolean() == (op == Op::kAnd) ? a : b;
  }

  Folded FoldInteger(Op op, ExprId a, ExprId b) const {
    if (IsCommutative(op) && exprs_.AsConstant(a)) std::swap(a, b);
    if ((op == Op::kAdd || op == Op::kSub) && Is(b, 0)) return a;
    if ((op == Op::kMul || op == Op::kFloorDiv) && Is(b, 1)) return a;
    if (op == Op::kMul && Is(b, 0)) return b;
    if ((op == Op::kMin || op == Op::kMax) && a == b) return a;
    return std::nullopt;
  }

  Folded FoldFloat(Op op, ExprId a, ExprId b) {
    switch (op) {
      case Op::kNeg:
        return FoldNegation(a);
      case Op::kAdd:
        if (Is(a, -0.0) || Is(b, -0.0)) return Is(b, -0.0) ? a : b;
        if (IsNegation(b)) return Make(Op::kSub, {a, Negated(b)});
        if (IsNegation(a)) return Make(Op::kSub, {b, Negated(a)});
        return std::nullopt;
      case Op::kSub:
        if (Is(b, 0)) return a;
        if (IsNegation(b) || IsNegativeConstant(b)) {
          return Make(Op::kAdd, {a, Negated(b)});
        }
        if (IsNegation(a) && exprs_.AsConstant(b)) {
          return Make(Op::kSub, {Negated(b), Negated(a)});
        }
        return std::nullopt;
      case Op::kMul:
      case Op::kDiv:
        return FoldProduct(op, a, b);
      default:
        return std::nullopt;
    }
  }

  bool IsNegativeConstant(ExprId id) const {
    const std::optional<Value> value = exprs_.AsConstant(id);
    return value && std::signbit(value->real());
  }

  Folded FoldNegation(ExprId id) {
    const Expr& inner = exprs_[id];
    if (inner.op == Op::kNeg) return inner.operands[0];
    if (inner.op != Op::kMul && inner.op != Op::kDiv) return std::nullopt;
    const ExprId a = inner.operands[0];
    const ExprId b = inner.operands[1];
    if (TakesASign(a)) return Make(inner.op, {Negated(a), b});
    if (TakesASign(b)) return Make(inner.op, {a, Negated(b)});
    return std::nullopt;
  }

  Folded FoldProduct(Op op, ExprId a, ExprId b) {
    if (Is(b, 1)) return a;
    if (Is(b, -1)) return Negated(a);
    if (op == Op::kMul && (Is(a, 1) || Is(a, -1))) return Make(op, {b, a});
    if ((IsNegation(a) && TakesASign(b)) || (IsNegation(b) && TakesASign(a))) {
      const ExprId left = Negated(a);
      return Make(op, {left, Negated(b)});
    }
    const std::optional<Value> divisor = exprs_.AsConstant(b);
    if (op != Op::kDiv || !divisor) return std::nullopt;
    // A power of two has an exact reciprocal, within the range of float32.
    int exponent = 0;
    if (std::abs(std::frexp(divisor->real(), &exponent)) != 0.5 ||
        std::abs(exponent) > 120) {
      return std::nullopt;
    }
    return Make(Op::kMul,
                {a, exprs_.Real(1 / divisor->real(), divisor->type())});
  }

  const Graph& graph_;
  ExprPool& exprs_;
  const bool folds_symbols_;
};

// Returns the number of places that changed.
int FoldAll(Graph& graph, bool folds_symbols) {
  Folder folder(graph, folds_symbols);
  const ExprSet frozen = TermsOfCalls(graph);
  const auto fold = [&](ExprId original, ExprId id) {
    return frozen.contains(original) ? original : folder.Fold(id);
  };
  int changed = RewriteExprs(graph, absl::MakeSpan(graph.body()), fold);
  // Extents fold as the ranges over them do, so that bounds stay provable.
  for (const Storage storage :
       {Storage::kArgument, Storage::kTransient, Storage::kLocal}) {
    for (const DataId id : graph.DataIds(storage)) {
      for (ExprList* sizes : {&graph.data(id).shape, &graph.data(id).strides,
                              &graph.data(id).value_range}) {
        for (ExprId& size : *sizes) {
          const ExprId before = size;
          graph.exprs().Rewrite({&size}, fold);
          changed += size != before ? 1 : 0;
        }
      }
    }
  }
  return changed;
}

// The algebra proves i*m + j for any symbol m, but not for every constant. If a
// map's independence would be lost so, the bound symbols stay symbols.
bool MayFoldSymbols(const Graph& graph) {
  const auto is_bound = [&](SymbolId id) {
    return graph.symbol(id).fixed_value.has_value();
  };
  if (absl::c_none_of(graph.SymbolIds(SymbolKind::kArgument), is_bound)) {
    return true;
  }
  Graph trial = graph;
  return FoldAll(trial, true) == 0 || !FindViolation(trial);
}

void FoldConstants(Graph& graph, PassContext& context) {
  const int changed = FoldAll(graph, MayFoldSymbols(graph));
  if (changed > 0) context.Note(absl::StrCat("fold in ", changed, " places"));
}

// A term folds into itself or, when a sign moves, into two.
Work WorkOfFolding(const Census& c, const PassSettings&) {
  return WorkOfPass(
      Walks(4, c) + WorkOfGraph(Rewritten(c, 2)) + WorkOfValidation(c), 1,
      Rewritten(c, 2));
}

}  // namespace

Pass ConstantFolding() {
  return MakePass("constant-folding", PassKind::kIntrastate,
                  "evaluates constants and exact identities", FoldConstants,
                  WorkOfFolding);
}

}  // namespace mechfuse
