#include "mechfuse/mechanisms/nmodl/effects.h"

#include <utility>
#include <variant>

#include "absl/algorithm/container.h"

namespace mechfuse::nmodl {
namespace {

using Role = BoundNames::Role;

void VisitInScope(
    const Body& body, BoundNames& bound,
    absl::FunctionRef<void(const Statement&, const BoundNames&)> visit) {
  for (const Statement& statement : body) {
    bound.Within([&] {
      const auto* compartment = std::get_if<Compartment>(&statement.node);
      if (compartment != nullptr && compartment->index) {
        bound.Bind(compartment->index->text, Role::kIndex);
      }
      visit(statement, bound);
      if (const auto* loop = std::get_if<FromLoop>(&statement.node)) {
        bound.Bind(loop->index.text, Role::kIndex);
      }
      for (const Body* nested : BodiesOf(statement)) {
        bound.Within([&] { VisitInScope(*nested, bound, visit); });
      }
    });
    if (const auto* local = std::get_if<Local>(&statement.node)) {
      for (const LocalName& name : local->names) {
        bound.Bind(name.name.text, Role::kLocal);
      }
    }
  }
}

// The names that the block's own statements call or solve.
std::vector<std::string> CallsOf(const Block& block) {
  std::vector<std::string> names;
  ForEachStatement(block.body, [&](const Statement& statement) {
    if (const auto* solve = std::get_if<Solve>(&statement.node)) {
      names.push_back(solve->block.text);
    }
    ForEachSubexpression(statement, [&](const Expression& part) {
      if (part.kind == ExpressionKind::kCall) names.push_back(part.name);
    });
  });
  return names;
}

}  // namespace

void BoundNames::Bind(const std::string& name, Role role) {
  roles_[name].push_back(role);
  order_.push_back(name);
}

void BoundNames::Within(absl::FunctionRef<void()> visit) {
  const size_t outer = order_.size();
  visit();
  for (; order_.size() > outer; order_.pop_back()) {
    const auto entry = roles_.find(order_.back());
    entry->second.pop_back();
    if (entry->second.empty()) roles_.erase(entry);
  }
}

void ForEachStatement(
    const Block& block,
    absl::FunctionRef<void(const Statement&, const BoundNames&)> visit) {
  BoundNames bound;
  if (block.kind == BlockKind::kFunction) {
    bound.Bind(block.name.text, Role::kResult);
  }
  for (const Identifier& argument : block.arguments) {
    bound.Bind(argument.text, Role::kArgument);
  }
  VisitInScope(block.body, bound, visit);
}

std::vector<const Block*> BlocksReachedFrom(
    const Module& module, std::vector<const Block*> blocks,
    absl::FunctionRef<bool(const std::string&)> enters) {
  for (size_t done = 0; done < blocks.size(); ++done) {
    for (const std::string& name : CallsOf(*blocks[done])) {
      const Block* callee = module.FindBlock(name);
      if (callee != nullptr && enters(name) &&
          !absl::c_linear_search(blocks, callee)) {
        blocks.push_back(callee);
      }
    }
  }
  return blocks;
}

SourceLocation FirstMention(absl::Span<const Block* const> blocks,
                            const std::string& name) {
  SourceLocation first;
  for (const Block* block : blocks) {
    ForEachStatement(
        *block, [&](const Statement& statement, const BoundNames& bound) {
          ForEachSubexpression(statement, [&](const Expression& part) {
            if (!first.known() && part.kind == ExpressionKind::kVariable &&
                part.name == name && !bound.Has(name)) {
              first = part.location;
            }
          });
        });
  }
  return first;
}

void Effects::Summary::Add(const Summary& more) {
  reads.insert(more.reads.begin(), more.reads.end());
  writes.insert(more.writes.begin(), more.writes.end());
  calls.insert(more.calls.begin(), more.calls.end());
}

Effects::Effects(const Program& program) {
  for (const Declaration& declaration : program.declarations) {
    if (declaration.section == Section::kState) {
      states_.insert(declaration.name.text);
    }
  }
  std::vector<const Block*> pending;
  for (const Block& block : program.blocks) {
    if (block.name.text.empty()) {
      pending.push_back(&block);
    } else {
      blocks_[block.name.text] = &block;
    }
  }
  while (!pending.empty()) {
    const Block* block = pending.back();
    pending.pop_back();
    if (block == nullptr || !used_.insert(block).second) continue;
    for (const std::string& name : CallsOf(*block)) {
      pending.push_back(Callee(name));
    }
  }
}

const Block* Effects::Callee(const std::string& name) const {
  const auto found = blocks_.find(name);
  return found == blocks_.end() ? nullptr : found->second;
}

const Effects::Summary& Effects::Of(const Block& block) {
  if (const auto known = summaries_.find(&block); known != summaries_.end()) {
    return known->second;
  }
  Summary summary;
  ForEachStatement(block,
                   [&](const Statement& statement, const BoundNames& bound) {
                     summary.Add(Of(statement, bound));
                   });
  return summaries_[&block] = std::move(summary);
}

Effects::Summary Effects::Of(const Statement& statement,
                             const BoundNames& bound) {
  Summary summary;
  const auto& node = statement.node;
  if (const auto* assignment = std::get_if<Assignment>(&node)) {
    AddTarget(assignment->target, bound, summary);
    AddValue(assignment->value, bound, summary);
    return summary;
  }
  for (const Expression* whole : ExpressionsOf(statement)) {
    AddValue(*whole, bound, summary);
  }
  if (const auto* solve = std::get_if<Solve>(&node)) {
    AddCall(solve->block.text, summary);
  } else if (const auto* table = std::get_if<Table>(&node)) {
    for (const Identifier& name : table->variables) {
      summary.writes.insert(name.text);
    }
  } else if (const auto* reload = std::get_if<IonReload>(&node)) {
    summary.writes.insert(reload->variable.text);
  } else if (std::holds_alternative<Reaction>(node) ||
             std::holds_alternative<Flux>(node) ||
             std::holds_alternative<Equation>(node)) {
    for (const std::string& name : summary.reads) {
      if (states_.contains(name)) summary.writes.insert(name);
    }
  }
  return summary;
}

Effects::Summary Effects::Of(const Expression& expression,
                             const BoundNames& bound) {
  Summary summary;
  AddValue(expression, bound, summary);
  return summary;
}

void Effects::AddCall(const std::string& name, Summary& summary) {
  const Block* callee = Callee(name);
  if (summary.calls.insert(name).second && callee != nullptr) {
    summary.Add(Of(*callee));
  }
}

void Effects::AddValue(const Expression& expression, const BoundNames& bound,
                       Summary& summary) {
  ForEachSubexpression(expression, [&](const Expression& part) {
    if (part.kind == ExpressionKind::kVariable && !bound.Has(part.name)) {
      summary.reads.insert(part.name);
    } else if (part.kind == ExpressionKind::kCall) {
      AddCall(part.name, summary);
      if (part.name == "state_discontinuity" && !part.operands.empty()) {
        AddTarget(part.operands.front(), bound, summary);
      }
    }
  });
}

void Effects::AddTarget(const Expression& target, const BoundNames& bound,
                        Summary& summary) {
  if (!bound.Has(target.name)) summary.writes.insert(target.name);
  for (const Expression& index : target.operands) {
    AddValue(index, bound, summary);
  }
}

}  // namespace mechfuse::nmodl
