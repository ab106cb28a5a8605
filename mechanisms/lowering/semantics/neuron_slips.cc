// NEURON's translator pastes a file's text into C, where some of it means
// something else.
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/semantics/slips.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::lowering {
namespace {

class NeuronSlips {
 public:
  using BoundNames = nmodl::BoundNames;
  using Expression = nmodl::Expression;
  using Kind = nmodl::ExpressionKind;
  using Statement = nmodl::Statement;

  NeuronSlips(const nmodl::Module& module, Diagnostics& diagnostics)
      : module_(module), diagnostics_(diagnostics), effects_(module.program) {}

  void Find() {
    CheckDeclarations();
    for (const nmodl::Block& block : module_.program.blocks) {
      if (!effects_.IsUsed(block)) continue;
      if (block.kind == nmodl::BlockKind::kKinetic) CheckScheme(block);
      if (block.kind == nmodl::BlockKind::kBreakpoint) CheckSolves(block);
      if (block.kind == nmodl::BlockKind::kNetReceive) CheckVoltage(block);
      ForEachStatement(
          block, [&](const Statement& statement, const BoundNames& bound) {
            if (std::holds_alternative<nmodl::FromLoop>(statement.node)) return;
            for (const Expression* whole : ExpressionsOf(statement)) {
              IsInteger(*whole, bound);
              CheckOrder(*whole, bound);
            }
          });
    }
  }

 private:
  void CheckDeclarations() {
    std::map<std::string, const nmodl::Declaration*> earlier;
    for (const nmodl::Declaration& declaration : module_.program.declarations) {
      const auto& [name, location] = declaration.name;
      if (declaration.differs_in_c &&
          declaration.section != nmodl::Section::kParameter) {
        diagnostics_.Refuse(location,
                            absl::StrCat("NEURON reads the value of '", name,
                                         "' as an integer of C, which is octal "
                                         "after a 0 and wraps past 64 bits"),
                            "write it with a decimal point");
      }
      const auto start = earlier.find(name + "0");
      if (declaration.section == nmodl::Section::kState && declaration.value &&
          start != earlier.end() && start->second->value != declaration.value) {
        diagnostics_.Refuse(
            location,
            absl::StrCat("this START and '", name,
                         "0' give two first values for one state"),
            "remove one of them");
      }
      earlier[name] = &declaration;
    }
  }

  // Whether the expression is an int in C. Numbers in the text are not.
  bool IsInteger(const Expression& expression, const BoundNames& bound) {
    if (expression.kind == Kind::kVariable) {
      return bound.Has(expression.name, BoundNames::Role::kIndex);
    }
    bool all = !expression.operands.empty();
    for (const Expression& operand : expression.operands) {
      all &= IsInteger(operand, bound);
    }
    if (expression.kind == Kind::kCall) {
      const nmodl::Block* callee = effects_.Callee(expression.name);
      return callee != nullptr
                 ? callee->kind == nmodl::BlockKind::kProcedure
                 : nmodl::IsOneOf(expression.name,
                                  "at_time nrn_pointing poisrand") ||
                       (all && expression.name == "abs");
    }
    if (all && expression.kind == Kind::kDivide) {
      diagnostics_.Refuse(expression.location,
                          "NEURON divides comparisons and loop indices as "
                          "integers, and drops the remainder",
                          "multiply the numerator by 1, or use floor()");
    }
    return IsRelation(expression.kind) || expression.kind == Kind::kNot ||
           (all && expression.kind != Kind::kPower);
  }

  // C++ may evaluate the operands of arithmetic and of a call in any order.
  nmodl::Effects::Summary CheckOrder(const Expression& expression,
                                     const BoundNames& bound) {
    if (expression.operands.empty()) return effects_.Of(expression, bound);
    const bool is_ordered =
        expression.kind == Kind::kAnd || expression.kind == Kind::kOr;
    nmodl::Effects::Summary all;
    for (const Expression& operand : expression.operands) {
      const nmodl::Effects::Summary own = CheckOrder(operand, bound);
      if (!is_ordered) {
        RefuseOverlap(all, own, expression.location);
        RefuseOverlap(own, all, expression.location);
      }
      all.Add(own);
    }
    all.Add(effects_.Of(
        Expression{.kind = expression.kind, .name = expression.name}, bound));
    return all;
  }

  void RefuseOverlap(const nmodl::Effects::Summary& writer,
                     const nmodl::Effects::Summary& reader,
                     const SourceLocation& location) {
    for (const std::string& name : writer.writes) {
      // A variable that both set may be each one's scratch.
      if (!reader.reads.contains(name) || reader.writes.contains(name)) {
        continue;
      }
      diagnostics_.Refuse(
          location,
          absl::StrCat("a call here sets '", name,
                       "', which the same expression reads, and "
                       "NEURON's C++ compiler picks the order"),
          "assign the call's result to a LOCAL first");
    }
  }

  // The rate is pasted before "* reactant", with no parentheses.
  void CheckRate(const Expression& rate,
                 const std::vector<nmodl::Reactant>& side) {
    if (side.empty() || rate.parenthesized ||
        (rate.kind != Kind::kAdd && rate.kind != Kind::kSubtract &&
         !IsRelation(rate.kind))) {
      return;
    }
    diagnostics_.Refuse(
        rate.location,
        "NEURON multiplies only the last term of this rate by the reactants",
        "put the rate in parentheses");
  }

  void CheckScheme(const nmodl::Block& block) {
    std::set<std::string> written;
    ForEachStatement(block, [&](const Statement& statement,
                                const BoundNames& bound) {
      const auto& node = statement.node;
      if (const auto* reaction = std::get_if<nmodl::Reaction>(&node)) {
        CheckRate(reaction->forward, reaction->left);
        if (reaction->backward) CheckRate(*reaction->backward, reaction->right);
      } else if (const auto* sizes = std::get_if<nmodl::Compartment>(&node)) {
        CheckVolume(sizes->volume, bound, written);
      } else if (!std::holds_alternative<nmodl::Flux>(node)) {
        written.merge(effects_.Of(statement, bound).writes);
      }
    });
  }

  void CheckVolume(const Expression& volume, const BoundNames& bound,
                   const std::set<std::string>& written) {
    const auto refuse = [&](const std::string& name) {
      diagnostics_.Refuse(volume.location,
                          absl::StrCat("NEURON computes this volume before the "
                                       "block's statements have set '",
                                       name, "'"),
                          "write its formula here, or set it in INITIAL");
    };
    for (const std::string& name : effects_.Of(volume, bound).reads) {
      if (written.contains(name)) refuse(name);
    }
    ForEachSubexpression(volume, [&](const Expression& part) {
      if (part.kind == Kind::kVariable &&
          bound.Has(part.name, BoundNames::Role::kLocal)) {
        refuse(part.name);
      }
    });
  }

  void CheckSolves(const nmodl::Block& breakpoint) {
    ForEachStatement(breakpoint.body, [&](const Statement& statement) {
      const auto* solve = std::get_if<nmodl::Solve>(&statement.node);
      if (solve == nullptr) return;
      const nmodl::Block* scheme = effects_.Callee(solve->block.text);
      for (const nmodl::Block& later : module_.program.blocks) {
        if (scheme->kind != nmodl::BlockKind::kKinetic ||
            later.kind != scheme->kind || &later <= scheme) {
          continue;
        }
        diagnostics_.Refuse(
            later.location,
            absl::StrCat(
                "with this later KINETIC block in the file, NEURON gets '",
                scheme->name.text, "' wrong"),
            "put all reactions in one block; or, if BREAKPOINT does not solve "
            "this one, move it above the other");
      }
    });
  }

  // The mechanism's copy of v is renewed only if NET_RECEIVE itself names v.
  void CheckVoltage(const nmodl::Block& receiver) {
    bool names_v = false;
    std::vector<const Expression*> readers;
    ForEachSubexpression(receiver.body, [&](const Expression& part) {
      names_v |= part.kind == Kind::kVariable && part.name == "v";
      const nmodl::Block* callee =
          part.kind == Kind::kCall ? effects_.Callee(part.name) : nullptr;
      if (callee != nullptr && effects_.Of(*callee).reads.contains("v")) {
        readers.push_back(&part);
      }
    });
    if (names_v || readers.empty()) return;
    diagnostics_.Refuse(readers.front()->location,
                        absl::StrCat("in NEURON '", readers.front()->name,
                                     "' sees an earlier v here, because "
                                     "NET_RECEIVE itself does not name v"),
                        "pass v as an argument");
  }

  const nmodl::Module& module_;
  Diagnostics& diagnostics_;
  nmodl::Effects effects_;
};

}  // namespace

void FindNeuronSlips(const nmodl::Module& module, Diagnostics& diagnostics) {
  NeuronSlips(module, diagnostics).Find();
}

}  // namespace mechfuse::lowering
