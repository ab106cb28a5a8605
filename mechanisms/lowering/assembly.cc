#include "mechfuse/mechanisms/lowering/assembly.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"

namespace mechfuse::lowering {

Term AddArgumentSymbol(Graph& graph, absl::string_view name) {
  return {graph.exprs(),
          graph.exprs().Symbol(graph.AddSymbol(name, SymbolKind::kArgument))};
}

Block InTurn(std::initializer_list<Block> blocks) {
  Block all;
  for (const Block& block : blocks) Extend(all, block);
  return all;
}

Block SetClock(absl::string_view name,
               absl::Span<const MapBuilder::Update> updates) {
  Tasklet tasklet;
  for (const auto& [target, value] : updates) {
    tasklet.stores.push_back({target, value.id()});
  }
  return {{State{absl::StrCat("clock.", name), {{std::move(tasklet)}}}}};
}

Tick::Tick(Compartment& compartment, bool keeps_start)
    : midpoint(compartment.LoadShared("t")), start(midpoint) {
  Graph& graph = compartment.graph();
  std::vector<MapBuilder::Update> updates;
  const auto keep = [&](const char* name, Term value) {
    const Memlet scalar{
        graph.AddData({.name = name, .storage = Storage::kTransient})};
    updates.emplace_back(scalar, value);
    return Term(graph.exprs(), graph.Load(scalar));
  };
  const Term t = start;
  const Term half = 0.5 * compartment.LoadShared("dt");
  midpoint = keep("t_midpoint", t + half);
  if (keeps_start) start = keep("t_start", t);
  updates.emplace_back(compartment.Shared("t"), t + half + half);
  code = SetClock("tick", updates);
}

TableCode LowerTables(Instance& instance, Term phase) {
  Compartment& compartment = instance.compartment();
  Block refills = LowerEntryPoint(
      instance, EntryPoint::kRefillTables,
      {compartment.LoadShared("t"), compartment.LoadShared("dt")});
  TableCode code{instance.table_states};
  code.refresh = RefreshTables(
      instance, Equal(phase, static_cast<int>(Phase::kInitialize)),
      std::move(refills));
  return code;
}

Block PausedForEvents(Compartment& compartment, Block values, Block currents) {
  Model& model = compartment.model();
  if (absl::c_none_of(model.event_ports, [](const EventPort& port) {
        return port.semantics == Semantics::kNeuron;
      })) {
    Extend(values, std::move(currents));
    return values;
  }
  const Memlet part = compartment.AddScalar("start_part");
  model.start_part = compartment.NameOf(part);
  const auto unless = [&](StartPart other, Block code) {
    const Term asked(model.graph.exprs(), model.graph.Load(part));
    return Node{
        Branch{Unequal(asked, static_cast<int>(other)).id(), std::move(code)}};
  };
  return {unless(StartPart::kCurrents, std::move(values)),
          unless(StartPart::kValues, std::move(currents))};
}

Block ChosenBy(Term phase, std::vector<Block> cases) {
  Block chosen;
  for (size_t k = cases.size(); k-- > 0;) {
    if (cases[k].empty()) continue;
    Branch branch{Equal(phase, static_cast<double>(k)).id(),
                  std::move(cases[k]), std::exchange(chosen, {})};
    chosen.push_back({std::move(branch)});
  }
  return chosen;
}

Block ChosenBy(Term phase, std::vector<Block> cases, Model& model) {
  for (size_t k = 1; k < cases.size(); ++k) {
    for (const DataId data : WrittenData(cases[k])) {
      model.moving.insert(model.graph.data(data).name);
    }
  }
  return ChosenBy(phase, std::move(cases));
}

void KeepPrintedValues(Model& model) {
  const auto keep = [&](const std::string& name) {
    Data& data = model.graph.data(*model.graph.FindData(name));
    data.storage = Storage::kArgument;
    data.default_value = 0;
  };
  for (const PrintSite& site : model.print_sites) {
    keep(site.flag);
    for (const std::string& value : site.values) {
      if (!value.empty()) keep(value);
    }
  }
}

}  // namespace mechfuse::lowering
