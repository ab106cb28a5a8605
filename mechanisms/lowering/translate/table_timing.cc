#include "mechfuse/mechanisms/lowering/translate/table_timing.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/translate/tables.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"

namespace mechfuse::lowering {
namespace {

using TabledBlocks = std::vector<const nmodl::Block*>;

// Those whose tables NEURON may fill to some effect, in the order of the text.
TabledBlocks FilledBlocks(Instance& instance) {
  TabledBlocks blocks;
  if (!instance.uses_tables() || instance.look_up_table) return blocks;
  for (const nmodl::Block& block : instance.module().program.blocks) {
    if (HasTable(block) && !instance.diagnostics().halted() &&
        (instance.effects().IsUsed(block) ||
         (instance.module().is_thread_safe &&
          !instance.effects().Of(block).writes.empty()))) {
      LowerTable(instance, block);
      blocks.push_back(&block);
    }
  }
  return blocks;
}

// The blocks with a TABLE that `outer` calls, directly or not.
TabledBlocks InnerTables(Instance& instance, const nmodl::Block& outer) {
  TabledBlocks blocks;
  for (const std::string& name : instance.effects().Of(outer).calls) {
    const nmodl::Block* callee = instance.FindBlock(name);
    if (callee != nullptr && HasTable(*callee)) blocks.push_back(callee);
  }
  return blocks;
}

bool TouchesInstance(const LoweredTable& table) {
  return table.has_leftovers || !table.inputs.empty();
}

// In a file that is not thread-safe: whether filling the table fills another
// that reads or sets a variable.
bool FillsInnerTable(Instance& instance, const nmodl::Block& block) {
  return !instance.module().is_thread_safe &&
         absl::c_any_of(InnerTables(instance, block), [&](const auto* inner) {
           return TouchesInstance(LowerTable(instance, *inner));
         });
}

// Whether it can matter when the table is filled.
bool IsTimed(Instance& instance, const nmodl::Block& block) {
  return TouchesInstance(LowerTable(instance, block)) ||
         FillsInnerTable(instance, block);
}

Memlet FilledFlag(Instance& instance, const nmodl::Block& block) {
  return instance.Auxiliary(block.name.text + ".is.filled");
}

// The variable itself, whatever LOCAL hides it.
Memlet PlaceOf(Translator& translator, const LoweredTable::Remembered& kept) {
  Memlet place;
  translator.InGlobalScope([&] {
    place = translator.Place(
        *translator.Find(kept.variable->name, kept.variable->location),
        kept.index);
  });
  return place;
}

Term HasDependChanged(Translator& translator, const LoweredTable& table) {
  const MapBuilder& builder = translator.builder();
  Term changed = builder.Bool(false);
  for (const LoweredTable::Remembered& depend : table.depends) {
    changed = Or(changed, Call(Op::kNe, builder.Load(depend.value),
                               builder.Load(PlaceOf(translator, depend))));
  }
  return changed;
}

void FillForInstance(Translator& translator, const nmodl::Block& block) {
  Instance& instance = translator.instance();
  MapBuilder& builder = translator.builder();
  const LoweredTable& table = LowerTable(instance, block);
  const int last = TableOf(block)->intervals;
  const auto run = [&](Term node) {
    translator.Inline(
        block, {translator.Argument(block, 0, NodeAt(builder, table, node))});
  };
  if (table.leftovers_need_all_nodes) {
    const Range nodes{builder.graph().Iterator("node"), builder.Int(0).id(),
                      builder.Int(last + 1).id()};
    builder.For(nodes, [&] {
      run(builder.Wrap(builder.graph().exprs().Symbol(nodes.iterator)));
    });
  } else {
    if (FillsInnerTable(instance, block)) run(builder.Int(0));
    if (table.has_leftovers) run(builder.Int(last));
  }
  for (const auto* list : {&table.inputs, &table.depends}) {
    for (const LoweredTable::Remembered& kept : *list) {
      builder.Set(kept.value, builder.Load(PlaceOf(translator, kept)));
    }
  }
}

// Whether NET_RECEIVE uses the table or what its filling sets, or sets what
// decides it.
bool MeetsEvents(Instance& instance, const nmodl::Block& block) {
  const nmodl::Block* receiver =
      instance.module().FindBlock(nmodl::BlockKind::kNetReceive);
  if (receiver == nullptr) return false;
  const nmodl::Effects::Summary& events = instance.effects().Of(*receiver);
  const auto is_set = [&](const LoweredTable::Remembered& kept) {
    return events.writes.contains(kept.variable->name);
  };
  const LoweredTable& table = LowerTable(instance, block);
  return events.calls.contains(block.name.text) ||
         absl::c_any_of(
             instance.effects().Of(block).writes,
             [&](const std::string& name) { return events.Names(name); }) ||
         absl::c_any_of(table.inputs, is_set) ||
         absl::c_any_of(table.depends, is_set);
}

void RefuseUnfollowedTiming(Instance& instance, const nmodl::Block& block) {
  const bool is_safe = instance.module().is_thread_safe;
  const auto refuse = [&](absl::string_view message, absl::string_view hint) {
    instance.diagnostics().Refuse(block.location, message, hint);
  };
  for (const nmodl::Block* inner : InnerTables(instance, block)) {
    const std::string& name = inner->name.text;
    if (is_safe && inner > &block) {
      refuse(absl::StrCat("NEURON fills this TABLE from that of '", name,
                          "', which stands later and so is still empty"),
             absl::StrCat("move '", name, "' above this block"));
    } else if (!LowerTable(instance, *inner).depends.empty()) {
      refuse(absl::StrCat("this TABLE is filled from that of '", name,
                          "', which is filled again while the model runs"),
             "delete one of the two TABLE statements");
    }
  }
  for (const std::string& name : instance.effects().Of(block).calls) {
    const nmodl::Builtin* builtin = nmodl::FindBuiltin(name);
    if (builtin != nullptr && builtin->kind == nmodl::BuiltinKind::kRandom) {
      refuse("NEURON draws these random numbers once, to fill the TABLE",
             "delete the TABLE statement");
    }
  }
  if (is_safe && !LowerTable(instance, block).depends.empty() &&
      MeetsEvents(instance, block)) {
    refuse(
        "NEURON fills this TABLE again between the events of two steps, so "
        "that some of them meet the old table and some the new",
        "delete the TABLE statement");
  }
}

// Before the first initialisation only parameters and RANGE variables have
// values.
void ClearInputs(Translator& translator, const LoweredTable& table) {
  for (const LoweredTable::Remembered& input : table.inputs) {
    const nmodl::Variable& variable = *input.variable;
    const bool is_given = variable.kind == nmodl::VariableKind::kParameter ||
                          variable.kind == nmodl::VariableKind::kPointer ||
                          (variable.kind == nmodl::VariableKind::kAssigned &&
                           variable.visibility == nmodl::Visibility::kRange);
    if (!is_given) {
      translator.builder().Set(PlaceOf(translator, input),
                               translator.builder().Real(0));
    }
  }
}

}  // namespace

bool StartTables(Translator& translator) {
  Instance& instance = translator.instance();
  TabledBlocks blocks = FilledBlocks(instance);
  for (const nmodl::Block* block : blocks) {
    RefuseUnfollowedTiming(instance, *block);
  }
  std::erase_if(blocks,
                [&](const auto* block) { return !IsTimed(instance, *block); });
  if (!instance.module().is_thread_safe) {
    for (const nmodl::Block* block : blocks) {
      translator.builder().Set(FilledFlag(instance, *block),
                               translator.builder().Real(0));
    }
    return !blocks.empty();
  }
  for (const nmodl::Block* block : blocks) {
    ClearInputs(translator, LowerTable(instance, *block));
  }
  for (const nmodl::Block* block : blocks) FillForInstance(translator, *block);
  return !blocks.empty();
}

bool CheckTables(Translator& translator) {
  Instance& instance = translator.instance();
  if (!instance.module().is_thread_safe) return false;
  // The entry point's time is the step's midpoint.
  translator.ShiftTime(-0.5 * translator.occasion().dt);
  bool has_work = false;
  for (const nmodl::Block* block : FilledBlocks(instance)) {
    const LoweredTable& table = LowerTable(instance, *block);
    if (table.depends.empty()) continue;
    translator.builder().If(HasDependChanged(translator, table),
                            [&] { FillForInstance(translator, *block); });
    has_work = true;
  }
  return has_work;
}

bool RefillTables(Translator& translator) {
  Instance& instance = translator.instance();
  MapBuilder& builder = translator.builder();
  bool has_work = false;
  for (const nmodl::Block* block : FilledBlocks(instance)) {
    if (!IsTimed(instance, *block)) continue;
    has_work = true;
    const auto fill = [&] { FillForInstance(translator, *block); };
    if (instance.module().is_thread_safe) {
      fill();
    } else {
      builder.If(Unequal(builder.Load(FilledFlag(instance, *block)), 0), fill);
    }
  }
  return has_work;
}

void FillOnCall(Translator& translator, const nmodl::Block& callee) {
  Instance& instance = translator.instance();
  MapBuilder& builder = translator.builder();
  if (instance.module().is_thread_safe || translator.in_sandbox() ||
      !IsTimed(instance, callee)) {
    return;
  }
  LoweredTable& table = LowerTable(instance, callee);
  if (table.is_surely_filled && table.depends.empty()) return;
  const Memlet filled = FilledFlag(instance, callee);
  builder.If(
      Or(Equal(builder.Load(filled), 0), HasDependChanged(translator, table)),
      [&] {
        FillForInstance(translator, callee);
        builder.Set(filled, builder.Real(1));
      });
  table.is_surely_filled |=
      translator.occasion().initializes && builder.depth() == 0;
}

}  // namespace mechfuse::lowering
