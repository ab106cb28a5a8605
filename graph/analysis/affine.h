// A small algebra of integer indices. It proves what it can and otherwise
// says "unknown", which callers take as a refusal (adr/0002).
#ifndef MECHFUSE_GRAPH_ANALYSIS_AFFINE_H_
#define MECHFUSE_GRAPH_ANALYSIS_AFFINE_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse {

// constant + sum of coefficient * atom. An atom is a symbol, or any expression
// that is not affine, such as a load.
struct Affine {
  struct Summand {
    ExprId atom;
    int64_t coefficient;
    bool operator==(const Summand&) const = default;
  };

  // Never fails: what is not affine, or would overflow, is one atom.
  static Affine Of(const ExprPool& exprs, ExprId index);

  // *this + factor * other, unless that overflows.
  std::optional<Affine> Plus(const Affine& other, int64_t factor = 1) const;

  bool is_constant() const { return summands.empty(); }
  bool operator==(const Affine&) const = default;

  int64_t constant = 0;
  absl::InlinedVector<Summand, 2> summands;  // Sorted by atom; none is zero.
};

// The coefficient of `symbol` itself in `form`.
int64_t CoefficientOf(const ExprPool& exprs, const Affine& form,
                      SymbolId symbol);

enum class Side { kLower, kUpper };

// Inclusive lower or upper bounds on `form` that do not mention the iterators
// of `ranges` (outermost first). For i in 0:n, an upper bound of i + 1 is n.
// Empty if none is known. The ranges `around` those help to rule out wrapping.
std::vector<Affine> Bounds(const Graph& graph, const Affine& form, Side side,
                           absl::Span<const Range> ranges,
                           absl::Span<const Range> around = {});

enum class Answer { kYes, kNo, kUnknown };

// Whether `form` >= 0 at every point of `scope` (kYes) or at none (kNo).
Answer IsNonNegative(const Graph& graph, const Affine& form,
                     absl::Span<const Range> scope);

// Whether `value` is proved to be below 2^62 in magnitude throughout `scope`,
// even if it is computed in exact integers.
bool IsFarFromWrapping(const Graph& graph, ExprId value,
                       absl::Span<const Range> scope);

// Whether 0 <= `index` < `extent` is proved at every point of `scope`.
bool IsProvablyBelow(const Graph& graph, ExprId index, ExprId extent,
                     absl::Span<const Range> scope);

// Whether every index of `memlet` is proved to be within its extent, at every
// point of `scope`. Generated code checks the other accesses as it runs.
bool IsProvablyInBounds(const Graph& graph, const Memlet& memlet,
                        absl::Span<const Range> scope);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_ANALYSIS_AFFINE_H_
