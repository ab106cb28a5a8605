#include "mechfuse/testing/join.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

class Importer {
 public:
  Importer(Graph& whole, const Graph& part, absl::string_view prefix)
      : whole_(whole), data_(part.data_capacity()) {
    for (size_t i = 0; i < part.symbol_count(); ++i) {
      const Symbol& symbol = part.symbol(static_cast<SymbolId>(i));
      const std::optional<SymbolId> known = whole.FindSymbol(symbol.name);
      const bool is_shared = known && symbol.kind != SymbolKind::kVariable &&
                             whole.symbol(*known).kind == symbol.kind;
      symbols_.push_back(is_shared ? *known
                                   : whole.AddSymbol(symbol.name, symbol.kind));
    }
    std::vector<DataId> added;
    for (size_t i = 0; i < data_.size(); ++i) {
      const auto id = static_cast<DataId>(i);
      if (!part.HasData(id)) continue;
      Data data = part.data(id);
      data.name = absl::StrCat(prefix, data.name);
      added.push_back(data_[i] = whole.AddData(std::move(data)));
    }
    // An expression's operands come before it in the pool.
    for (size_t i = 0; i < part.exprs().size(); ++i) {
      exprs_.push_back(Import(part.exprs()[static_cast<ExprId>(i)]));
    }
    for (const DataId id : added) {
      Translate(whole.data(id).shape);
      Translate(whole.data(id).strides);
      Translate(whole.data(id).value_range);
    }
  }

  void Translate(Node& node) const {
    for (ExprId* root : MutableRoots(node)) Translate(*root);
    if (auto* tasklet = node.As<Tasklet>()) {
      for (Store& store : tasklet->stores) Translate(store.target.data);
    } else if (auto* map = node.As<Map>()) {
      for (Range& range : map->ranges) Translate(range.iterator);
      for (DataId& local : map->locals) Translate(local);
    } else if (auto* loop = node.As<Loop>()) {
      Translate(loop->range.iterator);
    } else if (auto* edge = node.As<InterstateEdge>()) {
      Translate(edge->variable);
    }
  }

 private:
  void Translate(ExprId& id) const { id = exprs_[Index(id)]; }
  void Translate(DataId& id) const { id = data_[Index(id)]; }
  void Translate(SymbolId& id) const { id = symbols_[Index(id)]; }
  void Translate(ExprList& ids) const {
    for (ExprId& id : ids) Translate(id);
  }

  ExprId Import(Expr expr) {
    ExprPool& exprs = whole_.exprs();
    Translate(expr.operands);
    switch (expr.op) {
      case Op::kConstant:
        return exprs.Constant(expr.constant());
      case Op::kSymbol:
        return exprs.Symbol(symbols_[Index(expr.symbol())]);
      case Op::kLoad:
        return exprs.Load(data_[Index(expr.data())], expr.type, expr.operands);
      case Op::kCast:
        return exprs.Cast(expr.type, expr.operands[0]);
      default:
        return exprs.Make(expr.op, expr.operands);
    }
  }

  Graph& whole_;
  std::vector<SymbolId> symbols_;
  std::vector<DataId> data_;
  std::vector<ExprId> exprs_;
};

}  // namespace

void AppendGraph(Graph& whole, const Graph& part, absl::string_view prefix) {
  const Importer importer(whole, part, prefix);
  Block body = part.body();
  ForEachNode(body, [&](Node& node) { importer.Translate(node); });
  for (Node& node : body) whole.body().push_back(std::move(node));
}

}  // namespace mechfuse
