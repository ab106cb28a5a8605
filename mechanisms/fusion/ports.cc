#include "mechfuse/mechanisms/fusion/ports.h"

#include <string>
#include <utility>

namespace mechfuse::fusion {

Ports::Ports(lowering::Compartment& compartment, bool may_repeat,
             bool wants_dense)
    : compartment_(compartment),
      graph_(compartment.graph()),
      sites_(compartment.cells(), may_repeat),
      is_dense_(wants_dense && !may_repeat) {
  for (const char* name : {"is_first_init", "detectors", "extent"}) {
    graph_.AddSymbol(name, SymbolKind::kArgument);
  }
}

Term Ports::integer(Integer which) const {
  return {graph_.exprs(), graph_.exprs().Symbol(
                              graph_.SymbolIds(SymbolKind::kArgument)[which])};
}

DataId Ports::Declare(Data data, const Port& port) {
  const auto [entry, is_new] =
      declared_.try_emplace({port.source, port.member, port.index});
  if (is_new) {
    entry->second = graph_.AddData(std::move(data));
    Bind(entry->second, port);
  }
  return entry->second;
}

Term Ports::Scalar(absl::string_view name, const Port& port) {
  return {graph_.exprs(),
          graph_.Load(Declare({.name = std::string(name)}, port))};
}

Term Ports::PerInstance(absl::string_view name, const Port& port) {
  const DataId data = Declare(
      {.name = std::string(name), .shape = {integer(kCount).id()}}, port);
  return {graph_.exprs(), graph_.Load(data, {compartment_.cell().id()})};
}

Term Ports::Index(absl::string_view name, const Port& port) {
  const bool is_sorted = port.source != Source::kPeerIndex;
  const DataId data = Declare({.name = std::string(name),
                               .type = DataType::kInt32,
                               .shape = {integer(kCount).id()},
                               .unique = is_sorted && !sites_.may_repeat(),
                               .sorted = is_sorted},
                              port);
  return {graph_.exprs(), graph_.Load(data, {compartment_.cell().id()})};
}

Term Ports::Element(absl::string_view name, const Port& port, Term index,
                    DataType type) {
  const DataId data = Declare({.name = std::string(name),
                               .type = type,
                               .shape = {integer(kExtent).id()}},
                              port);
  return {graph_.exprs(), graph_.Load(data, {index.id()})};
}

void Ports::BindShared(DataId data, const Port& port, Term index) {
  Bind(data, port);
  if (is_dense_) return;
  graph_.data(data).shape = {integer(kExtent).id()};
  sites_.AddPort(data, index.id());
}

}  // namespace mechfuse::fusion
