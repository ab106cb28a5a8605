#include "mechfuse/mechanisms/lowering/translate/tables.h"

#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/table_timing.h"
#include "mechfuse/mechanisms/lowering/translate/unset_locals.h"

namespace mechfuse::lowering {
namespace {

bool IsScalarArgument(const Data& data) {
  return data.storage == Storage::kArgument && data.shape.empty();
}

}  // namespace

Grid GridOf(Translator& translator, const nmodl::Table& table) {
  MapBuilder& builder = translator.builder();
  const auto bound = [&](const nmodl::Expression& expression) {
    Term value = builder.Real(0);
    translator.InGlobalScope([&] { value = translator.Value(expression); });
    if (LoadsAny(value.pool(), value.id(), [&](DataId data) {
          return !IsScalarArgument(builder.graph().data(data));
        })) {
      translator.diagnostics().Refuse(
          expression.location,
          "the bounds of a TABLE must be computed from numbers and from GLOBAL "
          "parameters that the file does not assign to");
    }
    return value;
  };
  const Term first = bound(table.from);
  return {first, (bound(table.to) - first) / table.intervals};
}

namespace {

// The containers of the variables that a PROCEDURE's table lists.
std::vector<Memlet> ListedPlaces(Translator& translator,
                                 const nmodl::Table& table) {
  std::vector<Memlet> places;
  translator.InGlobalScope([&] {
    for (const nmodl::Identifier& name : table.variables) {
      const Slot* slot = translator.Find(name.text, name.location);
      if (slot == nullptr) continue;
      if (slot->value || slot->variable == nullptr ||
          slot->variable->kind == nmodl::VariableKind::kBuiltin) {
        translator.diagnostics().Refuse(
            name.location,
            absl::StrCat("a TABLE cannot set '", name.text, "'"));
      }
      if (!translator.diagnostics().Grow(
              static_cast<int64_t>(slot->elements.size()), name.location)) {
        return;
      }
      for (size_t k = 0; k < slot->elements.size(); ++k) {
        places.push_back(translator.Place(*slot, k));
      }
    }
  });
  return places;
}

}  // namespace

std::vector<Term> EvaluateRow(Translator& translator,
                              const nmodl::Block& callee, Term x) {
  const Term result =
      translator.Inline(callee, {translator.Argument(callee, 0, x)});
  if (callee.kind == nmodl::BlockKind::kFunction) return {result};
  std::vector<Term> row;
  for (const Memlet& place : ListedPlaces(translator, *TableOf(callee))) {
    row.push_back(
        translator.builder().Pin("entry", translator.builder().Load(place)));
  }
  return row;
}

namespace {

// Tables have the shape [1, nodes]: the one iteration of the map that fills
// them owns their one row.
Term Entry(const MapBuilder& builder, DataId table, Term node) {
  return builder.Load({table, {builder.Int(0).id(), node.id()}});
}

bool Lists(absl::Span<const nmodl::Identifier> names,
           const nmodl::Variable& variable) {
  return absl::c_any_of(names, [&](const nmodl::Identifier& name) {
    return name.text == variable.name;
  });
}

LoweredTable::Remembered Remember(Instance& instance,
                                  const nmodl::Block& callee,
                                  absl::string_view role,
                                  const nmodl::Variable& variable,
                                  size_t index) {
  std::string name =
      absl::StrCat(callee.name.text, ".", role, ".", variable.name);
  if (variable.length) absl::StrAppend(&name, ".", index);
  return {&variable, index, instance.Auxiliary(name)};
}

// Whether a variable that the block sets is sure to be 0 when its table is
// filled: nothing has run yet, or nothing else sets it.
bool IsZeroAtFill(Instance& instance, const nmodl::Block& callee,
                  const nmodl::Variable& variable) {
  if (variable.ion || (variable.kind != nmodl::VariableKind::kAssigned &&
                       variable.kind != nmodl::VariableKind::kFileLocal)) {
    return false;
  }
  nmodl::Effects& effects = instance.effects();
  const nmodl::Module& module = instance.module();
  for (const nmodl::Block& block : module.program.blocks) {
    if (&block == &callee) continue;
    bool sets = false;
    if (module.is_thread_safe) {
      sets = &block < &callee && HasTable(block) &&
             effects.Of(block).writes.contains(variable.name);
    } else if (effects.IsUsed(block) &&
               !effects.Of(callee).calls.contains(block.name.text)) {
      nmodl::ForEachStatement(block, [&](const nmodl::Statement& statement,
                                         const nmodl::BoundNames& bound) {
        const nmodl::Effects::Summary does = effects.Of(statement, bound);
        sets |= does.writes.contains(variable.name) &&
                !does.calls.contains(callee.name.text);
      });
    }
    if (sets) return false;
  }
  return true;
}

// Notes in `lowered` what the block's code reads and leaves behind, and returns
// whether that code, run on zeroed copies, stands for every instance.
bool Survey(Instance& instance, const nmodl::Block& callee,
            const Translator::Sandbox& sandbox, LoweredTable& lowered) {
  const Graph& graph = instance.compartment().graph();
  const nmodl::Table& table = *TableOf(callee);
  const Flow flow = AnalyzeFlow(graph, sandbox.code);
  // Failure flags and an inner table's inputs have no copies.
  const ExprList cell = {instance.compartment().cell().id()};
  bool is_shared = absl::c_none_of(
      CollectAccesses(graph, sandbox.code),
      [&](const Access& access) { return access.memlet.indices == cell; });
  std::vector<const Translator::Sandbox::Copy*> carried;
  for (const auto& [original, copy] : sandbox.copies) {
    const nmodl::Variable& variable = *copy.variable;
    const bool is_read = flow.inputs.contains(copy.local.data);
    if (!flow.written.contains(copy.local.data)) {
      is_shared &= !is_read;
      if (is_read && ChangesDuringRun(instance, variable)) {
        lowered.inputs.push_back(
            Remember(instance, callee, "input", variable, copy.index));
      }
      continue;
    }
    if (is_read) carried.push_back(&copy);
    // Where the first call fills the table, its look-up overwrites the list.
    if (instance.module().is_thread_safe || !Lists(table.variables, variable)) {
      lowered.has_leftovers = true;
      lowered.leftovers_need_all_nodes |=
          is_read || !flow.always_written.contains(copy.local.data);
    }
  }
  lowered.leftovers_need_all_nodes |= lowered.has_leftovers && !carried.empty();
  for (const Translator::Sandbox::Copy* copy : carried) {
    if (is_shared && !IsRefilled(instance, callee) &&
        IsZeroAtFill(instance, callee, *copy->variable)) {
      continue;
    }
    instance.diagnostics().Refuse(
        flow.inputs.at(copy->local.data),
        absl::StrCat("while NEURON fills this TABLE, '", copy->variable->name,
                     "' may keep its value from one node to the next"),
        "set it on every path before it is used, or delete the TABLE "
        "statement");
  }
  return is_shared;
}

// A change under DEPEND fills the table again, which matters only if filling
// reads or sets a variable.
void NoteDepends(Instance& instance, const nmodl::Block& callee,
                 LoweredTable& lowered) {
  if (lowered.inputs.empty() && !lowered.has_leftovers) return;
  for (const nmodl::Identifier& name : TableOf(callee)->depends) {
    const nmodl::Variable* variable = instance.module().FindVariable(name.text);
    if (variable != nullptr && ChangesDuringRun(instance, *variable)) {
      lowered.depends.push_back(
          Remember(instance, callee, "depend", *variable, 0));
    }
  }
}

Occasion TableOccasion(Instance& instance) {
  const Term t = instance.compartment().LoadShared("t");
  return {t, instance.compartment().LoadShared("dt")};
}

// As in NEURON, the nodes come from repeated addition, and a variable that one
// node does not set keeps its value from the node before.
LoweredTable Fill(Instance& instance, const nmodl::Block& callee) {
  const nmodl::Table& table = *TableOf(callee);
  Graph& graph = instance.compartment().graph();
  MapBuilder builder(graph, instance.mechanism().name);
  builder.set_location(callee.location);
  const Range row{graph.Iterator("row"), builder.Int(0).id(),
                  builder.Int(1).id()};
  const Range nodes{graph.Iterator("node"), builder.Int(0).id(),
                    builder.Int(table.intervals + 1).id()};
  const auto add_column = [&](absl::string_view name, Term value) {
    const DataId data = instance.AddData(
        {.name = instance.Qualify(absl::StrCat(callee.name.text, ".", name)),
         .shape = {row.end, nodes.end},
         .default_value = 0,
         .location = callee.location});
    builder.Set({data,
                 {graph.exprs().Symbol(row.iterator),
                  graph.exprs().Symbol(nodes.iterator)}},
                value);
    return data;
  };

  // No instance is at hand, so the translator's load of `v` is dropped.
  std::optional<Translator> translator;
  builder.Capture(
      [&] { translator.emplace(instance, builder, TableOccasion(instance)); });
  const Grid grid = GridOf(*translator, table);
  const Memlet x = builder.Local("x", grid.first);
  LoweredTable arrays;
  builder.For(nodes, [&] {
    arrays.nodes = add_column("nodes", builder.Load(x));
    std::vector<Term> values;
    Translator::Sandbox sandbox = translator->InSandbox(
        [&] { values = EvaluateRow(*translator, callee, builder.Load(x)); });
    if (Survey(instance, callee, sandbox, arrays)) {
      // No instance is at hand that could fail.
      for (const DataId local : UnsetLocals(*translator, sandbox.code)) {
        builder.Set({local},
                    builder.Real(std::numeric_limits<double>::quiet_NaN()));
      }
      builder.Append(std::move(sandbox.code));
      for (const Term& value : values) {
        arrays.columns.push_back(
            add_column(absl::StrCat("table.", arrays.columns.size()), value));
      }
    }
    builder.Set(x, builder.Load(x) + grid.spacing);
  });
  Extend(instance.table_states, std::move(builder).Finish(row, "table"));
  NoteDepends(instance, callee, arrays);
  return arrays;
}

std::vector<Term> RowAt(Translator& translator, const nmodl::Block& callee,
                        Term node) {
  MapBuilder& builder = translator.builder();
  const LoweredTable& arrays = LowerTable(translator.instance(), callee);
  std::vector<Term> row;
  for (const DataId column : arrays.columns) {
    row.push_back(Entry(builder, column, node));
  }
  if (!row.empty()) return row;

  Translator::Sandbox sandbox = translator.InSandbox([&] {
    row = EvaluateRow(translator, callee, Entry(builder, arrays.nodes, node));
  });
  const Flow flow = AnalyzeFlow(builder.graph(), sandbox.code);
  for (const auto& [original, copy] : sandbox.copies) {
    if (!flow.inputs.contains(copy.local.data)) continue;
    Memlet source = copy.original;
    for (const LoweredTable::Remembered& input : arrays.inputs) {
      if (input.variable == copy.variable && input.index == copy.index) {
        source = input.value;
      }
    }
    builder.Set(copy.local, builder.Load(source));
  }
  builder.Append(std::move(sandbox.code));
  return row;
}

}  // namespace

bool ChangesDuringRun(const Instance& instance,
                      const nmodl::Variable& variable) {
  return instance.IsWritten(variable) || variable.ion ||
         variable.kind == nmodl::VariableKind::kState ||
         variable.kind == nmodl::VariableKind::kPointer ||
         variable.name == "v" || variable.name == "t";
}

bool HasTable(const nmodl::Block& block) {
  return block.arguments.size() == 1 && TableOf(block) != nullptr;
}

LoweredTable& LowerTable(Instance& instance, const nmodl::Block& callee) {
  if (!instance.tables.contains(callee.name.text)) {
    LoweredTable lowered = Fill(instance, callee);
    instance.tables[callee.name.text] = std::move(lowered);
  }
  return instance.tables[callee.name.text];
}

bool IsRefilled(const Instance& instance, const nmodl::Block& block) {
  return absl::c_any_of(TableOf(block)->depends, [&](const auto& name) {
    const nmodl::Variable* variable = instance.module().FindVariable(name.text);
    return variable != nullptr && ChangesDuringRun(instance, *variable);
  });
}

Term NodeAt(const MapBuilder& builder, const LoweredTable& table, Term node) {
  return Entry(builder, table.nodes, node);
}

Term LookUpTable(Translator& translator, const nmodl::Block& callee, Term x) {
  if (const auto& look_up = translator.instance().look_up_table) {
    return look_up(translator, callee, x);
  }
  const nmodl::Table& table = *TableOf(callee);
  // A table holds the values for the real step, even within STEADYSTATE.
  const Occasion occasion = translator.occasion();
  translator.occasion().dt = TableOccasion(translator.instance()).dt;
  FillOnCall(translator, callee);
  const Grid grid = GridOf(translator, table);
  const Term result =
      Interpolate(translator, callee, 1.0 / grid.spacing * (x - grid.first),
                  [&](Term node) { return RowAt(translator, callee, node); });
  translator.occasion() = occasion;
  return result;
}

Term Interpolate(Translator& translator, const nmodl::Block& callee,
                 Term position,
                 absl::FunctionRef<std::vector<Term>(Term node)> row_at) {
  MapBuilder& builder = translator.builder();
  const nmodl::Table& table = *TableOf(callee);
  position = builder.Pin("position", position);
  const Term last = builder.Int(table.intervals);
  const Term node = Call(
      Op::kMin,
      Call(Op::kMax, Cast(DataType::kInt64, position), builder.Int(0)), last);
  const std::vector<Term> low = row_at(node);
  const std::vector<Term> high =
      row_at(Call(Op::kMin, node, builder.Int(table.intervals - 1)) + 1);
  if (translator.diagnostics().failed()) return builder.Real(0);

  const Term is_outside =
      Or(AtMost(position, 0), AtLeast(position, table.intervals));
  const Term fraction = position - Cast(DataType::kFloat64, node);
  const auto interpolate = [&](size_t k) {
    return Select(is_outside, low[k], low[k] + fraction * (high[k] - low[k]));
  };
  if (callee.kind == nmodl::BlockKind::kFunction) {
    return builder.Pin(callee.name.text, interpolate(0));
  }
  const std::vector<Memlet> places = ListedPlaces(translator, table);
  for (size_t k = 0; k < places.size(); ++k) {
    builder.Set(places[k], interpolate(k));
  }
  return builder.Real(0);
}

Block RefreshTables(Instance& instance, Term forced, Block refills) {
  if (instance.table_states.empty()) return {};
  Compartment& compartment = instance.compartment();
  Graph& graph = compartment.graph();
  Term stale = forced;
  State remember{instance.Qualify("tables_built")};
  const auto watch = [&](absl::string_view name, Term value) {
    const Memlet saved{instance.AddData(
        {.name = instance.Qualify(absl::StrCat("tables.", name)),
         .default_value = 0})};
    stale =
        Or(stale, Call(Op::kNe, Term(graph.exprs(), graph.Load(saved)), value));
    remember.body.push_back(StoreNode({saved, value.id()}));
  };
  watch("built", {graph.exprs(), graph.exprs().Real(1)});
  const DataId time = compartment.Shared("t").data;
  Branch rebuild{{}, std::move(instance.table_states)};
  if (!refills.empty()) {
    rebuild.then_body.push_back({Branch{Not(forced).id(), std::move(refills)}});
  }
  for (const auto& [data, location] :
       AnalyzeFlow(graph, rebuild.then_body).inputs) {
    if (IsScalarArgument(graph.data(data)) && data != time) {
      watch("for." + graph.data(data).name, {graph.exprs(), graph.Load(data)});
    }
  }
  rebuild.condition = stale.id();
  rebuild.then_body.push_back({std::move(remember)});
  Block block;
  block.push_back({std::move(rebuild)});
  return block;
}

}  // namespace mechfuse::lowering
