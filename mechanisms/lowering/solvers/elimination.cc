#include "mechfuse/mechanisms/lowering/solvers/elimination.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace mechfuse::lowering {
namespace {

Sparse At(const LinearRow& row, size_t column) {
  const auto found = row.entries.find(column);
  return found == row.entries.end() ? std::nullopt : Sparse(found->second);
}

void SwapIf(Term condition, LinearRow& a, LinearRow& b) {
  const Term zero = a.right.Like(0);
  for (const auto& [column, entry] : b.entries) a.entries.emplace(column, zero);
  for (auto& [column, entry] : a.entries) {
    const Term other = At(b, column).value_or(zero);
    b.entries.insert_or_assign(column, Select(condition, entry, other));
    entry = Select(condition, other, entry);
  }
  const Term right = a.right;
  a.right = Select(condition, b.right, right);
  b.right = Select(condition, right, b.right);
}

// Row k ends up as the equation of unknown k.
class Elimination {
 public:
  Elimination(std::vector<LinearRow> rows, Diagnostics& diagnostics,
              const SourceLocation& location)
      : rows_(std::move(rows)),
        open_(rows_.size()),
        depths_(rows_.size()),
        diagnostics_(diagnostics),
        location_(location) {
    std::iota(open_.begin(), open_.end(), 0);
  }

  std::optional<std::vector<Term>> Run(Pivoting pivoting) {
    std::vector<size_t> order;
    while (!open_.empty()) {
      const size_t pivot =
          pivoting == Pivoting::kDiagonal ? LeastFill() : RaiseLargest();
      if (!rows_[pivot].entries.contains(pivot)) {
        diagnostics_.Refuse(
            location_, "these equations do not determine all their states");
        return std::nullopt;
      }
      std::erase(open_, pivot);
      Eliminate(pivot);
      if (diagnostics_.halted()) return std::nullopt;
      order.push_back(pivot);
    }
    return SubstituteBack(order);
  }

 private:
  bool Grow(size_t size) {
    return diagnostics_.Grow(static_cast<int64_t>(size), location_);
  }

  // Markowitz's rule, on the diagonal. A tie goes to the row that is ready
  // first, so that a chain is taken from both ends.
  size_t LeastFill() {
    std::vector<size_t> in_column(rows_.size());
    for (const size_t row : open_) {
      for (const auto& [column, entry] : rows_[row].entries) {
        ++in_column[column];
      }
    }
    Grow(open_.size() / 16);
    const auto fill = [&](size_t k) {
      return std::pair((rows_[k].entries.size() - 1) * (in_column[k] - 1),
                       depths_[k]);
    };
    return *std::min_element(
        open_.begin(), open_.end(),
        [&](size_t a, size_t b) { return fill(a) < fill(b); });
  }

  size_t RaiseLargest() {
    const size_t pivot = open_.front();
    LinearRow& top = rows_[pivot];
    for (const size_t other : open_) {
      const Sparse rival = At(rows_[other], pivot);
      if (other == pivot || !rival) continue;
      if (const Sparse holder = At(top, pivot); !holder) {
        std::swap(top, rows_[other]);
      } else if (Grow(2 * (top.entries.size() + rows_[other].entries.size()))) {
        SwapIf(Call(Op::kGt, Abs(*rival), Abs(*holder)), top, rows_[other]);
      }
    }
    return pivot;
  }

  // Leaves the reciprocal of the pivot in its place.
  void Eliminate(size_t pivot) {
    LinearRow& source = rows_[pivot];
    Term& inverse = source.entries.at(pivot);
    inverse = 1.0 / inverse;
    for (const size_t index : open_) {
      LinearRow& row = rows_[index];
      const Sparse entry = At(row, pivot);
      if (!entry || !Grow(2 * source.entries.size())) continue;
      const Term factor = *entry * inverse;
      row.entries.erase(pivot);
      depths_[index] = std::max(depths_[index], depths_[pivot] + 1);
      for (const auto& [column, value] : source.entries) {
        if (column == pivot) continue;
        row.entries.insert_or_assign(
            column, *Minus(At(row, column), Times(factor, value)));
      }
      row.right = row.right - factor * source.right;
    }
  }

  std::vector<Term> SubstituteBack(const std::vector<size_t>& order) const {
    std::vector<Term> solution;
    for (const LinearRow& row : rows_) solution.push_back(row.right);
    for (auto k = order.rbegin(); k != order.rend(); ++k) {
      Term& x = solution[*k];
      for (const auto& [column, entry] : rows_[*k].entries) {
        if (column != *k) x = x - entry * solution[column];
      }
      x = x * rows_[*k].entries.at(*k);
    }
    return solution;
  }

  std::vector<LinearRow> rows_;
  std::vector<size_t> open_;  // The rows that are not yet pivots.
  std::vector<int> depths_;   // The divisions that each waits for, in a row.
  Diagnostics& diagnostics_;
  const SourceLocation& location_;
};

}  // namespace

std::optional<std::vector<Term>> SolveLinearSystem(
    std::vector<LinearRow> rows, Pivoting pivoting, Diagnostics& diagnostics,
    const SourceLocation& location) {
  return Elimination(std::move(rows), diagnostics, location).Run(pivoting);
}

}  // namespace mechfuse::lowering
