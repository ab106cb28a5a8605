#include "mechfuse/mechanisms/merge/table_calls.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/mechanisms/merge/eligibility.h"
#include "mechfuse/mechanisms/merge/stand_ins.h"

namespace mechfuse::merge {

using lowering::MapBuilder;
using lowering::Translator;

lowering::Flow FlowWithLookUps(const Graph& graph, Block run,
                               absl::Span<const Table> tables, bool act) {
  ForEachNode(run, [&](Node& node) {
    if (CalledTable(graph, node, tables) == nullptr) return;
    Branch& look_up = *node.As<Branch>();
    if (!act) look_up.then_body.clear();
    look_up.else_body = look_up.then_body;
  });
  return lowering::AnalyzeFlow(graph, run);
}

Term TableCalls::LookUp(Translator& caller, const nmodl::Block& callee,
                        Term x) {
  lowering::Instance& instance = caller.instance();
  const std::pair key(instance.mechanism().name,
                      &callee - instance.module().program.blocks.data());
  if (!calls_) calls_ = instance.compartment().AddScalar("table.calls");
  if (!procedures_.contains(key)) {
    procedures_.emplace(key, Lower(instance, callee));
  }
  const Procedure& procedure = procedures_.at(key);
  const Table& table = procedure.table;

  MapBuilder& builder = caller.builder();
  builder.Set(table.argument, x);
  builder.If(lowering::Unequal(builder.Load(table.marker), 0), [&] {
    builder.SetAll(StandIn(builder, procedure));
    builder.Accumulate(table.counter, builder.Real(1));
  });
  return procedure.result
             ? builder.Pin(callee.name.text, builder.Load(*procedure.result))
             : builder.Real(0);
}

// A chain of tangents has no bounds, no part that can be hoisted and no other
// algebraic form. The outputs differ from each other, and none is linear.
std::vector<MapBuilder::Update> TableCalls::StandIn(
    MapBuilder& builder, const Procedure& procedure) {
  Term chain = Call(Op::kTan, builder.Load(procedure.table.argument));
  for (const Memlet& input : procedure.inputs) {
    chain = Call(Op::kTan, chain + builder.Load(input));
  }
  std::vector<MapBuilder::Update> updates;
  for (const Memlet& output : procedure.outputs) {
    chain = Call(Op::kTan, chain);
    updates.emplace_back(output, chain);
  }
  return updates;
}

TableCalls::Procedure TableCalls::Lower(lowering::Instance& instance,
                                        const nmodl::Block& callee) {
  lowering::Compartment& compartment = instance.compartment();
  const Graph& graph = compartment.graph();
  const std::string& name = callee.name.text;
  Procedure procedure{.member = &instance.mechanism()};
  Table& table = procedure.table;
  table.name = absl::StrCat(name, "_", instance.mechanism().name);
  table.location = callee.location;
  table.argument = instance.Auxiliary(name + "." + callee.arguments[0].text);
  table.marker = instance.Auxiliary(name + ".is.called");
  table.counter = *calls_;
  if (callee.kind == nmodl::BlockKind::kFunction) {
    procedure.result = instance.Auxiliary(name + ".of.table");
    table.listed.push_back(procedure.result->data);
  }

  MapBuilder builder(compartment.graph(), instance.mechanism().name);
  builder.set_location(callee.location);
  std::optional<Translator> translator;
  builder.Capture([&] {
    translator.emplace(instance, builder,
                       lowering::Occasion{compartment.LoadShared("t"),
                                          compartment.LoadShared("dt")});
    LowerHeading(*translator, *nmodl::TableOf(callee), procedure);
  });
  table.body = builder.Capture([&] {
    const Term result = translator->Inline(
        callee,
        {translator->Argument(callee, 0, builder.Load(table.argument))});
    if (procedure.result) builder.Set(*procedure.result, result);
  });

  const lowering::Flow flow = lowering::AnalyzeFlow(graph, table.body);
  const nmodl::Variable* time = instance.module().FindVariable("t");
  for (const Access& access : CollectAccesses(graph, table.body)) {
    const DataId data = access.memlet.data;
    if (data == translator->voltage().data ||
        (time->used &&
         translator->time().id() == builder.Load(access.memlet).id())) {
      diagnostics_.push_back(Refusal(
          instance.mechanism(), access.location,
          "a block with a TABLE uses the membrane's v or t, which NEURON fixes "
          "at whatever they are when it builds the table",
          "use the block's argument, or delete the TABLE statement"));
      break;
    }
    if (graph.data(data).storage == Storage::kLocal) continue;
    const bool is_input = !access.writes() && flow.inputs.contains(data);
    std::vector<Memlet>& list = is_input ? procedure.inputs : procedure.outputs;
    if (is_input) shared_.insert(data);
    if ((is_input || access.kind == AccessKind::kWrite) &&
        std::find(list.begin(), list.end(), access.memlet) == list.end()) {
      list.push_back(access.memlet);
    }
  }
  for (const auto& [output, value] : StandIn(builder, procedure)) {
    table.stand_in.push_back({output, value.id()});
  }
  for (const nmodl::Variable& variable : instance.module().variables) {
    const lowering::Slot* slot = instance.Find(variable.name);
    if (slot == nullptr || slot->elements.empty()) continue;
    const DataId data = slot->elements.front().data;
    const bool depends =
        std::count(table.depends.begin(), table.depends.end(), data) > 0;
    if (ChangesDuringRun(instance, variable) &&
        (depends ||
         (flow.inputs.contains(data) && !flow.written.contains(data)))) {
      procedure.changing_input = &variable;
    }
  }
  return procedure;
}

void TableCalls::LowerHeading(Translator& translator,
                              const nmodl::Table& heading,
                              Procedure& procedure) {
  Table& table = procedure.table;
  lowering::Instance& instance = translator.instance();
  table.from = translator.Value(heading.from).id();
  table.to = translator.Value(heading.to).id();
  table.intervals = heading.intervals;
  const auto share = [&](const nmodl::Identifier& name,
                         std::vector<DataId>& list,
                         std::vector<Memlet>& exchanged) {
    const lowering::Slot* slot = instance.Find(name.text);
    if (slot == nullptr || slot->elements.empty()) return;
    list.push_back(slot->elements.front().data);
    for (const Memlet& element : slot->elements) {
      shared_.insert(element.data);
      exchanged.push_back(element);
    }
  };
  if (!procedure.result) {
    for (const nmodl::Identifier& name : heading.variables) {
      share(name, table.listed, procedure.outputs);
    }
  }
  for (const nmodl::Identifier& name : heading.depends) {
    if (name.text == "dt" || name.text == "t" || name.text == "celsius") {
      table.depends.push_back(instance.compartment().Shared(name.text).data);
    } else {
      share(name, table.depends, procedure.inputs);
    }
  }
}

void TableCalls::CheckIntact(const Graph& graph, const Block& code) const {
  for (const auto& [key, procedure] : procedures_) {
    bool is_intact = true;
    ForEachNode(code, [&](const Node& node) {
      if (CalledTable(graph, node, {&procedure.table, 1}) == nullptr) return;
      for (const DataId data : WrittenData({&node, 1})) {
        is_intact &= graph.data(data).storage != Storage::kLocal;
      }
    });
    if (is_intact) continue;
    diagnostics_.push_back(Refusal(
        *procedure.member, procedure.table.location,
        "an implicit solver looks its own unknowns up in this TABLE, whose "
        "slope NMODL cannot ask for",
        "delete the TABLE statement, or leave this file out"));
  }
}

void TableCalls::CheckTiming(lowering::Instance& member, const Block& run,
                             bool merged_is_thread_safe) const {
  const nmodl::Module& module = member.module();
  const auto& blocks = module.program.blocks;
  if (std::none_of(blocks.begin(), blocks.end(), lowering::HasTable)) return;
  const Graph& graph = member.compartment().graph();
  const std::vector<Table> tables = Of(member.mechanism());
  const lowering::Flow with = FlowWithLookUps(graph, run, tables, true);
  const lowering::Flow without = FlowWithLookUps(graph, run, tables, false);
  for (const nmodl::Block& block : blocks) {
    if (!lowering::HasTable(block)) continue;
    const auto found =
        procedures_.find({member.mechanism().name, &block - blocks.data()});
    const bool is_called = found != procedures_.end();
    if (is_called ? module.is_thread_safe == merged_is_thread_safe
                  : !module.is_thread_safe) {
      continue;
    }
    const nmodl::Table& heading = *nmodl::TableOf(block);
    const bool is_refilled =
        absl::c_any_of(heading.depends, [&](const auto& name) {
          const nmodl::Variable* variable = module.FindVariable(name.text);
          return variable != nullptr && ChangesDuringRun(member, *variable);
        });
    const nmodl::Variable* affected =
        is_called ? found->second.changing_input : nullptr;
    for (const std::string& name : member.effects().Of(block).writes) {
      const lowering::Slot* slot = member.Find(name);
      if (slot == nullptr) continue;
      const bool is_listed = absl::c_any_of(
          heading.variables, [&](const auto& one) { return one.text == name; });
      for (const Memlet& element : slot->elements) {
        // Filling would give it its value, or overwrite one from elsewhere.
        if (with.inputs.contains(element.data) ||
            (without.written.contains(element.data) &&
             (is_called ? !is_listed : is_refilled))) {
          affected = slot->variable;
        }
      }
    }
    if (affected == nullptr) continue;
    diagnostics_.push_back(
        Refusal(member.mechanism(), block.location,
                absl::StrCat("it matters to '", affected->name,
                             "' when NEURON fills this TABLE, which in the "
                             "merged file would be at "
                             "another moment"),
                "delete the TABLE statement, or leave this file out"));
  }
}

std::vector<Table> TableCalls::Of(const Mechanism& member) const {
  std::vector<Table> tables;
  for (const auto& [key, procedure] : procedures_) {
    if (key.first == member.name) tables.push_back(procedure.table);
  }
  return tables;
}

}  // namespace mechfuse::merge
