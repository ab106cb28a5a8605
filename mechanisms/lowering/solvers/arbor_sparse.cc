#include "mechfuse/mechanisms/lowering/solvers/arbor_sparse.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "mechfuse/graph/accesses.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/semantics/lint.h"

namespace mechfuse::lowering {
namespace {

class LinearityJudge {
 public:
  using States = std::set<std::string>;  // Their names within one block.

  explicit LinearityJudge(const Instance& instance) : instance_(instance) {
    for (const nmodl::Variable& variable : instance.module().variables) {
      if (variable.kind == nmodl::VariableKind::kState) {
        states_.insert(variable.name);
      }
    }
  }

  bool IsLinear(const nmodl::Block& block) && {
    Judge(block, states_);
    return is_linear_;
  }

 private:
  void Judge(const nmodl::Block& block, States states) {
    for (const nmodl::Statement& statement : block.body) {
      const auto& node = statement.node;
      if (const auto* local = std::get_if<nmodl::Local>(&node)) {
        for (const auto& [name, length] : local->names) states.erase(name.text);
      } else if (const auto* set = std::get_if<nmodl::Assignment>(&node)) {
        Judge(set->value, states);
      } else if (const auto* call = std::get_if<nmodl::CallStatement>(&node)) {
        Degree(call->call, states);
      } else if (const auto* branch = std::get_if<nmodl::If>(&node)) {
        Degree(branch->condition, states);
      } else if (const auto* reaction = std::get_if<nmodl::Reaction>(&node)) {
        Judge(reaction->forward, states, reaction->left);
        if (reaction->backward) {
          Judge(*reaction->backward, states, reaction->right);
        }
      }
    }
  }

  void Judge(const nmodl::Expression& value, const States& states,
             absl::Span<const nmodl::Reactant> factors = {}) {
    int degree = Degree(value, states);
    for (const auto& [count, species] : factors) {
      degree += std::min(count, 2) * Degree(species, states);
    }
    is_linear_ &=
        degree == 0 ||
        (degree == 1 && !HasUnknownDerivative(instance_.module(), value));
  }

  // 0, 1, or 2 for anything else. A call's statements are judged on the way,
  // and its result is then a LOCAL like any other.
  int Degree(const nmodl::Expression& expression, const States& states) {
    using Kind = nmodl::ExpressionKind;
    if (expression.kind == Kind::kVariable) {
      return states.contains(expression.name) ? 1 : 0;
    }
    if (expression.kind == Kind::kCall) {
      if (const nmodl::Block* callee = instance_.FindBlock(expression.name)) {
        JudgeCall(expression, *callee, states);
        return 0;
      }
    }
    std::vector<int> parts;
    for (const nmodl::Expression& operand : expression.operands) {
      parts.push_back(Degree(operand, states));
    }
    const int highest =
        parts.empty() ? 0 : *std::max_element(parts.begin(), parts.end());
    switch (expression.kind) {
      case Kind::kNegate:
      case Kind::kAdd:
      case Kind::kSubtract:
        return highest;
      case Kind::kMultiply:
        return std::min(2, parts[0] + parts[1]);
      case Kind::kDivide:
        return parts[1] > 0 ? 2 : parts[0];
      case Kind::kPower:
        if (expression.operands[1].number == 1) return parts[0];
        [[fallthrough]];
      default:
        return highest > 0 ? 2 : 0;
    }
  }

  // An argument that is a plain name is pasted in; any other becomes a LOCAL.
  void JudgeCall(const nmodl::Expression& call, const nmodl::Block& callee,
                 const States& states) {
    States inside = states_;
    for (size_t k = 0; k < call.operands.size(); ++k) {
      const nmodl::Expression& operand = call.operands[k];
      Judge(operand, states);
      inside.erase(callee.arguments[k].text);
      if (operand.kind == nmodl::ExpressionKind::kVariable &&
          states.contains(operand.name)) {
        inside.insert(callee.arguments[k].text);
      }
    }
    if (judged_.emplace(&callee, inside).second) Judge(callee, inside);
  }

  const Instance& instance_;
  States states_;
  std::set<std::pair<const nmodl::Block*, States>> judged_;
  bool is_linear_ = true;
};

// Follows the code in the order of the text, as modcc does, and notes the
// formula of each container that depends on a state.
class Paster {
 public:
  Paster(Translator& translator, bool looks_linear, const Dynamics& dynamics)
      : translator_(translator),
        builder_(translator.builder()),
        exprs_(builder_.graph().exprs()),
        looks_linear_(looks_linear) {
    for (const Evolution& evolution : dynamics.evolutions) {
      states_.insert(evolution.state.data);
      rates_.insert(evolution.rate.data);
    }
    const nmodl::Module& module = translator.instance().module();
    for (const nmodl::Block& block : module.program.blocks) {
      ForEachStatement(block.body, [&](const nmodl::Statement& statement) {
        NoteUndifferentiable(module, statement);
      });
    }
  }

  void Run(const Block& code) {
    for (const Node& node : code) {
      if (node.As<Tasklet>() != nullptr) {
        for (const Store& store : node.As<Tasklet>()->stores) Follow(store);
      } else {
        ForEachNode({&node, 1}, [&](const Node& inner) {
          if (inner.As<Tasklet>() == nullptr) return;
          for (const Store& store : inner.As<Tasklet>()->stores) {
            Follow(store, /*is_conditional=*/true);
          }
        });
      }
      translator_.Repeat({node});
    }
  }

  Term FormulaOf(const Memlet& rate) {
    const auto found = formulas_.find(rate.data);
    if (found == formulas_.end()) return builder_.Load(rate);
    if (const std::optional<Slip>& slip = found->second.slip) {
      translator_.diagnostics().Refuse(slip->location, slip->message,
                                       slip->hint);
    }
    return builder_.Wrap(found->second.value);
  }

  bool HasFormula(const Memlet& place) const {
    return formulas_.contains(place.data);
  }
  bool LacksDerivative(const Memlet& rate) const {
    return HasFormula(rate) && formulas_.at(rate.data).lacks_derivative;
  }

 private:
  struct Slip {
    SourceLocation location;
    const char* message;
    const char* hint;
  };
  struct Formula {
    ExprId value;
    std::optional<Slip> slip;  // If modcc's formula is another.
    bool lacks_derivative = false;
  };
  using Key = std::tuple<std::string, int, int>;

  // The value in terms of the states, and of containers that have no formula.
  Formula Paste(ExprId value) {
    Formula pasted{value};
    exprs_.Rewrite({&pasted.value}, [&](ExprId, ExprId id) {
      if (exprs_[id].op != Op::kLoad) return id;
      const auto found = formulas_.find(exprs_[id].data());
      if (found == formulas_.end()) return id;
      if (!pasted.slip) pasted.slip = found->second.slip;
      pasted.lacks_derivative |= found->second.lacks_derivative;
      return found->second.value;
    });
    return pasted;
  }

  void Follow(const Store& store, bool is_conditional = false) {
    const DataId target = store.target.data;
    Formula formula = Paste(store.value);
    // After a slip, modcc's formula has a state even if ours has none.
    const bool has_state =
        formula.slip || LoadsAny(exprs_, formula.value, [&](DataId data) {
          return states_.contains(data);
        });
    if (has_state) JudgeDerivative(store.location, formula);
    if (states_.contains(target)) {
      if (!has_state) return;
      translator_.diagnostics().Warn(
          store.location,
          "Arbor's sparse, which is followed here, also pastes this formula "
          "for "
          "the state into the equations, whether or not the statement runs",
          "set the state to a value that names no state, under an IF");
      Note(store, formula);
      return;
    }
    const bool is_pasted = has_state || rates_.contains(target);
    const bool is_first = !formulas_.contains(target);
    if (!is_pasted && is_first) {
      if (pasted_.erase(target) != 0) KeepOldValue(store);
      return;
    }
    if (is_conditional || !is_pasted) {
      formula.slip = {store.location,
                      "Arbor's compiler pastes into the equations the last "
                      "formula in the states that this variable has in the "
                      "text, whichever statement runs",
                      "set a factor that names no state, and multiply by the "
                      "state in the equation"};
    }
    Note(store, formula);
    if (is_first && pasted_.erase(target) != 0) KeepOldValue(store);
  }

  void Note(const Store& store, const Formula& formula) {
    for (const ExprId id : exprs_.PostOrder({store.value})) {
      if (exprs_[id].op == Op::kLoad) pasted_.insert(exprs_[id].data());
    }
    formulas_[store.target.data] = formula;
  }

  void JudgeDerivative(const SourceLocation& location, Formula& formula) const {
    const auto found = undifferentiable_.find(KeyOf(location));
    if (found == undifferentiable_.end()) return;
    formula.lacks_derivative = true;
    if (found->second) return;
    formula.slip = {location,
                    "Arbor's sparse cannot differentiate part of this, and "
                    "drops those rows of the Jacobian",
                    "keep fabs, min, max, exprelr and safeinv out of the "
                    "arguments of a call"};
  }

  static Key KeyOf(const SourceLocation& location) {
    return {location.file, location.line, location.column};
  }

  void NoteUndifferentiable(const nmodl::Module& module,
                            const nmodl::Statement& statement) {
    for (const nmodl::Expression* whole : ExpressionsOf(statement)) {
      bool has_call = false;
      bool lacks = false;
      ForEachSubexpression(*whole, [&](const nmodl::Expression& part) {
        has_call |= part.kind == nmodl::ExpressionKind::kCall &&
                    translator_.instance().FindBlock(part.name) != nullptr;
        lacks |= HasUnknownDerivative(module,
                                      {.kind = part.kind, .name = part.name});
      });
      if (lacks) undifferentiable_[KeyOf(statement.location)] = !has_call;
    }
  }

  // Formulas name a variable that is about to change. The linear solver has
  // already evaluated the equations that stand earlier; all others see the
  // new value.
  void KeepOldValue(const Store& store) {
    const ExprId load = builder_.Load(store.target).id();
    std::optional<Term> old;
    for (auto& [data, formula] : formulas_) {
      if (!Loads(builder_.Wrap(formula.value), store.target.data)) continue;
      if (looks_linear_ && rates_.contains(data)) {
        if (!old) old = builder_.Pin("earlier", builder_.Wrap(load));
        exprs_.Rewrite({&formula.value}, [&](ExprId, ExprId id) {
          return id == load ? old->id() : id;
        });
      } else if (!formula.slip) {
        formula.slip = {store.location,
                        "Arbor's compiler lets this new value reach earlier "
                        "statements that have the variable beside a state",
                        "use a second variable"};
      }
    }
  }

  Translator& translator_;
  MapBuilder& builder_;
  ExprPool& exprs_;
  const bool looks_linear_;
  DataSet states_;
  DataSet rates_;
  DataSet pasted_;  // What the formulas may load.
  std::map<DataId, Formula> formulas_;
  // The statements that modcc cannot differentiate, and whether each is one
  // store of ours: one with a call has further stores for the arguments.
  std::map<Key, bool> undifferentiable_;
};

}  // namespace

bool LooksLinearToModcc(const Instance& instance, const nmodl::Block& block) {
  return LinearityJudge(instance).IsLinear(block);
}

void RunAndSubstitute(Translator& translator, bool looks_linear,
                      Dynamics& dynamics) {
  MapBuilder& builder = translator.builder();
  // The non-linear solver takes the states before any statement has run.
  std::vector<MapBuilder::Update> earlier_states;
  const DataSet written = WrittenData(dynamics.evaluation);
  for (const Evolution& evolution : dynamics.evolutions) {
    if (looks_linear || !written.contains(evolution.state.data)) continue;
    earlier_states.emplace_back(
        evolution.state, builder.Pin("earlier", builder.Load(evolution.state)));
  }
  Paster paster(translator, looks_linear, dynamics);
  paster.Run(dynamics.evaluation);
  builder.SetAll(earlier_states);
  dynamics.evaluation = builder.Capture([&] {
    for (Evolution& evolution : dynamics.evolutions) {
      const bool is_dropped = paster.LacksDerivative(evolution.rate);
      evolution.rate = builder.Local("rate", paster.FormulaOf(evolution.rate));
      if (is_dropped) {
        dynamics.rates_without_jacobian.insert(evolution.rate.data);
      }
      if (paster.HasFormula(evolution.state)) dynamics.transitions.reset();
      evolution.level = builder.Load(evolution.state);
    }
  });
}

}  // namespace mechfuse::lowering
