#include "mechfuse/mechanisms/nmodl/checker.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/nmodl/builtins.h"
#include "mechfuse/mechanisms/nmodl/call_graph.h"
#include "mechfuse/mechanisms/nmodl/dialects.h"
#include "mechfuse/mechanisms/nmodl/methods.h"
#include "mechfuse/mechanisms/nmodl/scopes.h"

namespace mechfuse::nmodl {
namespace {

constexpr size_t kMaxSuggestionCandidates = 1000;

enum class Access { kRead, kWrite };

// What a name stands for at one place.
struct Meaning {
  std::optional<int> length;
  const Variable* variable = nullptr;  // Null for a scoped name.
};

bool IsCallable(BlockKind kind) {
  return kind == BlockKind::kProcedure || kind == BlockKind::kFunction ||
         kind == BlockKind::kFunctionTable;
}

// NEURON keeps six digits of a PARAMETER, as StrCat does.
bool HasSixDigitsAtMost(double value) {
  double rounded = 0;
  return absl::SimpleAtod(absl::StrCat(value), &rounded) && rounded == value;
}

class Checker {
 public:
  Checker(const Program& program, VariableTable& variables, Reporter& reporter)
      : program_(program),
        variables_(variables),
        reporter_(reporter),
        calls_(program.blocks.size()) {}

  void Run() {
    for (size_t i = 0; i < program_.blocks.size(); ++i) DeclareBlock(i);
    for (current_ = 0; current_ < program_.blocks.size(); ++current_) {
      CheckBlock();
    }
    CheckCallGraph(program_.blocks, calls_, reporter_);
  }

 private:
  const Block& block() const { return program_.blocks[current_]; }

  void DeclareBlock(size_t position) {
    const auto& [name, location] = program_.blocks[position].name;
    if (name.empty()) return;
    const auto [entry, added] = blocks_.emplace(name, position);
    const Variable* variable = variables_.Find(name);
    if (!added) {
      reporter_.Error(
          location, absl::StrCat(Quote(name), " is defined twice"),
          absl::StrCat("remove or rename this or the one at ",
                       ToString(program_.blocks[entry->second].location)));
    } else if (variable != nullptr && variable->location.known()) {
      reporter_.Error(location,
                      absl::StrCat(Quote(name), " is already a variable"),
                      absl::StrCat("rename this or the one at ",
                                   ToString(variable->location)));
    }
  }

  void CheckBlock() {
    has_table_ = false;
    const bool handles_events = block().kind == BlockKind::kNetReceive ||
                                block().kind == BlockKind::kPostEvent;
    if (handles_events && block().arguments.empty()) {
      reporter_.Error(block().location,
                      absl::StrCat(Keyword(block().kind), " needs an argument"),
                      "name one, even if it is unused");
    }
    for (const Identifier& name : block().solve_for) {
      RequireState(name, "SOLVEFOR");
    }
    scopes_.Within([&] {
      if (block().kind == BlockKind::kFunction) scopes_.Bind(block().name, {});
      scopes_.Within([&] {
        for (const Identifier& argument : block().arguments) {
          scopes_.Bind(argument, {});
        }
        CheckBody(block().body);
      });
    });
  }

  void CheckBody(const Body& body) {
    scopes_.Within([&] {
      for (const Statement& statement : body) {
        if (reporter_.full()) return;
        statement_ = &statement;
        std::visit([&](const auto& node) { Check(node); }, statement.node);
      }
    });
  }

  // Statements that have nothing to check but their parts.
  void Check(const auto& /*node*/) { CheckParts(); }

  void CheckExpressions() {
    for (const Expression* expression : ExpressionsOf(*statement_)) {
      CheckValue(*expression);
    }
  }

  void CheckParts() {
    CheckExpressions();
    for (const Body* body : BodiesOf(*statement_)) CheckBody(*body);
  }

  void RequireBlock(absl::string_view what, BlockKind kind) {
    if (block().kind == kind) return;
    reporter_.Error(
        statement_->location,
        absl::StrCat(what, " cannot stand in ", Keyword(block().kind)),
        absl::StrCat("it belongs in ", Keyword(kind)));
  }

  void Check(const Assignment& assignment) {
    if (assignment.target.kind == ExpressionKind::kDerivative) {
      RequireBlock("a differential equation", BlockKind::kDerivative);
    }
    CheckReference(assignment.target, Access::kWrite);
    CheckValue(assignment.value);
  }

  void Check(const CallStatement& statement) {
    CheckCall(statement.call, /*needs_value=*/false);
  }

  void Check(const Local& local) {
    for (const auto& [name, length] : local.names) scopes_.Bind(name, {length});
  }

  void Check(const FromLoop& loop) {
    CheckExpressions();
    scopes_.Within([&] {
      scopes_.Bind(loop.index, {.is_index = true});
      CheckBody(loop.body);
    });
  }

  void Check(const Solve& solve) {
    const auto target = blocks_.find(solve.block.text);
    if (target == blocks_.end()) {
      return Undeclared(solve.block, Candidates::kBlocks,
                        "write a DERIVATIVE or KINETIC block of that name");
    }
    calls_[current_].push_back({target->second, solve.block.location});
    const Block& solved = program_.blocks[target->second];
    CheckMethod(solve, solved, reporter_);
    if (block().kind == BlockKind::kInitial && !solve.steady_state &&
        solved.kind != BlockKind::kLinear) {
      reporter_.NotInArbor(solve.block.location, "this SOLVE in INITIAL");
    }
  }

  void Check(const Conductance& conductance) {
    RequireBlock("CONDUCTANCE", BlockKind::kBreakpoint);
    CheckReference({.kind = ExpressionKind::kVariable,
                    .location = conductance.variable.location,
                    .name = conductance.variable.text},
                   Access::kRead);
    if (!conductance.ion) return;
    const Variable* current = variables_.Find("i" + conductance.ion->text);
    if (current == nullptr || !current->ion || !current->ion->written) {
      reporter_.Error(conductance.ion->location,
                      absl::StrCat("the mechanism writes no current of ",
                                   Quote(conductance.ion->text)),
                      "name an ion whose current USEION lists under WRITE");
    }
  }

  void Check(const Table& table) {
    const auto refuse = [&](absl::string_view message, absl::string_view hint) {
      reporter_.Error(statement_->location, message, hint);
    };
    if (!IsCallable(block().kind) || block().arguments.size() != 1) {
      refuse("TABLE needs a FUNCTION or PROCEDURE of one argument",
             "move or remove it");
    } else if (std::exchange(has_table_, true)) {
      refuse("this is a second TABLE", "list all the variables in one");
    } else if (table.variables.empty() !=
               (block().kind == BlockKind::kFunction)) {
      refuse("a TABLE lists variables in a PROCEDURE, and none in a FUNCTION",
             table.variables.empty() ? "list what the PROCEDURE assigns"
                                     : "remove the list");
    }
    for (const Identifier& name : table.variables) Resolve(name, Access::kRead);
    for (const Identifier& name : table.depends) Resolve(name, Access::kRead);
    CheckExpressions();
  }

  void Check(const Conserve& /*conserve*/) {
    RequireBlock("CONSERVE", BlockKind::kKinetic);
    CheckExpressions();
  }

  void Check(const Compartment& compartment) {
    RequireBlock("COMPARTMENT", BlockKind::kKinetic);
    scopes_.Within([&] {
      if (compartment.index) {
        scopes_.Bind(*compartment.index, {.is_index = true});
      }
      CheckExpressions();
    });
    // NEURON passes over a name that is declared nowhere.
    for (const Identifier& name : compartment.species) {
      if (scopes_.Find(name.text) != nullptr ||
          variables_.Find(name.text) != nullptr) {
        Resolve(name, Access::kRead);
        continue;
      }
      reporter_.Warn(name.location,
                     absl::StrCat(Quote(name.text),
                                  " is not declared, so it gets no volume"),
                     "remove it, or correct its spelling");
      reporter_.NotInArbor(name.location, "an undeclared name in COMPARTMENT");
    }
  }

  void Check(const ConnectionInitial& initial) {
    if (block().kind != BlockKind::kNetReceive) {
      reporter_.Error(
          statement_->location,
          absl::StrCat("INITIAL cannot stand in ", Keyword(block().kind)),
          "is a '}' missing above?");
    }
    CheckBody(initial.body);
  }

  void Check(const IonReload& reload) {
    Variable* variable = variables_.Find(reload.variable.text);
    if (variable != nullptr && variable->ion) {
      variable->used = true;
      return;
    }
    reporter_.Error(
        reload.variable.location,
        absl::StrCat(Quote(reload.variable.text), " is not an ion variable"),
        "list it in a USEION");
  }

  void CheckValue(const Expression& expression) {
    switch (expression.kind) {
      case ExpressionKind::kVariable:
      case ExpressionKind::kDerivative:
        return CheckReference(expression, Access::kRead);
      case ExpressionKind::kCall:
        return CheckCall(expression, /*needs_value=*/true);
      case ExpressionKind::kString:
        return reporter_.Error(expression.location, "a string is not a number",
                               "only printf takes strings");
      default:
        for (const Expression& operand : expression.operands) {
          CheckValue(operand);
        }
    }
  }

  void CheckReference(const Expression& reference, Access access) {
    for (const Expression& index : reference.operands) CheckValue(index);
    const Identifier name{reference.name, reference.location};
    const bool derivative = reference.kind == ExpressionKind::kDerivative;
    const std::optional<Meaning> meaning =
        derivative ? RequireState(name, "a derivative") : Resolve(name, access);
    if (meaning) CheckSubscript(reference, meaning->length);
  }

  void CheckSubscript(const Expression& reference, std::optional<int> length) {
    const auto refuse = [&](absl::string_view fault, absl::string_view hint) {
      reporter_.Error(reference.location,
                      absl::StrCat(Quote(reference.name), fault), hint);
    };
    if (reference.operands.empty()) {
      if (length) refuse(" is an array", "give an index in square brackets");
    } else if (!length) {
      refuse(" is not an array", "remove the index, or declare a length");
    } else if (const Expression& index = reference.operands.front();
               index.kind == ExpressionKind::kNumber &&
               (index.number < 0 || index.number >= *length)) {
      refuse(absl::StrCat(" has no element ", index.number),
             absl::StrCat("its indices go from 0 to ", *length - 1));
    }
  }

  std::optional<Meaning> RequireState(const Identifier& name,
                                      absl::string_view user) {
    const std::optional<Meaning> meaning = Resolve(name, Access::kRead);
    if (!meaning) return std::nullopt;
    const Variable* variable = meaning->variable;
    if (variable != nullptr &&
        (variable->kind == VariableKind::kState ||
         (variable->ion &&
          variable->ion->quantity == IonQuantity::kDiffusive))) {
      return meaning;
    }
    reporter_.Error(name.location,
                    absl::StrCat(user, " needs a STATE, and ", Quote(name.text),
                                 " is not one"),
                    variable != nullptr ? "declare it in STATE"
                                        : "rename the LOCAL or argument");
    return std::nullopt;
  }

  std::optional<Meaning> Resolve(const Identifier& name, Access access) {
    if (const ScopedName* scoped = scopes_.Find(name.text)) {
      if (access == Access::kWrite && scoped->is_index) {
        reporter_.Unsupported(name.location, "assigning to a loop's index",
                              "use WHILE and a LOCAL");
      }
      return Meaning{scoped->length};
    }
    Variable* variable = variables_.FindOrImply(name, block().kind);
    if (variable == nullptr) {
      if (blocks_.contains(name.text)) {
        reporter_.Error(name.location,
                        absl::StrCat(Quote(name.text), " is not a variable"),
                        "to call it, add parentheses");
      } else {
        Undeclared(name, Candidates::kVariables,
                   "declare it in PARAMETER or ASSIGNED, or as a LOCAL");
      }
      return std::nullopt;
    }
    variable->used = true;
    if (access == Access::kWrite) CheckAssignable(*variable, name.location);
    JudgeUse(*variable, block().kind, name.location, reporter_);
    return Meaning{variable->length, variable};
  }

  void CheckAssignable(Variable& variable, const SourceLocation& location) {
    variable.assigned = true;
    const std::string name = Quote(variable.name);
    if (variable.kind == VariableKind::kConstant &&
        HasSixDigitsAtMost(variable.value.value_or(0))) {
      reporter_.Warn(
          location,
          absl::StrCat("the constant ", name,
                       " is assigned, so it is taken as a PARAMETER"),
          "declare it in PARAMETER or ASSIGNED");
      variable.kind = VariableKind::kParameter;
      variable.visibility = Visibility::kGlobal;
    }
    if (variable.kind == VariableKind::kConstant ||
        variable.kind == VariableKind::kWhiteNoise) {
      reporter_.Error(location, absl::StrCat(name, " cannot be assigned"),
                      "assign to a LOCAL or an ASSIGNED variable");
    } else if (variable.kind == VariableKind::kParameter) {
      reporter_.NotInArbor(location, "assignment to a PARAMETER");
    }
  }

  void CheckCall(const Expression& call, bool needs_value) {
    const auto callee = blocks_.find(call.name);
    const Builtin* builtin =
        callee == blocks_.end() ? FindBuiltin(call.name) : nullptr;
    const bool prints =
        builtin != nullptr && builtin->kind == BuiltinKind::kOutput;
    const bool known = builtin != nullptr || callee != blocks_.end();
    for (const Expression& argument : call.operands) {
      if (argument.kind != ExpressionKind::kString || (known && !prints)) {
        CheckValue(argument);
      }
    }
    if (builtin != nullptr) {
      CheckBuiltinCall(call, *builtin);
    } else if (known) {
      CheckBlockCall(call, callee->second, needs_value);
    } else if (IsUnsupportedFunction(call.name)) {
      reporter_.Unsupported(
          call.location, absl::StrCat("NEURON's function ", Quote(call.name)));
    } else if (scopes_.Find(call.name) != nullptr ||
               variables_.Find(call.name) != nullptr) {
      reporter_.Error(
          call.location,
          absl::StrCat(Quote(call.name), " is a variable, not a function"),
          "to multiply, write '*' before the parenthesis");
    } else {
      Undeclared({call.name, call.location}, Candidates::kFunctions,
                 "define it as a FUNCTION or PROCEDURE");
    }
  }

  void CheckBlockCall(const Expression& call, size_t position,
                      bool needs_value) {
    const Block& callee = program_.blocks[position];
    const std::string what =
        absl::StrCat(Keyword(callee.kind), " ", Quote(call.name));
    if (!IsCallable(callee.kind)) {
      return reporter_.Error(
          call.location, absl::StrCat(what, " cannot be called"), "SOLVE it");
    }
    if (needs_value && callee.kind == BlockKind::kProcedure) {
      reporter_.Warn(call.location,
                     absl::StrCat("the value of ", what, " is 0"),
                     "to return a value, make it a FUNCTION");
      reporter_.NotInArbor(call.location, "a PROCEDURE as a value");
    }
    CheckArity(call, callee.arguments.size(),
               absl::StrCat("it is defined at ", ToString(callee.location)));
    calls_[current_].push_back({position, call.location});
  }

  void CheckBuiltinCall(const Expression& call, const Builtin& builtin) {
    const std::string what = absl::StrCat("the function ", Quote(call.name));
    if (!builtin.in_neuron) reporter_.NotInNeuron(call.location, what);
    if (!builtin.in_arbor) reporter_.NotInArbor(call.location, what);
    if (builtin.kind != BuiltinKind::kOutput) {
      CheckArity(call, builtin.arity,
                 "to use another meaning, define a FUNCTION of this name");
    } else if (call.operands.empty() ||
               call.operands.front().kind != ExpressionKind::kString) {
      reporter_.Error(call.location, "printf starts with a format",
                      "write printf(\"%g\\n\", x)");
    }
    if (call.name != "state_discontinuity" || call.operands.empty()) return;
    if (call.operands.front().kind != ExpressionKind::kVariable) {
      reporter_.Error(call.location,
                      "state_discontinuity starts with the variable to set",
                      "write a plain assignment");
    }
  }

  void CheckArity(const Expression& call, size_t arity,
                  absl::string_view hint) {
    if (call.operands.size() == arity) return;
    reporter_.Error(call.location,
                    absl::StrCat(Quote(call.name), " takes ", arity,
                                 arity == 1 ? " argument" : " arguments",
                                 ", not ", call.operands.size()),
                    hint);
  }

  enum class Candidates { kVariables, kFunctions, kBlocks };

  // Reports each name once.
  void Undeclared(const Identifier& name, Candidates among,
                  absl::string_view otherwise) {
    if (reporter_.full() || !undeclared_.insert(name.text).second) return;
    std::vector<std::string> names;
    if (among == Candidates::kVariables) {
      names.assign(scopes_.names().rbegin(), scopes_.names().rend());
      for (const Variable& variable : variables_.all()) {
        names.push_back(variable.name);
      }
    } else {
      for (const Block& other : program_.blocks) {
        if (!other.name.text.empty()) names.push_back(other.name.text);
      }
    }
    if (among == Candidates::kFunctions) {
      for (const Builtin& builtin : Builtins()) {
        names.emplace_back(builtin.name);
      }
    }
    names.resize(std::min(names.size(), kMaxSuggestionCandidates));
    reporter_.Error(name.location,
                    absl::StrCat(Quote(name.text), " is not declared"),
                    DidYouMean(name.text, names, otherwise));
  }

  const Program& program_;
  VariableTable& variables_;
  Reporter& reporter_;
  absl::flat_hash_map<std::string, size_t> blocks_;
  std::vector<std::vector<CallSite>> calls_;
  absl::flat_hash_set<std::string> undeclared_;

  size_t current_ = 0;
  const Statement* statement_ = nullptr;
  bool has_table_ = false;
  Scopes scopes_{reporter_};
};

}  // namespace

void CheckBlocks(const Program& program, VariableTable& variables,
                 Reporter& reporter) {
  Checker(program, variables, reporter).Run();
}

}  // namespace mechfuse::nmodl
