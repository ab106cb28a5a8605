#include "mechfuse/mechanisms/nmodl/dialects.h"

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"
#include "mechfuse/mechanisms/nmodl/effects.h"
#include "mechfuse/mechanisms/nmodl/methods.h"

namespace mechfuse::nmodl {
namespace {

// Names that nocmodl keeps for itself, beside those of its functions.
constexpr char kReservedInNeuron[] =
    "DEL DEL2 INT STEP VS SWEEP CHARGE RANDOM EQUATION runge euler newton "
    "simeq "
    "sparse derivimplicit cnexp error first_time sigmoid step";

// nocmodl does not know these, and leaves them to the C++ compiler.
constexpr char kUnreservedFunctions[] = "abs erfc expm1 fmax fmin";

void JudgeLocalName(const Identifier& name, Reporter& reporter,
                    Bearing bearing = Bearing::kComputes) {
  const Builtin* builtin = FindBuiltin(name.text);
  if ((builtin != nullptr && builtin->in_arbor) ||
      IsOneOf(name.text, "cnexp sparse stochastic")) {
    reporter.NotInArbor(name.location,
                        absl::StrCat("the name ", Quote(name.text)), bearing);
  }
}

void JudgeName(const Identifier& name, Reporter& reporter,
               Bearing bearing = Bearing::kComputes) {
  JudgeLocalName(name, reporter, bearing);
  const Builtin* builtin = FindBuiltin(name.text);
  if ((builtin != nullptr && builtin->in_neuron &&
       !IsOneOf(name.text, kUnreservedFunctions)) ||
      IsUnsupportedFunction(name.text) ||
      IsOneOf(name.text, kReservedInNeuron)) {
    reporter.NotInNeuron(name.location,
                         absl::StrCat("the name ", Quote(name.text)), bearing);
  }
}

// The parser has reported these declarations as having no part in the numbers.
// They do have one once a statement uses them.
void JudgeUsedDeclaration(const Variable& variable, Reporter& reporter) {
  const SourceLocation& location = variable.location;
  if (variable.length) reporter.NotInArbor(location, "arrays");
  if (variable.declared_in == Section::kUnits) {
    reporter.NotInArbor(location, "a constant in UNITS");
  } else if (variable.declared_in == Section::kLocal) {
    reporter.NotInArbor(location, "LOCAL outside a block");
  } else if (variable.declared_in == Section::kWhiteNoise) {
    reporter.NotInNeuron(location, "WHITE_NOISE");
  }
}

void JudgeVariable(const Variable& variable, Reporter& reporter) {
  const SourceLocation& location = variable.location;
  if (!location.known()) return;
  const std::string name = Quote(variable.name);
  const Bearing bearing =
      variable.used ? Bearing::kComputes : Bearing::kCosmetic;
  JudgeName({variable.name, location}, reporter, bearing);
  if (variable.used) JudgeUsedDeclaration(variable, reporter);
  const bool is_builtin = variable.kind == VariableKind::kBuiltin;
  const bool supplied =
      variable.ion || variable.current != CurrentRole::kNone || is_builtin;
  // Where the simulator's own names are declared changes nothing.
  if (variable.name == "t" && variable.declared_in == Section::kAssigned) {
    reporter.NotInNeuron(location, "'t' in ASSIGNED", Bearing::kCosmetic);
  } else if (supplied && variable.name != "dt" &&
             variable.declared_in == Section::kAssigned) {
    reporter.NotInArbor(location, absl::StrCat(name, " in ASSIGNED"),
                        is_builtin ? Bearing::kCosmetic : bearing);
  }
  if (!supplied && !variable.declared_in) {
    reporter.NotInArbor(location, absl::StrCat(name, " without a declaration"),
                        bearing);
    if (variable.kind == VariableKind::kAssigned &&
        (variable.used || variable.visibility == Visibility::kGlobal)) {
      reporter.NotInNeuron(
          location, absl::StrCat(name, " without a declaration"), bearing);
    }
  }
  if (variable.kind == VariableKind::kPointer) {
    reporter.NotInArbor(location, "POINTER", bearing);
  }
  if (variable.current == CurrentRole::kElectrode) {
    reporter.NotInArbor(location, "ELECTRODE_CURRENT");
  }
  if (variable.ion && variable.ion->quantity == IonQuantity::kDiffusive) {
    reporter.NotInNeuron(location,
                         absl::StrCat("the diffusive concentration ", name));
  }
}

bool IsCondition(const Expression& expression) {
  return IsRelation(expression.kind);
}

class StatementJudge {
 public:
  StatementJudge(const SourceLocation& location, Reporter& reporter)
      : location_(location), reporter_(reporter) {}

  void operator()(const While& /*loop*/) { NotInArbor("WHILE"); }
  void operator()(const FromLoop& /*loop*/) { NotInArbor("FROM loops"); }
  void operator()(const Scope& /*scope*/) { NotInArbor("bare braces"); }
  void operator()(const Table& /*table*/) { NotInArbor("TABLE"); }
  void operator()(const Flux& /*flux*/) { NotInArbor("'<<'"); }
  void operator()(const If& branch) {
    if (!IsCondition(branch.condition)) NotInArbor("a number as a condition");
    for (const Body* body : {&branch.then, &branch.otherwise}) {
      for (const Statement& statement : *body) {
        if (std::holds_alternative<Reaction>(statement.node)) {
          NotInArbor("a reaction under IF");
        } else if (std::holds_alternative<Local>(statement.node)) {
          NotInArbor("LOCAL under IF");
        }
      }
    }
  }
  void operator()(const Local& local) {
    for (const LocalName& name : local.names) {
      JudgeLocalName(name.name, reporter_);
      if (name.length) NotInArbor("arrays");
    }
  }
  void operator()(const Reaction& reaction) {
    if (!reaction.backward) NotInArbor("'->'");
    if (reaction.left.empty() ||
        reaction.right.empty() == reaction.backward.has_value()) {
      reporter_.NotInNeuron(location_, "this form of reaction");
    }
  }
  void operator()(const auto& /*in_both*/) {}

 private:
  void NotInArbor(absl::string_view what) {
    reporter_.NotInArbor(location_, what);
  }

  const SourceLocation& location_;
  Reporter& reporter_;
};

void JudgeSolveOrder(const Body& breakpoint, Reporter& reporter) {
  bool computing = false;
  for (const Statement& statement : breakpoint) {
    if (!std::holds_alternative<Solve>(statement.node)) {
      computing = true;
    } else if (computing) {
      reporter.NotInArbor(statement.location, "SOLVE after other statements");
    }
  }
}

void JudgeReactionOrder(const Body& kinetic, Reporter& reporter) {
  bool reacting = false;
  for (const Statement& statement : kinetic) {
    if (std::holds_alternative<Reaction>(statement.node)) {
      reacting = true;
    } else if (reacting && !std::holds_alternative<Conserve>(statement.node)) {
      reporter.NotInArbor(statement.location,
                          "other statements after a reaction");
    }
  }
}

void ForEachAssignment(const Block& block,
                       absl::FunctionRef<void(const Assignment&)> visit) {
  ForEachStatement(block.body, [&](const Statement& statement) {
    if (const auto* assignment = std::get_if<Assignment>(&statement.node)) {
      visit(*assignment);
    }
  });
}

// Arbor wants one equation for each state, and no coupling under cnexp.
void JudgeEquations(const Block& block, bool cnexp, Reporter& reporter) {
  absl::flat_hash_set<std::string> states;
  ForEachAssignment(block, [&](const Assignment& equation) {
    const Expression& state = equation.target;
    if (state.kind == ExpressionKind::kDerivative &&
        !states.insert(state.name).second) {
      reporter.NotInArbor(state.location, "a second equation for one state");
    }
  });
  ForEachAssignment(block, [&](const Assignment& equation) {
    if (!cnexp || equation.target.kind != ExpressionKind::kDerivative) return;
    ForEachSubexpression(equation.value, [&](const Expression& part) {
      if (part.name != equation.target.name && states.contains(part.name)) {
        reporter.NotInArbor(part.location, "coupled equations under cnexp");
      }
    });
  });
}

void JudgeResult(const Block& function, Reporter& reporter) {
  bool assigned = false;
  ForEachAssignment(function, [&](const Assignment& assignment) {
    assigned |= assignment.target.name == function.name.text;
    ForEachSubexpression(assignment.value, [&](const Expression& part) {
      if (part.name == function.name.text) {
        reporter.NotInArbor(part.location,
                            "reading a FUNCTION's result inside it");
      }
    });
  });
  if (!assigned) {
    reporter.NotInArbor(function.location, "a FUNCTION without a result");
  }
}

void JudgeBlockKind(const Block& block, Reporter& reporter) {
  switch (block.kind) {
    case BlockKind::kBreakpoint:
      return JudgeSolveOrder(block.body, reporter);
    case BlockKind::kPostEvent:
      return reporter.NotInNeuron(block.location, "POST_EVENT");
    case BlockKind::kNetReceive:
      if (block.arguments.size() > 1) {
        reporter.NotInArbor(block.arguments[1].location,
                            "a second argument of NET_RECEIVE");
      }
      return;
    case BlockKind::kFunction:
      return JudgeResult(block, reporter);
    case BlockKind::kKinetic:
      JudgeReactionOrder(block.body, reporter);
      [[fallthrough]];
    case BlockKind::kLinear:
      if (!block.solve_for.empty()) {
        reporter.NotInArbor(block.location, "SOLVEFOR");
      }
      return;
    case BlockKind::kInitial:
    case BlockKind::kDerivative:
    case BlockKind::kProcedure:
      return;
    default:
      reporter.NotInArbor(block.location, Keyword(block.kind),
                          block.name.text.empty() && block.body.empty()
                              ? Bearing::kCosmetic
                              : Bearing::kComputes);
  }
}

void JudgeBlock(const Block& block, Reporter& reporter) {
  JudgeBlockKind(block, reporter);
  JudgeName(block.name, reporter);
  for (const Identifier& argument : block.arguments) {
    JudgeLocalName(argument, reporter);
  }
  ForEachStatement(block.body, [&](const Statement& statement) {
    std::visit(StatementJudge(statement.location, reporter), statement.node);
    ForEachSubexpression(statement, [&](const Expression& part) {
      if (part.kind == ExpressionKind::kNot) {
        reporter.NotInArbor(part.location, "'!'");
      }
    });
  });
}

// NEURON fills a TABLE even if nothing calls its block, which may set
// variables.
bool FillingActs(const Block& block) {
  if (TableOf(block) == nullptr) return false;
  bool acts = false;
  ForEachStatement(
      block, [&](const Statement& statement, const BoundNames& bound) {
        const auto* assignment = std::get_if<Assignment>(&statement.node);
        acts |= assignment != nullptr
                    ? !bound.Has(assignment->target.name)
                    : std::holds_alternative<CallStatement>(statement.node);
      });
  return acts;
}

absl::flat_hash_set<std::string> SolvedByCnexp(const Program& program) {
  absl::flat_hash_set<std::string> names;
  for (const Block& block : program.blocks) {
    for (const Statement& statement : block.body) {
      const auto* solve = std::get_if<Solve>(&statement.node);
      if (solve != nullptr && MethodOf(*solve) == Method::kCnexp) {
        names.insert(solve->block.text);
      }
    }
  }
  return names;
}

}  // namespace

void JudgeDialects(const Program& program, const VariableTable& variables,
                   Reporter& reporter) {
  const Interface& interface = program.interface;
  if (interface.nonspecific_currents.size() > 1) {
    reporter.NotInArbor(interface.nonspecific_currents[1].location,
                        "a second NONSPECIFIC_CURRENT");
  }
  for (const Variable& variable : variables.all()) {
    JudgeVariable(variable, reporter);
  }
  const absl::flat_hash_set<std::string> cnexp_blocks = SolvedByCnexp(program);
  bool has_breakpoint = false;
  for (const Block& block : program.blocks) {
    JudgeBlock(block, reporter);
    JudgeEquations(block, cnexp_blocks.contains(block.name.text), reporter);
    if (block.kind == BlockKind::kNetReceive &&
        interface.kind != MechanismKind::kPointProcess) {
      reporter.NotInNeuron(block.location,
                           "NET_RECEIVE outside a POINT_PROCESS");
    }
    has_breakpoint |= block.kind == BlockKind::kBreakpoint;
  }
  if (!has_breakpoint) {
    reporter.NotInArbor(interface.name.location,
                        "a mechanism without BREAKPOINT");
  }
  const Effects effects(program);
  std::vector<const Block*> idle;
  for (const Block& block : program.blocks) {
    if (!effects.IsUsed(block) && !FillingActs(block)) {
      idle.push_back(&block);
    }
  }
  reporter.Disregard(idle);
}

void JudgeUse(const Variable& variable, BlockKind block,
              const SourceLocation& location, Reporter& reporter) {
  const bool builtin = variable.kind == VariableKind::kBuiltin;
  const bool external = (builtin && !IsOneOf(variable.name, "t dt")) ||
                        variable.kind == VariableKind::kIon ||
                        variable.current != CurrentRole::kNone;
  if (external &&
      (block == BlockKind::kFunction || block == BlockKind::kProcedure)) {
    reporter.NotInArbor(
        location, absl::StrCat(Quote(variable.name), " in a ", Keyword(block),
                               " unless it is an argument"));
  }
  if (!builtin || variable.declared_in) return;
  if (IsOneOf(variable.name, "t flag f_flux b_flux")) {
    reporter.NotInArbor(location, Quote(variable.name));
  }
}

}  // namespace mechfuse::nmodl
