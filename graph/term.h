// Arithmetic notation for building expressions:
//
//   const Term v(graph.exprs(), graph.Load(voltage, {cell}));
//   const Term minf = 1.0 / (1.0 + Call(Op::kExp, -(v + 40.0) / 6.0));
#ifndef MECHFUSE_GRAPH_TERM_H_
#define MECHFUSE_GRAPH_TERM_H_

#include "mechfuse/graph/expr.h"

namespace mechfuse {

class Term {
 public:
  Term(ExprPool& pool, ExprId id) : pool_(&pool), id_(id) {}

  ExprPool& pool() const { return *pool_; }
  ExprId id() const { return id_; }
  DataType type() const { return (*pool_)[id_].type; }

  // A constant of this term's type.
  Term Like(double value) const {
    return {*pool_, pool_->Constant(Convert(Value::Real(value), type()))};
  }

 private:
  ExprPool* pool_;
  ExprId id_;
};

template <typename... Terms>
Term Call(Op op, Term first, Terms... rest) {
  return {first.pool(), first.pool().Make(op, {first.id(), rest.id()...})};
}

inline Term operator-(Term a) { return Call(Op::kNeg, a); }
inline Term operator+(Term a, Term b) { return Call(Op::kAdd, a, b); }
inline Term operator-(Term a, Term b) { return Call(Op::kSub, a, b); }
inline Term operator*(Term a, Term b) { return Call(Op::kMul, a, b); }
inline Term operator/(Term a, Term b) { return Call(Op::kDiv, a, b); }
inline Term operator+(Term a, double b) { return a + a.Like(b); }
inline Term operator-(Term a, double b) { return a - a.Like(b); }
inline Term operator*(Term a, double b) { return a * a.Like(b); }
inline Term operator/(Term a, double b) { return a / a.Like(b); }
inline Term operator+(double a, Term b) { return b.Like(a) + b; }
inline Term operator-(double a, Term b) { return b.Like(a) - b; }
inline Term operator*(double a, Term b) { return b.Like(a) * b; }
inline Term operator/(double a, Term b) { return b.Like(a) / b; }

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_TERM_H_
