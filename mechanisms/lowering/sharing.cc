#include "mechfuse/mechanisms/lowering/sharing.h"

#include <set>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"

namespace mechfuse::lowering {
namespace {

bool HasName(absl::Span<const nmodl::Identifier> names,
             const std::string& name) {
  return absl::c_any_of(
      names, [&](const nmodl::Identifier& one) { return one.text == name; });
}

bool Assigns(absl::Span<const nmodl::Block* const> blocks,
             const std::string& name) {
  bool found = false;
  for (const nmodl::Block* block : blocks) {
    ForEachStatement(*block, [&](const nmodl::Statement& line,
                                 const nmodl::BoundNames& bound) {
      const auto* assignment = std::get_if<nmodl::Assignment>(&line.node);
      found |= assignment != nullptr && assignment->target.name == name &&
               !bound.Has(name);
    });
  }
  return found;
}

class SharingFinder {
 public:
  SharingFinder(const Instance& instance, const Block& initial,
                const Block& currents, const Block& states)
      : instance_(instance),
        graph_(instance.compartment().graph()),
        blocks_{&initial, &currents, &states} {
    for (const nmodl::Variable& variable : instance.module().variables) {
      const Slot* slot = instance.Find(variable.name);
      if (slot == nullptr) continue;
      for (const Memlet& element : slot->elements) {
        variables_.insert(element.data);
      }
    }
    for (const Block* block : blocks_) {
      flows_.push_back(AnalyzeFlow(graph_, *block));
    }
  }

  std::vector<Sharing> Run() && {
    for (const auto& [data, variable] : instance_.shared_in_neuron()) {
      if (const SourceLocation read = FirstRead(data); read.known()) {
        AddGlobal(data, *variable, read);
      }
    }
    for (const nmodl::Block& block : instance_.module().program.blocks) {
      if (instance_.tables.contains(block.name.text)) AddTable(block);
    }
    return std::move(found_);
  }

 private:
  enum Part { kInitial, kCurrents, kStates };

  bool IsOwn(DataId data) const {
    return graph_.data(data).storage == Storage::kArgument &&
           instance_.IsPerInstance(data) &&
           !instance_.compartment().IsPerCell(data) &&
           !instance_.shared_in_neuron().contains(data);
  }

  SourceLocation FirstRead(DataId data) const {
    for (const Part part : {kStates, kCurrents, kInitial}) {
      const auto input = flows_[part].inputs.find(data);
      if (input == flows_[part].inputs.end()) continue;
      return input->second.known()
                 ? input->second
                 : instance_.module().program.interface.name.location;
    }
    return {};
  }

  // What lowering keeps for itself, such as the inputs of a filled TABLE.
  bool IsAuxiliary(DataId data) const {
    return graph_.data(data).storage == Storage::kArgument &&
           graph_.data(data).owner == instance_.mechanism().name &&
           !variables_.contains(data);
  }

  // Adds to `set` each container that `block` computes from a member of it or,
  // unless `by_value_only`, stores under a condition on one. A container for
  // which `stops` holds is not added.
  void Spread(const Block& block, DataSet& set, bool by_value_only,
              absl::FunctionRef<bool(DataId)> stops) const {
    const auto is_in = [&](ExprId root) {
      return LoadsAny(graph_.exprs(), root,
                      [&](DataId data) { return set.contains(data); });
    };
    VisitStoresUntilStable(
        graph_.exprs(), block,
        [&](const Store& store, absl::Span<const ExprId> conditions) {
          return (is_in(store.value) ||
                  (!by_value_only && absl::c_any_of(conditions, is_in))) &&
                 !stops(store.target.data) &&
                 set.insert(store.target.data).second;
        });
  }

  bool Moves(DataId data) const {
    return flows_[kCurrents].written.contains(data) ||
           flows_[kStates].written.contains(data);
  }

  bool Varies(DataId data) {
    if (varying_.empty()) {
      Block all = instance_.table_states;
      for (const Block* block : blocks_) Extend(all, *block);
      for (const DataId each : graph_.DataIds(Storage::kArgument)) {
        if (IsOwn(each)) varying_.insert(each);
      }
      Spread(all, varying_, false, [](DataId) { return false; });
    }
    return varying_.contains(data);
  }

  // Whether the block reads the value, then writes it, and keeps something of
  // what it read. A flag that only controls the filling of other shared
  // variables does not count: those come out the same whoever fills them.
  bool Lags(DataId data, Part part) const {
    if (!flows_[part].inputs.contains(data) ||
        !flows_[part].written.contains(data)) {
      return false;
    }
    const std::vector<Access> accesses =
        CollectAccesses(graph_, *blocks_[part]);
    if (absl::c_find_if(accesses, [&](const Access& access) {
          return access.memlet.data == data;
        })->writes()) {
      return false;
    }
    bool is_kept = false;
    for (const bool by_value_only : {true, false}) {
      DataSet derived = {data};
      Spread(*blocks_[part], derived, by_value_only, [&](DataId target) {
        if (IsAuxiliary(target)) return true;
        const bool is_shared = instance_.shared_in_neuron().contains(target);
        is_kept |= is_shared ? by_value_only && FirstRead(target).known()
                             : IsOwn(target);
        return is_shared && !by_value_only;
      });
    }
    return is_kept;
  }

  void AddGlobal(DataId data, const nmodl::Variable& variable,
                 const SourceLocation& read) {
    Sharing sharing{
        data, read,
        absl::StrCat("NEURON has one '", variable.name,
                     "' for all instances, so this would read a value that "
                     "another instance has left"),
        "declare it in ASSIGNED or PARAMETER and list it under RANGE"};
    sharing.kept_by_initial = Lags(data, kInitial);
    sharing.kept_by_steps = Lags(data, kCurrents) || Lags(data, kStates);
    if (Varies(data)) {
      const bool moves = Moves(data);
      sharing.equal_at_start = !moves || flows_[kInitial].inputs.contains(data);
      sharing.equal_for_currents =
          moves && flows_[kCurrents].inputs.contains(data);
      sharing.equal_for_states = moves && flows_[kStates].inputs.contains(data);
    } else if (!sharing.kept_by_initial && !sharing.kept_by_steps) {
      return;
    }
    found_.push_back(std::move(sharing));
  }

  void AddTable(const nmodl::Block& block) {
    const nmodl::Table& table = *nmodl::TableOf(block);
    const std::vector<const nmodl::Block*> reached =
        BlocksReachedFrom(instance_.module(), {&block});
    const auto add_input = [&](DataId data, const std::string& name) {
      // Only a thread-safe file looks at DEPEND less often than at each call.
      if (HasName(table.depends, name) && !instance_.module().is_thread_safe) {
        return;
      }
      const SourceLocation mention = FirstMention(reached, name);
      found_.push_back(
          {.data = data,
           .location = mention.known() ? mention : block.location,
           .problem = absl::StrCat("NEURON fills this TABLE from the '", name,
                                   "' of whichever instance comes first, and "
                                   "the instances differ in it"),
           .hint = "delete the TABLE statement, or give all one value",
           .equal_at_start = true,
           .equal_for_currents = Moves(data)});
    };
    std::set<const nmodl::Variable*> remembered;
    for (const auto& input : instance_.tables.at(block.name.text).inputs) {
      remembered.insert(input.variable);
      if (Moves(input.value.data) ||
          flows_[kInitial].written.contains(input.value.data)) {
        add_input(input.value.data, input.variable->name);
      }
    }
    for (const nmodl::Variable& variable : instance_.module().variables) {
      const Slot* slot = instance_.Find(variable.name);
      if (slot == nullptr || variable.kind == nmodl::VariableKind::kBuiltin ||
          remembered.contains(&variable) ||
          HasName(table.variables, variable.name) ||
          !FirstMention(reached, variable.name).known()) {
        continue;
      }
      for (const Memlet& element : slot->elements) {
        if (!IsOwn(element.data)) continue;
        if (Assigns(reached, variable.name)) {
          AddLeftover(element.data, variable);
        } else {
          add_input(element.data, variable.name);
        }
      }
    }
  }

  // Those that run when no TABLE is being filled.
  std::vector<const nmodl::Block*> BlocksOutsideTables() const {
    std::vector<const nmodl::Block*> entries;
    for (const nmodl::Block& block : instance_.module().program.blocks) {
      if (block.kind != nmodl::BlockKind::kProcedure &&
          block.kind != nmodl::BlockKind::kFunction) {
        entries.push_back(&block);
      }
    }
    return BlocksReachedFrom(instance_.module(), std::move(entries),
                             [&](const std::string& name) {
                               return !instance_.tables.contains(name);
                             });
  }

  // What only the filling of a TABLE sets.
  void AddLeftover(DataId data, const nmodl::Variable& variable) {
    const std::vector<const nmodl::Block*> outside = BlocksOutsideTables();
    const SourceLocation read = FirstMention(outside, variable.name);
    if (!read.known() || Assigns(outside, variable.name)) return;
    found_.push_back(
        {.data = data,
         .location = read,
         .problem = absl::StrCat("NEURON sets '", variable.name,
                                 "' only in the one instance that fills the "
                                 "TABLE, and leaves it 0 in the others"),
         .hint = "list it in the TABLE statement",
         .kept_by_initial = true});
  }

  const Instance& instance_;
  const Graph& graph_;
  const std::vector<const Block*> blocks_;  // By Part.
  std::vector<Flow> flows_;
  DataSet variables_;
  DataSet varying_;
  std::vector<Sharing> found_;
};

}  // namespace

std::vector<Sharing> FindSharing(const Instance& instance, const Block& initial,
                                 const Block& currents, const Block& states) {
  if (instance.shared_in_neuron().empty() && instance.tables.empty()) return {};
  return SharingFinder(instance, initial, currents, states).Run();
}

}  // namespace mechfuse::lowering
