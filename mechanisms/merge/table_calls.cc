#include "mechfuse/mechanisms/merge/table_calls.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/mechanisms/merge/eligibility.h"

namespace mechfuse::merge {

using lowering::MapBuilder;
using lowering::Translator;

namespace {

// A table whose look-up no longer has the body that it was given, since the
// draft has put other containers in the caller's code.
const Table* FindAlteredLookUp(const Block& source,
                               absl::Span<const Table> tables) {
  const Table* altered = nullptr;
  ForEachNode(source, [&](const Node& node) {
    const Table* table = CalledTable(node, tables);
    if (table == nullptr) return;
    const auto is_same = [](const Store& a, const Store& b) {
      return a.target == b.target && a.value == b.value;
    };
    const Block& body = node.As<Branch>()->then_body;
    if (!absl::c_equal(body.at(0).As<Tasklet>()->stores, table->stand_in,
                       is_same)) {
      altered = table;
    }
  });
  return altered;
}

// The containers that are LOCALs in the merged file and that a look-up may have
// been the last to write. The PROCEDURE sets its own LOCAL, not its caller's.
using LostOutputs = std::map<DataId, const Table*>;

// A table with such an output that `block` goes on to read.
const Table* FindLostOutput(const Graph& graph, const Block& block,
                            absl::Span<const Table> tables, LostOutputs& lost) {
  for (const Node& node : block) {
    if (const Table* table = CalledTable(node, tables)) {
      for (const DataId data : WrittenData({&node, 1})) {
        if (graph.data(data).storage != Storage::kArgument) lost[data] = table;
      }
      continue;
    }
    // A loop's second trip sees what its first has left.
    for (int trip = node.As<While>() ? 2 : 1; trip > 0; --trip) {
      for (const auto& [data, table] : lost) {
        for (const ExprId root : Roots(node)) {
          if (ReadsAny(graph, root, {data})) return table;
        }
      }
      const LostOutputs before = lost;
      for (const Block* body : Bodies(node)) {
        LostOutputs inner = before;
        if (const Table* table = FindLostOutput(graph, *body, tables, inner)) {
          return table;
        }
        lost.merge(inner);
      }
    }
    if (!node.As<Tasklet>()) continue;
    for (const Store& store : node.As<Tasklet>()->stores) {
      if (!store.accumulates) lost.erase(store.target.data);
    }
  }
  return nullptr;
}

}  // namespace

const Table* CalledTable(const Node& node, absl::Span<const Table> tables) {
  const auto* branch = node.As<Branch>();
  for (const Table& table : tables) {
    if (branch != nullptr && branch->callee == table.callee) return &table;
  }
  return nullptr;
}

absl::Status CheckLookUps(const Draft& draft, const Block& source,
                          const Graph& best) {
  LostOutputs lost;
  const Table* table = FindAlteredLookUp(source, draft.tables);
  if (table == nullptr) {
    table = FindLostOutput(best, best.body(), draft.tables, lost);
  }
  if (table == nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(ToString(Diagnostic{
      Severity::kError, table->location,
      "cannot merge: this block has a TABLE, and exchanges with its caller a "
      "variable that the merged file would not pass on",
      "list what it sets after TABLE, or delete the TABLE statement"}));
}

lowering::Flow FlowWithLookUps(const Graph& graph, Block run,
                               absl::Span<const Table> tables, bool act) {
  ForEachNode(run, [&](Node& node) {
    if (CalledTable(node, tables) == nullptr) return;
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
  if (!procedures_.contains(key)) {
    procedures_.emplace(key, Lower(instance, callee));
  }
  const Procedure& procedure = procedures_.at(key);
  const Table& table = procedure.table;

  MapBuilder& builder = caller.builder();
  builder.Set(table.argument, x);
  Branch call{.condition = builder.graph().exprs().Constant(Value::Bool(true)),
              .callee = table.callee};
  Tasklet stand_in{table.stand_in};
  for (Store& store : stand_in.stores) store.location = builder.location();
  call.then_body.push_back({std::move(stand_in), builder.location()});
  builder.Append({{std::move(call), builder.location()}});
  return procedure.result
             ? builder.Pin(callee.name.text, builder.Load(*procedure.result))
             : builder.Real(0);
}

// A tangent magnifies rounding, as a table's index does, so fast mode keeps the
// bits of all inputs. The outputs differ from each other, and none is linear.
std::vector<Store> TableCalls::StandIn(MapBuilder& builder,
                                       const Procedure& procedure) {
  Term chain = Call(Op::kTan, builder.Load(procedure.table.argument));
  for (const Memlet& input : procedure.inputs) {
    chain = Call(Op::kTan, chain + builder.Load(input));
  }
  std::vector<Store> stores;
  for (const Memlet& output : procedure.outputs) {
    chain = Call(Op::kTan, chain);
    stores.push_back({output, chain.id()});
  }
  return stores;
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
  table.callee = instance.Qualify(name);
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
  table.stand_in = StandIn(builder, procedure);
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
  // Any look-up may fill the table, and then reads its bounds.
  const ExprPool& exprs = instance.compartment().graph().exprs();
  for (const ExprId id : exprs.PostOrder({table.from, table.to})) {
    if (exprs[id].op != Op::kLoad) continue;
    procedure.inputs.push_back(MemletOf(exprs[id]));
  }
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
      if (CalledTable(node, {&procedure.table, 1}) == nullptr) return;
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
    const bool is_refilled = IsRefilled(member, block);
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
                             "merged file would be at another moment"),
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
