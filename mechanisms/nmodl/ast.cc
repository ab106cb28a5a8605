#include "mechfuse/mechanisms/nmodl/ast.h"

#include <array>

namespace mechfuse::nmodl {
namespace {

class ExpressionCollector {
 public:
  std::vector<const Expression*> found;

  void operator()(const Assignment& s) { Add(s.target, s.value); }
  void operator()(const CallStatement& s) { Add(s.call); }
  void operator()(const If& s) { Add(s.condition); }
  void operator()(const While& s) { Add(s.condition); }
  void operator()(const FromLoop& s) { Add(s.first, s.last, s.step); }
  void operator()(const Table& s) { Add(s.from, s.to); }
  void operator()(const Reaction& s) {
    Add(s.left, s.right, s.forward, s.backward);
  }
  void operator()(const Flux& s) { Add(s.species, s.rate); }
  void operator()(const Conserve& s) { Add(s.terms, s.total); }
  void operator()(const Compartment& s) { Add(s.volume); }
  void operator()(const Equation& s) { Add(s.left, s.right); }
  void operator()(const auto& /*without_expressions*/) {}

 private:
  void Add(const auto&... parts) { (AddPart(parts), ...); }
  void AddPart(const Expression& expression) { found.push_back(&expression); }
  void AddPart(const std::optional<Expression>& expression) {
    if (expression) AddPart(*expression);
  }
  void AddPart(const std::vector<Reactant>& reactants) {
    for (const Reactant& reactant : reactants) AddPart(reactant.species);
  }
};

}  // namespace

absl::string_view Keyword(BlockKind kind) {
  static constexpr std::array kKeywords = {
      "INITIAL",        "BREAKPOINT",        "DERIVATIVE",  "KINETIC",
      "LINEAR",         "NONLINEAR",         "PROCEDURE",   "FUNCTION",
      "FUNCTION_TABLE", "NET_RECEIVE",       "POST_EVENT",  "BEFORE INITIAL",
      "AFTER INITIAL",  "BEFORE BREAKPOINT", "AFTER SOLVE", "BEFORE STEP",
      "CONSTRUCTOR",    "DESTRUCTOR"};
  static_assert(kKeywords.size() ==
                static_cast<size_t>(BlockKind::kDestructor) + 1);
  return kKeywords[static_cast<size_t>(kind)];
}

void ForEachStatement(const Body& body,
                      absl::FunctionRef<void(const Statement&)> visit) {
  for (const Statement& statement : body) {
    visit(statement);
    for (const Body* nested : BodiesOf(statement)) {
      ForEachStatement(*nested, visit);
    }
  }
}

void ForEachSubexpression(const Expression& expression,
                          absl::FunctionRef<void(const Expression&)> visit) {
  visit(expression);
  for (const Expression& operand : expression.operands) {
    ForEachSubexpression(operand, visit);
  }
}

void ForEachSubexpression(const Statement& statement,
                          absl::FunctionRef<void(const Expression&)> visit) {
  for (const Expression* whole : ExpressionsOf(statement)) {
    ForEachSubexpression(*whole, visit);
  }
}

void ForEachSubexpression(const Body& body,
                          absl::FunctionRef<void(const Expression&)> visit) {
  ForEachStatement(body, [&](const Statement& statement) {
    ForEachSubexpression(statement, visit);
  });
}

bool IsRelation(ExpressionKind kind) {
  using enum ExpressionKind;
  return kind == kLess || kind == kLessEqual || kind == kGreater ||
         kind == kGreaterEqual || kind == kEqual || kind == kNotEqual ||
         kind == kAnd || kind == kOr;
}

bool IsBeforeOrAfter(BlockKind kind) {
  using enum BlockKind;
  return kind == kBeforeInitial || kind == kAfterInitial ||
         kind == kBeforeBreakpoint || kind == kAfterSolve ||
         kind == kBeforeStep;
}

std::vector<const Expression*> ExpressionsOf(const Statement& statement) {
  ExpressionCollector collector;
  std::visit(collector, statement.node);
  return collector.found;
}

std::vector<const Body*> BodiesOf(const Statement& statement) {
  return std::visit(
      [](const auto& node) -> std::vector<const Body*> {
        if constexpr (requires { node.body; }) {
          return {&node.body};
        } else if constexpr (requires { node.then; }) {
          return {&node.then, &node.otherwise};
        } else {
          return {};
        }
      },
      statement.node);
}

const Table* TableOf(const Block& block) {
  const Table* table = nullptr;
  ForEachStatement(block.body, [&](const Statement& statement) {
    if (table == nullptr) table = std::get_if<Table>(&statement.node);
  });
  return table;
}

}  // namespace mechfuse::nmodl
