#include "mechfuse/codegen/common/kernel_signature.h"

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/codegen/common/scalar_syntax.h"

namespace mechfuse {

Uses UsesOf(const SourceFile& file, absl::Span<const Node> nodes,
            const Scope& scope, absl::Span<const DataId> locals) {
  const Graph& graph = file.graph();
  Uses uses;
  std::vector<ExprId> roots;
  for (const Access& access : CollectAccesses(graph, nodes)) {
    const DataId id = access.memlet.data;
    const Data& data = graph.data(id);
    if (uses.data.emplace(file.name(id), id).second) {
      roots.insert(roots.end(), data.shape.begin(), data.shape.end());
      roots.insert(roots.end(), data.strides.begin(), data.strides.end());
    }
  }
  const auto add_sizes = [&](absl::Span<const DataId> declared) {
    for (const DataId local : declared) {
      absl::c_copy(graph.data(local).shape, std::back_inserter(roots));
    }
  };
  add_sizes(locals);
  const auto add_roots = [&](const Node& node) {
    for (const ExprId root : Roots(node)) roots.push_back(root);
    if (const auto* map = node.As<Map>()) add_sizes(map->locals);
  };
  for (const Node& node : nodes) {
    add_roots(node);
    for (const Block* body : Bodies(node)) ForEachNode(*body, add_roots);
  }
  for (const ExprId id : graph.exprs().PostOrder(roots)) {
    if (graph.exprs()[id].op != Op::kSymbol) continue;
    const SymbolId symbol = graph.exprs()[id].symbol();
    if (HasValueIn(graph, scope, symbol)) {
      uses.symbols.emplace(file.name(symbol), symbol);
    }
  }
  return uses;
}

bool HasValueIn(const Graph& graph, const Scope& scope, SymbolId symbol) {
  return graph.symbol(symbol).kind != SymbolKind::kIterator ||
         absl::c_any_of(scope, [&](const Range& range) {
           return range.iterator == symbol;
         });
}

KernelSignature KernelSignature::Of(const SourceFile& file, const Node& node,
                                    absl::Span<const Limits> limits,
                                    const Scope& scope, bool takes_table) {
  KernelSignature signature;
  for (size_t i = 0; i < limits.size(); ++i) {
    const std::string& iterator = file.name(RangesOf(node)[i].iterator);
    signature.limits.push_back({iterator + "begin", iterator + "end"});
    signature.Add("i64", signature.limits[i].begin, limits[i].begin);
    signature.Add("i64", signature.limits[i].end, limits[i].end);
  }
  const auto* map = node.As<Map>();
  const absl::Span<const Node> nodes =
      map != nullptr ? absl::MakeSpan(map->body) : absl::MakeSpan(&node, 1);
  const absl::flat_hash_set<DataId> written = WrittenData(nodes);
  const Uses uses = UsesOf(file, nodes, scope,
                           map != nullptr ? absl::MakeSpan(map->locals)
                                          : absl::Span<const DataId>());
  for (const auto& [name, id] : uses.data) {
    const Data& data = file.graph().data(id);
    if (data.storage == Storage::kLocal) continue;
    if (takes_table && file.SlotOf(id)) {
      const absl::string_view type = StoredTypeName(data);
      signature.declarations.push_back(
          absl::StrCat(type, "* const ", name, " = static_cast<", type,
                       "*>(data[", *file.SlotOf(id), "]);"));
      continue;
    }
    signature.data.push_back(id);
    if (file.target() == Target::kCpu && data.shape.empty() &&
        !written.contains(id)) {
      signature.by_value.insert(id);
      signature.Add(TypeName(ComputeType(data.type)), name, "*" + name);
    } else {
      signature.Add(file.PointerType(id, written.contains(id)), name, name);
    }
  }
  for (const auto& [name, id] : uses.symbols) {
    signature.symbols.push_back(id);
    signature.Add("i64", name, name);
  }
  if (takes_table) signature.Add("void* const*", "data", "data");
  return signature;
}

void KernelSignature::Add(absl::string_view type, absl::string_view name,
                          absl::string_view argument) {
  parameters.push_back(absl::StrCat(type, " ", name));
  arguments.emplace_back(argument);
}

}  // namespace mechfuse
