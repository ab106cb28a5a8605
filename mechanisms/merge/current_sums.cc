#include "mechfuse/mechanisms/merge/current_sums.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::merge {
namespace {

using lowering::Sparse;

// What is left of `total` without `parts`, most of which are terms of it.
Sparse Remainder(Term total, std::vector<ExprId> parts) {
  ExprPool& exprs = total.pool();
  Sparse rest;
  std::vector<ExprId> pending = {total.id()};
  while (!pending.empty()) {
    const ExprId id = pending.back();
    pending.pop_back();
    const auto part = std::find(parts.begin(), parts.end(), id);
    if (part != parts.end()) {
      parts.erase(part);
    } else if (exprs[id].op == Op::kAdd && !parts.empty()) {
      pending.push_back(exprs[id].operands[1]);
      pending.push_back(exprs[id].operands[0]);
    } else if (exprs.AsConstant(id) != Value::Real(0)) {
      rest = lowering::Plus(rest, Term(exprs, id));
    }
  }
  for (const ExprId part : parts) {
    rest = lowering::Minus(rest, Term(exprs, part));
  }
  return rest;
}

}  // namespace

CurrentSums::CurrentSums(lowering::Compartment& compartment, Draft& draft)
    : compartment_(compartment), graph_(compartment.graph()), draft_(draft) {
  for (const auto& [ion, use] : draft_.ions) {
    if (use.writes.contains("i" + ion)) AddCurrent(ion);
  }
}

void CurrentSums::AddMember(absl::Span<const Store> additions) {
  AddShares(additions, "i", "",
            [&](const std::string& ion) { return AddCurrent(ion); });
  AddShares(additions, "g", "d",
            [&](const std::string& ion) { return AddConductance(ion); });
}

void CurrentSums::Finish() {
  // Without a CONDUCTANCE, NEURON would run the block twice.
  if (!draft_.written_currents.empty() && draft_.conductances.empty()) {
    AddConductance("");
  }
  for (const Memlet& sum : unstarted_) {
    draft_.currents.push_back(StoreNode({sum, graph_.exprs().Real(0)}));
  }
}

void CurrentSums::AddShares(
    absl::Span<const Store> additions, absl::string_view total,
    absl::string_view prefix,
    absl::FunctionRef<Memlet(const std::string&)> sum_of) {
  std::vector<ExprId> shares;
  for (const Store& addition : additions) {
    for (const auto& [ion, use] : draft_.ions) {
      if (compartment_.NameOf(addition.target) !=
          absl::StrCat(prefix, "i", ion, prefix.empty() ? "" : "_dv")) {
        continue;
      }
      shares.push_back(addition.value);
      Add(sum_of(ion), {graph_.exprs(), addition.value}, addition.location);
    }
  }
  for (const Store& addition : additions) {
    if (addition.target != compartment_.Shared(total)) continue;
    if (const Sparse rest =
            Remainder({graph_.exprs(), addition.value}, shares)) {
      Add(sum_of(""), *rest, addition.location);
    }
  }
}

void CurrentSums::Add(const Memlet& sum, Term share,
                      const SourceLocation& location) {
  const bool is_first = std::erase(unstarted_, sum) > 0;
  draft_.currents.push_back(StoreNode(
      {sum,
       (is_first ? share : Term(graph_.exprs(), graph_.Load(sum)) + share).id(),
       false, location}));
}

Memlet CurrentSums::AddSum() {
  return unstarted_.emplace_back(compartment_.AddArray("sum"));
}

Memlet CurrentSums::AddCurrent(const std::string& ion) {
  for (const Current& current : draft_.written_currents) {
    if (current.ion == ion) return current.sum;
  }
  const Current current{ion.empty() ? draft_.names.Take("i") : "i" + ion, ion,
                        AddSum()};
  // What modcc sees assigned to a current decides the conductance.
  if (draft_.for_arbor()) {
    draft_.AddBlockResult(current.sum, current.name + "_total");
  } else {
    draft_.spellings[current.sum.data] = current.name;
  }
  return draft_.written_currents.emplace_back(current).sum;
}

Memlet CurrentSums::AddConductance(const std::string& ion) {
  for (const Conductance& conductance : draft_.conductances) {
    if (conductance.ion == ion) return conductance.sum;
  }
  const Conductance conductance{ion, AddSum()};
  draft_.AddBlockResult(conductance.sum, absl::StrCat("g", ion, "_total"));
  return draft_.conductances.emplace_back(conductance).sum;
}

}  // namespace mechfuse::merge
