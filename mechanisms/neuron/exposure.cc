#include "mechfuse/mechanisms/neuron/exposure.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/nmodl/effects.h"

namespace mechfuse::nrn {
namespace {

using Names = std::set<std::string>;

// What a block does to the file's variables. An array never counts as set.
struct Traffic {
  Names inputs;  // What it may read before it sets it.
  Names sure;    // What it is sure to set, and the blocks it is sure to call.
  Names writes;
  Names calls;
};

void KeepCommon(Names& names, const Names& others) {
  std::erase_if(names,
                [&](const auto& name) { return !others.contains(name); });
}

bool Lists(const std::vector<nmodl::Identifier>& names,
           const std::string& name) {
  return absl::c_any_of(names,
                        [&](const auto& one) { return one.text == name; });
}

// The program is unchecked, so a block may be missing or call itself.
class TrafficFinder {
 public:
  explicit TrafficFinder(const nmodl::Program& program) {
    for (const nmodl::Block& block : program.blocks) {
      if (!block.name.text.empty()) named_[block.name.text] = &block;
    }
  }

  const Traffic& Of(const nmodl::Block& block) {
    const auto [entry, is_new] = known_.try_emplace(&block);
    if (!is_new) return entry->second;
    Names bound = {block.name.text};
    for (const nmodl::Identifier& argument : block.arguments) {
      bound.insert(argument.text);
    }
    Walk walk;
    Visit(block.body, bound, walk);
    Traffic& traffic = walk.traffic;
    for (const Names& at_return : walk.returns) {
      KeepCommon(traffic.sure, at_return);
    }
    if (const nmodl::Table* table = TableOf(block)) {
      std::erase_if(traffic.sure, [&](const std::string& name) {
        return !Lists(table->variables, name);
      });
    }
    return entry->second = std::move(traffic);
  }

 private:
  struct Walk {
    Traffic traffic;
    std::vector<Names> returns;  // What is sure at each.
  };

  void Visit(const nmodl::Body& body, Names bound, Walk& walk) {
    Traffic& traffic = walk.traffic;
    for (const nmodl::Statement& statement : body) {
      const auto& node = statement.node;
      if (const auto* assignment = std::get_if<nmodl::Assignment>(&node)) {
        Assign(*assignment, bound, traffic);
        continue;
      }
      for (const nmodl::Expression* whole : ExpressionsOf(statement)) {
        Read(*whole, bound, true, traffic);
      }
      if (const auto* local = std::get_if<nmodl::Local>(&node)) {
        for (const auto& one : local->names) bound.insert(one.name.text);
      } else if (const auto* solve = std::get_if<nmodl::Solve>(&node)) {
        Enter(solve->block.text, true, traffic);
      } else if (std::holds_alternative<nmodl::Return>(node)) {
        walk.returns.push_back(traffic.sure);
      } else {
        VisitNested(statement, bound, walk);
      }
    }
  }

  void VisitNested(const nmodl::Statement& statement, const Names& bound,
                   Walk& walk) {
    const Names before = walk.traffic.sure;
    std::optional<Names> after;
    if (!std::holds_alternative<nmodl::If>(statement.node) &&
        !std::holds_alternative<nmodl::Scope>(statement.node)) {
      after = before;
    }
    for (const nmodl::Body* body : BodiesOf(statement)) {
      walk.traffic.sure = before;
      Visit(*body, bound, walk);
      if (after) KeepCommon(walk.traffic.sure, *after);
      after = walk.traffic.sure;
    }
    walk.traffic.sure = after.value_or(before);
  }

  void Assign(const nmodl::Assignment& assignment, const Names& bound,
              Traffic& traffic) {
    const nmodl::Expression& target = assignment.target;
    Read(assignment.value, bound, true, traffic);
    for (const nmodl::Expression& index : target.operands) {
      Read(index, bound, true, traffic);
    }
    if (target.kind != nmodl::ExpressionKind::kVariable ||
        bound.contains(target.name)) {
      return;
    }
    traffic.writes.insert(target.name);
    if (target.operands.empty()) traffic.sure.insert(target.name);
  }

  void Read(const nmodl::Expression& expression, const Names& bound,
            bool is_sure, Traffic& traffic) {
    using Kind = nmodl::ExpressionKind;
    const bool may_skip =
        expression.kind == Kind::kAnd || expression.kind == Kind::kOr;
    for (const nmodl::Expression& operand : expression.operands) {
      Read(operand, bound, is_sure && !may_skip, traffic);
    }
    if (expression.kind == Kind::kCall) {
      Enter(expression.name, is_sure, traffic);
    } else if (expression.kind == Kind::kVariable &&
               !bound.contains(expression.name) &&
               !traffic.sure.contains(expression.name)) {
      traffic.inputs.insert(expression.name);
    }
  }

  void Enter(const std::string& name, bool is_sure, Traffic& traffic) {
    const auto found = named_.find(name);
    if (found == named_.end()) return;
    const Traffic& callee = Of(*found->second);
    for (const std::string& input : callee.inputs) {
      if (!traffic.sure.contains(input)) traffic.inputs.insert(input);
    }
    traffic.writes.insert(callee.writes.begin(), callee.writes.end());
    traffic.calls.insert(callee.calls.begin(), callee.calls.end());
    traffic.calls.insert(name);
    if (!is_sure) return;
    traffic.sure.insert(callee.sure.begin(), callee.sure.end());
    traffic.sure.insert(name);
  }

  std::map<std::string, const nmodl::Block*> named_;
  std::map<const nmodl::Block*, Traffic> known_;
};

// What finitialize runs: INITIAL, and then the currents, if there are any.
nmodl::Block InitializationOf(const nmodl::Step& step) {
  nmodl::Block all;
  for (const nmodl::Block& block : step.whole.blocks) {
    if (block.kind == nmodl::BlockKind::kInitial) {
      all.body.insert(all.body.begin(),
                      {block.location, nmodl::Scope{block.body}});
    } else if (block.kind == nmodl::BlockKind::kBreakpoint &&
               !lowering::CurrentsOf(step.module).empty()) {
      nmodl::Body currents = block.body;
      std::erase_if(currents, [](const nmodl::Statement& statement) {
        return std::holds_alternative<nmodl::Solve>(statement.node);
      });
      all.body.push_back({block.location, nmodl::Scope{std::move(currents)}});
    }
  }
  return all;
}

class ExposureFinder {
 public:
  explicit ExposureFinder(const nmodl::Step& step)
      : step_(step),
        module_(step.module),
        traffic_(step.whole),
        initialization_(InitializationOf(step)) {}

  Exposure Run() && {
    Names called;
    for (const nmodl::Block& block : step_.whole.blocks) {
      const Traffic& traffic = traffic_.Of(block);
      exposure_.assigned.insert(traffic.writes.begin(), traffic.writes.end());
      called.insert(traffic.calls.begin(), traffic.calls.end());
    }
    exposure_.needed = step_.unparsed_words;
    // Whatever calls a block sets v first, except NET_RECEIVE.
    exposure_.needed.erase("v");
    for (const nmodl::Block& block : step_.whole.blocks) {
      const std::string& name = block.name.text;
      if (name.empty()
              ? !IsInStep(block.kind)
              : !called.contains(name) || step_.unparsed_words.contains(name)) {
        AddEntry(block);
      }
      if (TableOf(block) != nullptr && IsHarmless(block)) {
        exposure_.harmless_tables.insert(name);
      }
    }
    exposure_.wanted = exposure_.needed;
    for (size_t size = SIZE_MAX; size != exposure_.wanted.size();) {
      size = exposure_.wanted.size();
      for (const nmodl::Block& block : step_.whole.blocks) AddCallable(block);
    }
    return std::move(exposure_);
  }

 private:
  void AddEntry(const nmodl::Block& block) {
    const bool is_event = block.kind == nmodl::BlockKind::kNetReceive;
    const bool loads_ions =
        block.kind == nmodl::BlockKind::kInitial || IsBeforeOrAfter(block.kind);
    for (const std::string& name : traffic_.Of(block).inputs) {
      const nmodl::Variable* variable = module_.FindVariable(name);
      const bool is_loaded =
          name == "v" ? !is_event || nmodl::FirstMention({&block}, name).known()
                      : loads_ions && variable != nullptr && variable->ion &&
                            variable->ion->read;
      if (!is_loaded) exposure_.needed.insert(name);
    }
  }

  // A script may call any FUNCTION or PROCEDURE, and NEURON fills a TABLE from
  // whatever the first instance holds.
  void AddCallable(const nmodl::Block& block) {
    const Traffic& traffic = traffic_.Of(block);
    const auto shows = [&](const std::string& name) {
      const nmodl::Variable* variable = module_.FindVariable(name);
      return variable != nullptr && name != "v" &&
             (IsVisible(*variable) || exposure_.wanted.contains(name));
    };
    if (block.kind == nmodl::BlockKind::kFunction ||
        (block.kind == nmodl::BlockKind::kProcedure &&
         (TableOf(block) != nullptr ||
          absl::c_any_of(traffic.writes, shows)))) {
      exposure_.wanted.insert(traffic.inputs.begin(), traffic.inputs.end());
    }
  }

  bool IsHarmless(const nmodl::Block& block) {
    if (traffic_.Of(initialization_).sure.contains(block.name.text))
      return true;
    const nmodl::Table& table = *TableOf(block);
    const Traffic& traffic = traffic_.Of(block);
    const auto is_watched = [&](const std::string& name) {
      const nmodl::Variable* variable = module_.FindVariable(name);
      return Lists(table.depends, name) ||
             (variable != nullptr &&
              variable->kind == nmodl::VariableKind::kConstant);
    };
    return absl::c_all_of(traffic.inputs, is_watched) &&
           absl::c_all_of(traffic.writes, [&](const std::string& name) {
             return Lists(table.variables, name);
           });
  }

  const nmodl::Step& step_;
  const nmodl::Module& module_;
  TrafficFinder traffic_;
  const nmodl::Block initialization_;
  Exposure exposure_;
};

}  // namespace

Exposure FindExposure(const nmodl::Step& step) {
  return ExposureFinder(step).Run();
}

bool IsVisible(const nmodl::Variable& variable) {
  using Kind = nmodl::VariableKind;
  // The mechanism's copy of a concentration is hidden even if it is a STATE.
  if (variable.ion) return variable.visibility == nmodl::Visibility::kRange;
  return variable.visibility != nmodl::Visibility::kUnlisted ||
         variable.current != nmodl::CurrentRole::kNone ||
         variable.kind == Kind::kParameter || variable.kind == Kind::kState ||
         variable.kind == Kind::kPointer;
}

}  // namespace mechfuse::nrn
