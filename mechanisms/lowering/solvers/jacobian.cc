#include "mechfuse/mechanisms/lowering/solvers/jacobian.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"

namespace mechfuse::lowering {
namespace {

class Differentiator {
 public:
  Differentiator(MapBuilder& builder, Diagnostics& diagnostics,
                 const System& system)
      : builder_(builder), diagnostics_(diagnostics), system_(system) {
    for (size_t j = 0; j < system.unknowns.size(); ++j) {
      unknowns_[system.unknowns[j].data] = j;
    }
  }

  Linearization Run() {
    VisitStoresUntilStable(builder_.graph().exprs(), system_.evaluation,
                           [&](const Store& store, absl::Span<const ExprId>) {
                             return AddTangents(store);
                           });
    Linearization result;
    result.evaluation = builder_.Capture([&] { ClearCarriedTangents(); });
    Block code = system_.evaluation;
    ForEachNode(code, [&](Node& node) {
      if (auto* tasklet = node.As<Tasklet>()) StoreTangents(*tasklet);
    });
    Extend(result.evaluation, std::move(code));
    for (const Memlet& residual : system_.residuals) {
      LinearRow row{{}, -builder_.Load(residual)};
      for (const auto& [j, tangent] : tangents_[residual.data]) {
        row.entries.emplace(j, builder_.Load(tangent));
      }
      result.rows.push_back(std::move(row));
    }
    return result;
  }

 private:
  // Gives the target a tangent for each unknown that may reach the value.
  bool AddTangents(const Store& store) {
    const ExprPool& exprs = builder_.graph().exprs();
    const DataId target = store.target.data;
    if (!IsFloat(exprs[store.value].type) || unknowns_.contains(target) ||
        (system_.differentiable && !system_.differentiable->contains(target))) {
      return false;
    }
    std::map<size_t, Memlet>& own = tangents_[target];
    const size_t before = own.size();
    const auto add = [&](size_t j) {
      if (!own.contains(j) && diagnostics_.Grow(1, store.location)) {
        own[j] = builder_.Local(absl::StrCat("tangent.", j));
      }
    };
    for (const ExprId id : exprs.PostOrder({store.value})) {
      if (exprs[id].op != Op::kLoad) continue;
      const DataId source = exprs[id].data();
      if (unknowns_.contains(source)) add(unknowns_[source]);
      for (const auto& [j, tangent] : tangents_[source]) add(j);
    }
    return own.size() > before;
  }

  // What an earlier evaluation has left is a constant to this one.
  void ClearCarriedTangents() {
    for (const auto& [data, location] :
         AnalyzeFlow(builder_.graph(), system_.evaluation).inputs) {
      for (const auto& [j, tangent] : tangents_[data]) {
        builder_.Set(tangent, builder_.Real(0));
      }
    }
  }

  void StoreTangents(Tasklet& tasklet) {
    for (const Store& store : std::vector<Store>(tasklet.stores)) {
      const auto size = static_cast<int64_t>(
          builder_.graph().exprs().PostOrder({store.value}).size());
      for (const auto& entry : tangents_[store.target.data]) {
        if (!diagnostics_.Grow(size / 2, store.location)) return;
        const Sparse slope = Derivative(
            builder_.Wrap(store.value),
            [&](DataId data) { return TangentOf(data, entry.first); });
        // Adding -0 changes nothing, so that passes may drop it.
        tasklet.stores.push_back({entry.second,
                                  slope.value_or(builder_.Real(-0.0)).id(),
                                  store.accumulates, store.location});
      }
    }
  }

  Sparse TangentOf(DataId data, size_t j) {
    if (const auto own = unknowns_.find(data); own != unknowns_.end()) {
      return own->second == j ? Sparse(builder_.Real(1)) : std::nullopt;
    }
    const auto found = tangents_[data].find(j);
    if (found == tangents_[data].end()) return std::nullopt;
    return builder_.Load(found->second);
  }

  MapBuilder& builder_;
  Diagnostics& diagnostics_;
  const System& system_;
  absl::flat_hash_map<DataId, size_t> unknowns_;
  // By container, and then by the number of the unknown.
  std::map<DataId, std::map<size_t, Memlet>> tangents_;
};

// How a value depends on the unknowns.
enum Degree { kConstant, kLinear, kOther };

Degree DegreeOf(const ExprPool& exprs, ExprId root,
                absl::flat_hash_map<DataId, Degree>& of_data) {
  absl::flat_hash_map<ExprId, Degree> degrees;
  for (const ExprId id : exprs.PostOrder({root})) {
    const Expr& expr = exprs[id];
    const auto operand = [&](size_t k) { return degrees[expr.operands[k]]; };
    Degree highest = kConstant;
    for (size_t k = 0; k < expr.operands.size(); ++k) {
      highest = std::max(highest, operand(k));
    }
    const bool stays_linear =
        expr.op == Op::kAdd || expr.op == Op::kSub || expr.op == Op::kNeg ||
        (expr.op == Op::kMul &&
         std::min(operand(0), operand(1)) == kConstant) ||
        (expr.op == Op::kDiv && operand(1) == kConstant) ||
        (expr.op == Op::kSelect && operand(0) == kConstant);
    if (highest != kConstant && !stays_linear) highest = kOther;
    if (expr.op == Op::kLoad) highest = std::max(highest, of_data[expr.data()]);
    degrees[id] = highest;
  }
  return degrees[root];
}

}  // namespace

Linearization Linearize(MapBuilder& builder, Diagnostics& diagnostics,
                        const System& system) {
  return Differentiator(builder, diagnostics, system).Run();
}

bool IsAffine(const Graph& graph, const System& system, bool runs_once) {
  const Flow flow = AnalyzeFlow(graph, system.evaluation);
  absl::flat_hash_map<DataId, Degree> degrees;
  // What one evaluation leaves to the next may be anything.
  for (const auto& [data, location] : flow.inputs) {
    if (!runs_once && flow.written.contains(data)) degrees[data] = kOther;
  }
  for (const Memlet& unknown : system.unknowns) {
    degrees[unknown.data] =
        flow.written.contains(unknown.data) ? kOther : kLinear;
  }
  VisitStoresUntilStable(
      graph.exprs(), system.evaluation,
      [&](const Store& store, absl::Span<const ExprId> conditions) {
        Degree degree = DegreeOf(graph.exprs(), store.value, degrees);
        for (const ExprId condition : conditions) {
          if (DegreeOf(graph.exprs(), condition, degrees) != kConstant) {
            degree = kOther;
          }
        }
        Degree& known = degrees[store.target.data];
        return std::exchange(known, std::max(known, degree)) < degree;
      });
  return std::all_of(
      system.residuals.begin(), system.residuals.end(),
      [&](const Memlet& residual) { return degrees[residual.data] != kOther; });
}

}  // namespace mechfuse::lowering
