#include "mechfuse/mechanisms/neuron/traffic.h"

#include <optional>
#include <utility>
#include <variant>

#include "absl/algorithm/container.h"

namespace mechfuse::nrn {
namespace {

void KeepCommon(Names& names, const Names& others) {
  std::erase_if(names,
                [&](const auto& name) { return !others.contains(name); });
}

}  // namespace

TrafficFinder::TrafficFinder(const nmodl::Program& program) {
  for (const nmodl::Block& block : program.blocks) {
    if (!block.name.text.empty()) named_[block.name.text] = &block;
  }
}

const Traffic& TrafficFinder::Of(const nmodl::Block& block) {
  const auto [entry, is_new] = known_.try_emplace(&block);
  if (!is_new) return entry->second;
  Names bound = {block.name.text};
  for (const nmodl::Identifier& argument : block.arguments) {
    bound.insert(argument.text);
  }
  Walk walk{.has_gaps = !block.unsupported.empty()};
  Visit(block.body, bound, walk);
  Traffic& traffic = walk.traffic;
  if (walk.has_gaps) traffic.sure.clear();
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

void TrafficFinder::Visit(const nmodl::Body& body, Names bound, Walk& walk) {
  Traffic& traffic = walk.traffic;
  for (const nmodl::Statement& statement : body) {
    if (walk.has_gaps) traffic.sure.clear();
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

void TrafficFinder::VisitNested(const nmodl::Statement& statement,
                                const Names& bound, Walk& walk) {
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

void TrafficFinder::Assign(const nmodl::Assignment& assignment,
                           const Names& bound, Traffic& traffic) {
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

void TrafficFinder::Read(const nmodl::Expression& expression,
                         const Names& bound, bool is_sure, Traffic& traffic) {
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

void TrafficFinder::Enter(const std::string& name, bool is_sure,
                          Traffic& traffic) {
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

bool Lists(const std::vector<nmodl::Identifier>& names,
           const std::string& name) {
  return absl::c_any_of(names,
                        [&](const auto& one) { return one.text == name; });
}

}  // namespace mechfuse::nrn
