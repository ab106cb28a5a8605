// Typed, hash-consed expressions: equal expressions have equal ids, so shared
// work is shared structure and comparing two expressions costs nothing.
//
// An id names a formula, not a value. What a load gives depends on the tasklet
// in which it stands.
#ifndef MECHFUSE_GRAPH_EXPR_H_
#define MECHFUSE_GRAPH_EXPR_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/graph/ops.h"
#include "mechfuse/graph/value.h"

namespace mechfuse {

// Positions in a graph's tables. They depend on how the graph came to be, so
// no output may depend on the order of expression ids.
enum class ExprId : uint32_t {};
enum class DataId : uint32_t {};
enum class SymbolId : uint32_t {};

template <typename Id>
constexpr size_t Index(Id id) {
  return static_cast<size_t>(id);
}

using ExprList = absl::InlinedVector<ExprId, 4>;

struct Expr {
  Op op;
  DataType type;
  int64_t payload = 0;
  ExprList operands;

  Value constant() const { return Value::FromBits(type, payload); }
  SymbolId symbol() const { return static_cast<SymbolId>(payload); }
  DataId data() const { return static_cast<DataId>(payload); }

  bool operator==(const Expr&) const = default;
  template <typename H>
  friend H AbslHashValue(H hash, const Expr& expr) {
    return H::combine(std::move(hash), expr.op, expr.type, expr.payload,
                      expr.operands);
  }
};

// Holds a graph's expressions. It builds exactly what it is asked for: passes
// fold constants, and the validator checks types.
class ExprPool {
 public:
  // References stay valid while the pool grows.
  const Expr& operator[](ExprId id) const { return exprs_[Index(id)]; }
  size_t size() const { return exprs_.size(); }

  ExprId Constant(Value value);
  ExprId Int(int64_t value) { return Constant(Value::Int(value)); }
  ExprId Real(double value, DataType type = DataType::kFloat64) {
    return Constant(Value::Real(value, type));
  }
  ExprId Symbol(SymbolId symbol);
  ExprId Load(DataId data, DataType stored, ExprList indices);
  ExprId Cast(DataType to, ExprId operand);
  ExprId Make(Op op, ExprList operands);  // Not for a leaf or a cast.
  ExprId WithOperands(ExprId id, ExprList operands);

  std::optional<Value> AsConstant(ExprId id) const;

  // `roots` and all their subexpressions, each once, operands first and left to
  // right. Walk expressions with this: recursion takes exponential time on
  // shared ones, and overflows the stack on deep ones.
  std::vector<ExprId> PostOrder(absl::Span<const ExprId> roots) const;

  // Whether `matches` holds for `root` or for anything below it.
  bool Contains(ExprId root,
                absl::FunctionRef<bool(const Expr&)> matches) const;

  // Replaces `roots` bottom-up. `rule` is called once for each expression, with
  // the original and with a copy whose operands are already replaced. It
  // returns the replacement.
  using Rule = absl::FunctionRef<ExprId(ExprId original, ExprId rebuilt)>;
  void Rewrite(absl::Span<ExprId* const> roots, Rule rule);

 private:
  ExprId Intern(Expr expr);

  std::deque<Expr> exprs_;
  absl::flat_hash_map<Expr, ExprId> ids_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_EXPR_H_
