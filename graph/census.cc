#include "mechfuse/graph/census.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"

namespace mechfuse {
namespace {

void Raise(Amount& greatest, Amount value) {
  greatest = std::max(greatest, value);
}

class Enumerator {
 public:
  explicit Enumerator(const Graph& graph)
      : graph_(graph),
        exprs_(graph.exprs()),
        written_(WrittenData(graph.body())),
        uses_(graph.data_capacity()),
        iterators_(graph.symbol_count()) {}

  Census Take() && {
    MeasurePool();
    CountDeclarations();
    CountBlock(graph_.body(), {}, /*is_state=*/false);
    for (size_t i = 0; i < uses_.size(); ++i) {
      const Amount pairs = uses_[i].all * uses_[i].distinct;
      census_.pairs += pairs;
      census_.store_pairs += uses_[i].all * uses_[i].stores;
      if (written_.contains(static_cast<DataId>(i))) census_.conflicts += pairs;
    }
    for (const Iterator& iterator : iterators_) {
      if (iterator.is_uneven) census_.uneven_maps += iterator.maps;
    }
    census_.uneven_maps = std::min(census_.uneven_maps, census_.maps);
    return census_;
  }

 private:
  struct Tree {
    Amount terms = 1;  // As if nothing were shared.
    bool is_computed = false;
  };

  struct Uses {
    Amount all;
    Amount distinct;
    Amount stores;
  };

  struct Iterator {
    Range latest{};
    Amount maps;
    bool is_uneven = false;
  };

  struct Nesting {
    size_t depth = 0;
    size_t ranges = 0;
    size_t scope = 0;  // Equal where the ranges around are.
  };

  // An expression's operands come before it in the pool.
  void MeasurePool() {
    census_.pooled = exprs_.size();
    trees_.resize(exprs_.size());
    for (size_t i = 0; i < trees_.size(); ++i) {
      const Expr& expr = exprs_[static_cast<ExprId>(i)];
      Tree& tree = trees_[i];
      tree.is_computed = expr.op == Op::kLoad && written_.contains(expr.data());
      for (const ExprId operand : expr.operands) {
        tree.terms += trees_[Index(operand)].terms;
        tree.is_computed |= trees_[Index(operand)].is_computed;
      }
    }
  }

  void CountName(absl::string_view name) {
    census_.names += 1;
    Raise(census_.text, name.size());
  }

  void CountDeclarations() {
    CountName(graph_.name());
    for (size_t i = 0; i < graph_.symbol_count(); ++i) {
      CountName(graph_.symbol(static_cast<SymbolId>(i)).name);
    }
    for (size_t i = 0; i < graph_.data_capacity(); ++i) {
      const Data& data = graph_.data(static_cast<DataId>(i));
      CountName(data.name);
      Raise(census_.text, data.location.file.size());
      Raise(census_.rank, data.shape.size());
      for (const ExprList* sizes :
           {&data.shape, &data.strides, &data.value_range}) {
        for (const ExprId size : *sizes) {
          const size_t terms = exprs_.PostOrder({size}).size();
          census_.terms += terms;
          Raise(census_.index_terms, terms);
        }
      }
    }
  }

  void CountBlock(const Block& block, Nesting nesting, bool is_state) {
    ++nesting.depth;
    for (const Node& node : block) {
      const Amount before = census_.size();
      CountNode(node, nesting);
      if (is_state) {
        census_.loose_tasklets +=
            node.As<Tasklet>() ? 1 : NodesIfOfFixedSize(node);
        Raise(census_.node_size, census_.size().value() - before.value());
      }
    }
  }

  size_t NodesIfOfFixedSize(const Node& node) const {
    const auto* map = node.As<Map>();
    if (map == nullptr) return 0;
    for (const Range& range : map->ranges) {
      if (!Affine::Of(exprs_, range.end).is_constant()) return 0;
    }
    return map->body.size();
  }

  void CountNode(const Node& node, Nesting nesting) {
    const std::vector<ExprId> terms = exprs_.PostOrder(Roots(node));
    census_.nodes += 1;
    census_.terms += terms.size();
    Raise(census_.node_terms, terms.size());
    Raise(census_.depth, nesting.depth);
    Raise(census_.text, node.location.file.size());
    for (const ExprId id : terms) {
      if (exprs_[id].op != Op::kLoad) continue;
      CountAccess(MemletOf(exprs_[id]), AccessKind::kRead, nesting,
                  terms.size());
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      for (const Store& store : tasklet->stores) {
        census_.stores += 1;
        Raise(census_.text, store.location.file.size());
        CountAccess(
            store.target,
            store.accumulates ? AccessKind::kAccumulate : AccessKind::kWrite,
            nesting, terms.size());
      }
    } else if (const auto* map = node.As<Map>()) {
      CountMap(*map);
    } else if (const auto* state = node.As<State>()) {
      Raise(census_.text, state->name.size());
    } else if (node.As<Loop>() || node.As<While>()) {
      census_.loops += 1;
    }
    for (const Range& range : RangesOf(node)) {
      census_.ranges += 1;
      census_.names += 1;
      CountIndices({range.begin, range.end}, terms.size());
      Raise(census_.scope, ++nesting.ranges);
      const ScopeKey key = {nesting.scope, range.iterator, range.begin,
                            range.end};
      nesting.scope =
          scopes_.try_emplace(key, scopes_.size() + 1).first->second;
    }
    for (const Block* body : Bodies(node)) {
      CountBlock(*body, nesting, node.As<State>() != nullptr);
    }
  }

  void CountMap(const Map& map) {
    census_.maps += 1;
    census_.locals += map.locals.size();
    for (const std::string& label : map.labels) CountName(label);
    if (map.ranges.size() > 1) census_.wide_maps += 1;
    for (const Range& range : map.ranges) {
      Iterator& iterator = iterators_[Index(range.iterator)];
      iterator.is_uneven |= iterator.maps > 0 && iterator.latest != range;
      iterator.latest = range;
      iterator.maps += 1;
    }
    const auto* tasklet =
        map.body.size() == 1 ? map.body[0].As<Tasklet>() : nullptr;
    if (tasklet == nullptr) return;
    for (const Store& store : tasklet->stores) {
      if (graph_.data(store.target.data).storage == Storage::kTransient) {
        census_.definitions += 1;
      }
    }
    if (tasklet->stores.size() == 1 &&
        exprs_[tasklet->stores[0].value].op == Op::kLoad) {
      census_.copies += 1;
    }
  }

  void CountAccess(const Memlet& memlet, AccessKind kind, Nesting nesting,
                   Amount terms_of_node) {
    census_.accesses += 1;
    CountIndices(memlet.indices, terms_of_node);
    Uses& uses = uses_[Index(memlet.data)];
    uses.all += 1;
    if (kind != AccessKind::kRead) uses.stores += 1;
    if (accesses_.emplace(memlet, kind, nesting.scope).second) {
      uses.distinct += 1;
    }
  }

  void CountIndices(absl::Span<const ExprId> indices, Amount terms_of_node) {
    census_.indices += indices.size();
    for (const ExprId index : indices) {
      const Tree& tree = trees_[Index(index)];
      Raise(census_.index_terms, std::min(tree.terms, terms_of_node));
      census_.has_computed_index |= tree.is_computed;
    }
  }

  using ScopeKey = std::tuple<size_t, SymbolId, ExprId, ExprId>;

  const Graph& graph_;
  const ExprPool& exprs_;
  const absl::flat_hash_set<DataId> written_;
  std::vector<Uses> uses_;
  std::vector<Iterator> iterators_;
  std::vector<Tree> trees_;
  absl::flat_hash_map<ScopeKey, size_t> scopes_;
  absl::flat_hash_set<std::tuple<Memlet, AccessKind, size_t>> accesses_;
  Census census_;
};

}  // namespace

Census operator+(Census a, const Census& b) {
  using C = Census;
  for (const auto total :
       {&C::nodes, &C::stores, &C::terms, &C::names, &C::maps, &C::wide_maps,
        &C::copies, &C::definitions, &C::loose_tasklets, &C::store_pairs,
        &C::loops, &C::locals, &C::ranges, &C::accesses, &C::indices, &C::pairs,
        &C::conflicts, &C::pooled}) {
    a.*total += b.*total;
  }
  for (const auto greatest : {&C::depth, &C::scope, &C::rank, &C::index_terms,
                              &C::node_terms, &C::node_size, &C::text}) {
    Raise(a.*greatest, b.*greatest);
  }
  a.uneven_maps = a.maps;  // They may share iterators.
  a.has_computed_index |= b.has_computed_index;
  return a;
}

Census TakeCensus(const Graph& graph) { return Enumerator(graph).Take(); }

}  // namespace mechfuse
