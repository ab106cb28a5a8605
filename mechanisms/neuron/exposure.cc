#include "mechfuse/mechanisms/neuron/exposure.h"

#include <algorithm>
#include <utility>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "mechfuse/mechanisms/lowering/semantics/entry_points.h"
#include "mechfuse/mechanisms/neuron/traffic.h"
#include "mechfuse/mechanisms/nmodl/effects.h"

namespace mechfuse::nrn {
namespace {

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

bool Mentions(const nmodl::Expression& expression, const Names& names) {
  bool found = false;
  nmodl::ForEachSubexpression(expression, [&](const nmodl::Expression& part) {
    found |= names.contains(part.name);
  });
  return found;
}

// Adds the variables that `body` computes from `names`.
void AddDerived(const nmodl::Body& body, Names& names) {
  for (size_t size = SIZE_MAX; size != names.size();) {
    size = names.size();
    nmodl::ForEachStatement(body, [&](const nmodl::Statement& statement) {
      const auto* assignment = std::get_if<nmodl::Assignment>(&statement.node);
      if (assignment != nullptr && Mentions(assignment->value, names)) {
        names.insert(assignment->target.name);
      }
    });
  }
}

// Whether `body` does more with `names` than to add and scale them.
bool Magnifies(const nmodl::Body& body, const Names& names) {
  bool found = false;
  nmodl::ForEachStatement(body, [&](const nmodl::Statement& statement) {
    if (BodiesOf(statement).empty()) return;
    for (const nmodl::Expression* control : ExpressionsOf(statement)) {
      found |= Mentions(*control, names);
    }
  });
  nmodl::ForEachSubexpression(body, [&](const nmodl::Expression& part) {
    switch (part.kind) {
      using enum nmodl::ExpressionKind;
      case kVariable:
      case kNegate:
      case kAdd:
      case kSubtract:
      case kMultiply:
        break;
      case kDivide:
        found |= Mentions(part.operands[1], names);
        break;
      default:
        found |= part.name != "state_discontinuity" && Mentions(part, names);
    }
  });
  return found;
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
    exposure_.needed = step_.unparsed.words;
    for (const nmodl::Block& block : step_.whole.blocks) {
      const std::string& name = block.name.text;
      if (name.empty()
              ? !IsInStep(block.kind)
              : !called.contains(name) || step_.unparsed.words.contains(name)) {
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
    exposure_.events_see_subnormals = EventsSeeSubnormals();
    return std::move(exposure_);
  }

 private:
  // Whatever calls a block sets v first, except NET_RECEIVE.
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
    if (traffic_.Of(initialization_).sure.contains(block.name.text)) {
      return true;
    }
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

  // Scopes are ignored, which can only add to what counts as the step's.
  bool EventsSeeSubnormals() {
    const auto is_event = [](const nmodl::Block& block) {
      return block.kind == nmodl::BlockKind::kNetReceive;
    };
    const auto event = absl::c_find_if(step_.whole.blocks, is_event);
    if (event == step_.whole.blocks.end()) return false;
    const Names& calls = traffic_.Of(*event).calls;
    nmodl::Body body = event->body;
    for (const nmodl::Block& block : step_.whole.blocks) {
      if (calls.contains(block.name.text)) {
        body.insert(body.end(), block.body.begin(), block.body.end());
      }
    }
    Names results;
    for (const nmodl::Variable& variable : module_.variables) {
      if (variable.assigned || variable.kind == nmodl::VariableKind::kState) {
        results.insert(variable.name);
      }
    }
    AddDerived(body, results);
    return Magnifies(body, results) ||
           absl::c_any_of(results, [&](const std::string& name) {
             return step_.unparsed.words.contains(name);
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
