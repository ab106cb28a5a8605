#include "mechfuse/mechanisms/lowering/solvers/markov.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"

namespace mechfuse::lowering {
namespace {

// The equation of state i, whose new value is x[i]:
//
//   (leak + the sum of `out`) x[i] = supply + the sum of in[j] x[j]
struct Balance {
  Term leak;
  Term supply;
  std::map<size_t, Term> in;
  std::map<size_t, Term> out;  // out[j] of i is in[i] of j.
  int depth = 0;               // The divisions that it waits for, in a row.
};

class Chain {
 public:
  explicit Chain(std::vector<Balance> balances)
      : balances_(std::move(balances)) {}

  void AddRate(size_t from, size_t to, Term rate) {
    const auto [entry, is_new] = balances_[from].out.emplace(to, rate);
    if (!is_new) entry->second = entry->second + rate;
    balances_[to].in.insert_or_assign(from, entry->second);
  }

  // Empty if lowering has been halted.
  std::vector<Term> Solve(Diagnostics& diagnostics,
                          const SourceLocation& location) {
    std::vector<size_t> order(balances_.size());
    std::iota(order.begin(), order.end(), 0);
    for (auto next = order.begin(); next != order.end(); ++next) {
      // Picks the pivot with the least fill-in. Ties take a chain from both
      // ends, which halves the divisions that must wait for each other.
      const auto pivot =
          std::min_element(next, order.end(), [&](size_t a, size_t b) {
            return std::pair(Fill(a), balances_[a].depth) <
                   std::pair(Fill(b), balances_[b].depth);
          });
      std::rotate(next, pivot, pivot + 1);
      const size_t work = 2 * Fill(*next) + order.size() / 16;
      if (!diagnostics.Grow(static_cast<int64_t>(work), location)) return {};
      Eliminate(*next);
    }
    std::vector<Term> x;
    for (const Balance& balance : balances_) x.push_back(balance.supply);
    for (auto k = order.rbegin(); k != order.rend(); ++k) {
      // The state that is known first comes first.
      for (auto j = order.rbegin(); j != k; ++j) {
        const auto share = balances_[*k].in.find(*j);
        if (share == balances_[*k].in.end()) continue;
        x[*k] = x[*k] + share->second * x[*j];
      }
    }
    return x;
  }

 private:
  size_t Fill(size_t k) const {
    return balances_[k].in.size() * balances_[k].out.size();
  }

  // Leaves x[k] = supply + the sum of in[j] x[j], and reroutes what passed
  // through k.
  void Eliminate(size_t k) {
    Balance& pivot = balances_[k];
    Sparse outflow;
    for (const auto& [to, rate] : pivot.out) outflow = Plus(outflow, rate);
    const Term inverse = 1.0 / *Plus(outflow, pivot.leak);
    pivot.supply = pivot.supply * inverse;
    for (auto& [from, share] : pivot.in) {
      share = share * inverse;
      Balance& source = balances_[from];
      source.out.erase(k);
      source.leak = source.leak + share * pivot.leak;
      source.depth = std::max(source.depth, pivot.depth + 1);
    }
    for (const auto& [to, rate] : pivot.out) {
      Balance& sink = balances_[to];
      sink.in.erase(k);
      sink.supply = sink.supply + rate * pivot.supply;
      for (const auto& [from, share] : pivot.in) {
        if (from != to) AddRate(from, to, share * rate);
      }
    }
  }

  std::vector<Balance> balances_;
};

}  // namespace

bool IsMarkov(const Graph& graph, const Dynamics& scheme) {
  if (!scheme.transitions) return false;
  const DataSet written = AnalyzeFlow(graph, scheme.evaluation).written;
  for (const Evolution& evolution : scheme.evolutions) {
    if (evolution.volume || written.contains(evolution.state.data)) {
      return false;
    }
  }
  // By state: the CONSERVE that counts it, if any.
  std::vector<const Conservation*> counted(scheme.evolutions.size());
  for (const Conservation& conservation : scheme.conservations) {
    if (conservation.plain_terms.empty()) return false;
    for (const size_t state : conservation.plain_terms) {
      if (std::exchange(counted[state], &conservation) != nullptr) return false;
    }
  }
  return absl::c_all_of(*scheme.transitions, [&](const Transition& step) {
    return counted[step.from] == counted[step.to];
  });
}

void StepMarkov(Translator& translator, const Dynamics& scheme, Term dt) {
  MapBuilder& builder = translator.builder();
  translator.Repeat(scheme.evaluation);
  std::vector<Term> before;
  for (const Evolution& evolution : scheme.evolutions) {
    before.push_back(builder.Load(evolution.state));
  }
  // The step keeps the sum, so it suffices that the sum is right before it.
  for (const Conservation& conservation : scheme.conservations) {
    Term rest = conservation.total;
    for (const size_t state : conservation.plain_terms) {
      if (state != conservation.replaced) rest = rest - before[state];
    }
    before[conservation.replaced] = rest;
  }
  const Term frequency = 1.0 / dt;
  std::vector<Balance> balances;
  for (const Term& x : before) balances.push_back({frequency, x * frequency});
  Chain chain(std::move(balances));
  for (const auto& [from, to, rate] : *scheme.transitions) {
    chain.AddRate(from, to, rate);
  }
  std::vector<MapBuilder::Update> updates;
  for (const Term& x :
       chain.Solve(translator.diagnostics(), builder.location())) {
    updates.emplace_back(scheme.evolutions[updates.size()].state, x);
  }
  builder.SetAll(updates);
}

}  // namespace mechfuse::lowering
