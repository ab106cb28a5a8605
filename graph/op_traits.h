// What the passes and back ends need to know of each operation, in one table
// (adr/0011). To add an operation, append it to Op (ops.h), and give it a row
// in op_traits.cc and a meaning in ops.cc. docs/architecture.md lists the rest.
#ifndef MECHFUSE_GRAPH_OP_TRAITS_H_
#define MECHFUSE_GRAPH_OP_TRAITS_H_

#include "absl/strings/string_view.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {

enum class OpKind {
  kLeaf,  // A constant, a symbol or a load.
  kCast,
  kSelect,
  kArithmetic,  // What a processor has an instruction for, such as + or min.
  kOrdering,    // <, <=, >, >=
  kEquality,    // ==, !=
  kLogic,
  kFunction,     // One of <cmath>, such as sqrt, floor or sin.
  kExponential,  // Likewise, but it overflows at ordinary arguments.
};

// The types that all operands may have.
enum class Domain { kSpecial, kNumber, kInteger, kBool, kFloat };

// Rough costs of one operation. Each field has its own unit and its own user.
struct OpCost {
  double weight;     // For the passes' cost model; an addition is 1.
  int instructions;  // Of vector code.
  int latency;       // The instructions that could issue until it has a result.
  int scalar;        // In a simulator's scalar code, which calls the C library.
};

struct OpTraits {
  Op op;
  absl::string_view name;
  int arity;
  Domain domain;
  OpKind kind;
  OpCost cost;
  bool commutes = false;
};

const OpTraits& TraitsOf(Op op);

inline bool IsLeaf(Op op) { return TraitsOf(op).kind == OpKind::kLeaf; }
inline bool IsOrdering(Op op) { return TraitsOf(op).kind == OpKind::kOrdering; }
inline bool IsExponential(Op op) {
  return TraitsOf(op).kind == OpKind::kExponential;
}
inline bool IsFunction(Op op) {
  return TraitsOf(op).kind == OpKind::kFunction || IsExponential(op);
}
// Whether it is a function that takes many instructions, unlike floor and ceil.
inline bool IsCostlyFunction(Op op) {
  return IsFunction(op) && TraitsOf(op).cost.instructions > 1;
}
// Whether it computes a new value from operands of one type, unlike a leaf, a
// cast or a select.
inline bool IsComputation(Op op) {
  return TraitsOf(op).domain != Domain::kSpecial;
}

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_OP_TRAITS_H_
