#include "mechfuse/mechanisms/lowering/translate/unset_locals.h"

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"

namespace mechfuse::lowering {
namespace {

class UnsetChecks {
 public:
  UnsetChecks(Translator& translator, const Block& code,
              const std::vector<DataId>& unset)
      : translator_(translator),
        builder_(translator.builder()),
        exprs_(builder_.graph().exprs()),
        surely_unset_(unset.begin(), unset.end()) {
    for (const DataId data : unset) {
      Track(data, translator.declared().at(data).text);
    }
    VisitStoresUntilStable(
        exprs_, code, [&](const Store& store, absl::Span<const ExprId>) {
          const DataId target = store.target.data;
          if (!IsLocal(target) || tracked_.contains(target)) {
            return false;
          }
          const std::string origin = OriginOf(store.value);
          if (!origin.empty()) Track(target, origin);
          return !origin.empty();
        });
  }

  void Append(Block block) {
    for (Node& node : block) {
      builder_.set_location(node.location);
      if (const auto* tasklet = node.As<Tasklet>()) {
        Follow(*tasklet);
        builder_.Append({std::move(node)});
        continue;
      }
      const auto check = [&, conditions = Roots(std::as_const(node))] {
        for (const ExprId condition : conditions) RequireSet(condition);
      };
      check();
      const bool repeats = node.As<Branch>() == nullptr;
      for (const DataId data : WrittenData({&node, 1})) {
        surely_unset_.erase(data);
      }
      for (Block* body : Bodies(node)) {
        *body = builder_.CaptureNested([&] {
          Append(std::move(*body));
          if (repeats) check();
        });
      }
      builder_.Append({std::move(node)});
    }
  }

 private:
  struct Tracked {
    Memlet is_unset;
    std::string origin;  // The name of a LOCAL that it may stem from.
  };

  bool IsLocal(DataId data) const {
    return builder_.graph().data(data).storage == Storage::kLocal;
  }

  void Track(DataId data, const std::string& origin) {
    tracked_[data] = {
        builder_.Local("unset", builder_.Bool(surely_unset_.contains(data))),
        origin};
  }

  // Empty if the value is sure to be set.
  std::string OriginOf(ExprId value) const {
    std::string origin;
    LoadsAny(exprs_, value, [&](DataId data) {
      if (tracked_.contains(data)) origin = tracked_.at(data).origin;
      return !origin.empty();
    });
    return origin;
  }

  // The condition under which `value` needs something unset, if it may.
  Sparse IsUnset(ExprId value) const {
    absl::flat_hash_map<ExprId, Sparse> unset;
    for (const ExprId id : exprs_.PostOrder({value})) {
      const Expr expr = exprs_[id];
      Sparse any;
      if (expr.op == Op::kLoad && tracked_.contains(expr.data())) {
        any = surely_unset_.contains(expr.data())
                  ? builder_.Bool(true)
                  : builder_.Load(tracked_.at(expr.data()).is_unset);
      }
      for (size_t k = 0; k < expr.operands.size(); ++k) {
        Sparse part = unset[expr.operands[k]];
        if (!part || (any && ConstantValue(*any) == 1)) continue;
        // The first operand of these decides whether the others are used.
        const Term first = builder_.Wrap(expr.operands[0]);
        if (k > 0 && (expr.op == Op::kAnd || expr.op == Op::kOr ||
                      expr.op == Op::kSelect)) {
          part = And(expr.op == Op::kOr || k == 2 ? Not(first) : first, *part);
        }
        any = any && ConstantValue(*part) != 1 ? Or(*any, *part) : part;
      }
      unset[id] = any;
    }
    return unset[value];
  }

  void RequireSet(ExprId value) {
    if (OriginOf(value).empty()) return;
    const Term is_unset = *IsUnset(value);
    const std::string message = absl::StrCat(
        "this needs the value of '", OriginOf(value), "', which is not set");
    if (builder_.depth() == 0 && ConstantValue(is_unset) == 1) {
      translator_.diagnostics().Refuse(builder_.location(), message,
                                       "assign to it first");
    }
    builder_.If(is_unset, [&] {
      translator_.instance().Fail(
          builder_, absl::StrCat(message, "; assign to it on every path"));
    });
  }

  void Follow(const Tasklet& tasklet) {
    std::vector<MapBuilder::Update> flags;
    std::vector<std::pair<DataId, bool>> certainties;
    for (const Store& store : tasklet.stores) {
      const DataId target = store.target.data;
      if (!IsLocal(target)) RequireSet(store.value);
      if (!tracked_.contains(target)) continue;
      const Term is_unset = IsUnset(store.value).value_or(builder_.Bool(false));
      flags.emplace_back(tracked_.at(target).is_unset, is_unset);
      certainties.emplace_back(
          target, builder_.depth() == 0 && ConstantValue(is_unset) == 1);
    }
    builder_.SetAll(flags);
    for (const auto& [target, is_sure] : certainties) {
      surely_unset_.erase(target);
      if (is_sure) surely_unset_.insert(target);
    }
  }

  Translator& translator_;
  MapBuilder& builder_;
  ExprPool& exprs_;
  DataSet surely_unset_;
  std::map<DataId, Tracked> tracked_;
};

}  // namespace

std::vector<DataId> UnsetLocals(const Translator& translator,
                                const Block& code) {
  std::vector<DataId> unset;
  if (translator.declared().empty()) return unset;
  for (const auto& [data, location] :
       AnalyzeFlow(translator.builder().graph(), code).inputs) {
    if (translator.declared().contains(data)) unset.push_back(data);
  }
  return unset;
}

void AppendWithUnsetChecks(Translator& translator, Block code) {
  MapBuilder& builder = translator.builder();
  const std::vector<DataId> unset = UnsetLocals(translator, code);
  if (unset.empty() || translator.diagnostics().failed()) {
    return builder.Append(std::move(code));
  }
  builder.Append(builder.Capture(
      [&] { UnsetChecks(translator, code, unset).Append(std::move(code)); }));
}

}  // namespace mechfuse::lowering
