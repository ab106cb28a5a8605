#include "mechfuse/mechanisms/merge/routine.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/analysis/clamped_exp.h"
#include "mechfuse/graph/op_traits.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/mechanisms/merge/scalar_code.h"
#include "mechfuse/mechanisms/merge/stand_ins.h"
#include "mechfuse/transforms/auto_optimize.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::merge {
namespace {

using lowering::Extend;
using lowering::Not;
using lowering::Select;

// An instance that fails a guard computes both forms, so the guarded one must
// cost less than this share of the plain one.
constexpr double kGuardedShare = 0.875;
constexpr double kMaxMultipliedPower = 16;

// `code` as the one map of a graph.
Graph Enclose(const Draft& draft, Block code) {
  Graph graph = draft.graph;
  const std::set<DataId> mentioned = Mentioned(graph, code);
  for (const auto& [flag, file] : draft.failure_flags) {
    if (!mentioned.contains(flag)) continue;
    code.insert(code.begin(),
                StoreNode({{flag, {graph.exprs().Symbol(draft.cells.iterator)}},
                           graph.exprs().Real(0)}));
  }
  Map map{.ranges = {draft.cells}, .body = std::move(code)};
  for (const Storage storage : {Storage::kTransient, Storage::kLocal}) {
    for (const DataId data : graph.DataIds(storage)) {
      if (!mentioned.contains(data)) {
        graph.RemoveData(data);
      } else if (storage == Storage::kLocal) {
        map.locals.push_back(data);
      } else {
        graph.data(data).default_value.reset();
      }
    }
  }
  graph.body().push_back({std::move(map)});
  AddImplicitStates(graph.body());
  return graph;
}

// Replaces states and maps by their bodies, and empties the tables' stand-ins.
Block Flatten(const Graph& graph, Block block, absl::Span<const Table> tables) {
  Block flat;
  for (Node& node : block) {
    const bool is_call = CalledTable(graph, node, tables) != nullptr;
    for (Block* body : Bodies(node)) {
      *body = is_call ? Block() : Flatten(graph, std::move(*body), tables);
    }
    if (node.As<State>() != nullptr || node.As<Map>() != nullptr) {
      Extend(flat, std::move(*Bodies(node).front()));
    } else {
      flat.push_back(std::move(node));
    }
  }
  return flat;
}

struct Parts {
  Graph graph;
  Block uniform;  // What has been hoisted out of the map.
  Block code;
};

void Disable(Pipeline& pipeline, absl::string_view name) {
  for (Round& round : pipeline.rounds) {
    for (Stage& stage : round) {
      std::erase_if(stage.passes,
                    [&](const Pass& pass) { return pass.name == name; });
    }
  }
}

absl::StatusOr<Parts> Optimize(const Draft& draft, const Block& source,
                               bool guard, bool hoist) {
  Pipeline pipeline = DefaultPipeline();
  // The C++ compiler may contract; NMODL cannot ask for it.
  Disable(pipeline, "contraction");
  if (!guard) Disable(pipeline, "guarded-algebra");
  if (!hoist) Disable(pipeline, "uniform-hoisting");
  MF_ASSIGN_OR_RETURN(Graph best,
                      OptimizeAroundStandIns(draft, Enclose(draft, source),
                                             std::move(pipeline)));
  Parts parts{std::move(best)};
  Block body = std::exchange(parts.graph.body(), {});
  if (auto* state = body.empty() ? nullptr : body.front().As<State>()) {
    while (hoist && !state->body.empty() && state->body[0].As<Tasklet>()) {
      parts.uniform.push_back(std::move(state->body.front()));
      state->body.erase(state->body.begin());
    }
  }
  parts.code = Flatten(parts.graph, std::move(body), draft.tables);
  return parts;
}

// Whether it costs more than to compare its inputs with their last values.
bool IsWorthCaching(const Graph& graph, const Block& uniform) {
  return std::any_of(uniform.begin(), uniform.end(), [&](const Node& node) {
    const std::vector<ExprId> terms = graph.exprs().PostOrder(Roots(node));
    return std::any_of(terms.begin(), terms.end(), [&](ExprId id) {
      return IsFunction(graph.exprs()[id].op);
    });
  });
}

absl::StatusOr<Parts> BestParts(const Draft& draft, const Block& source,
                                Role role) {
  // A guard prints each formula twice, which only speed can justify.
  if (role == Role::kOther || draft.for_arbor()) {
    return Optimize(draft, source, /*guard=*/role != Role::kOther,
                    /*hoist=*/false);
  }
  std::optional<Parts> best;
  for (const bool guard : {false, true}) {
    MF_ASSIGN_OR_RETURN(Parts parts,
                        Optimize(draft, source, guard, /*hoist=*/true));
    if (!parts.uniform.empty() && !IsWorthCaching(parts.graph, parts.uniform)) {
      MF_ASSIGN_OR_RETURN(parts,
                          Optimize(draft, source, guard, /*hoist=*/false));
    }
    if (!best || ScalarCost(parts.graph, parts.code) <
                     kGuardedShare * ScalarCost(best->graph, best->code)) {
      best = std::move(parts);
    }
  }
  return *std::move(best);
}

// dt, and the hoisted terms that are made of it.
absl::flat_hash_set<DataId> TimeSteps(const Graph& graph,
                                      const Block& uniform) {
  absl::flat_hash_set<DataId> steps;
  if (const auto dt = graph.FindData("dt")) steps.insert(*dt);
  for (const Node& node : uniform) {
    for (const Store& store : node.As<Tasklet>()->stores) {
      if (ReadsAny(graph, store.value, steps)) steps.insert(store.target.data);
    }
  }
  return steps;
}

// if (flag != 1) { check; flag = 1 }
Node Once(Graph& graph, const Memlet& flag, Node check) {
  Branch once{lowering::Unequal({graph.exprs(), graph.Load(flag)}, 1).id()};
  once.then_body.push_back(std::move(check));
  once.then_body.push_back(StoreNode({flag, graph.exprs().Real(1)}));
  return {std::move(once)};
}

// if (!ready || input != seen || ...) { uniform; seen = input; ready = 1 }
Node Cache(Routine& routine, Block uniform) {
  Graph& graph = routine.graph;
  Tasklet remember;
  lowering::Sparse stale;
  const auto watch = [&](absl::string_view name, ExprId value) {
    const DataId seen = AddScalar(graph, name, DataType::kFloat64, nullptr);
    const Term differs = Call(Op::kNe, Term(graph.exprs(), graph.Load(seen)),
                              Term(graph.exprs(), value));
    stale = stale ? lowering::Or(*stale, differs) : differs;
    remember.stores.push_back({{seen}, value});
  };
  watch("cached.is", graph.exprs().Real(1));
  for (const auto& [input, at] : lowering::AnalyzeFlow(graph, uniform).inputs) {
    watch("cached." + WantedName(graph, graph.data(input).name),
          graph.Load(input));
  }
  uniform.push_back({std::move(remember)});
  for (const DataId data : WrittenData(uniform)) routine.cached.insert(data);
  return {Branch{stale->id(), std::move(uniform)}};
}

// NEURON's own exp has the guards that lowering spells out.
ExprId WithoutExpGuard(ExprPool& exprs, ExprId original, ExprId id) {
  const Expr& expr = exprs[id];
  if (IsClampedExp(exprs, exprs[original])) return expr.operands[2];
  if (expr.op != Op::kExp && expr.op != Op::kExpm1) return id;
  return exprs.Make(expr.op, {Unclamped(exprs, expr.operands[0])});
}

// Rewrites one operation, whose operands are rewritten already.
class Dialect {
 public:
  Dialect(ExprPool& exprs, bool for_arbor)
      : exprs_(exprs), for_arbor_(for_arbor) {}

  Term Rewrite(Term term) const {
    const Expr& expr = exprs_[term.id()];
    if (IsLeaf(expr.op)) return term;
    const Term a(exprs_, expr.operands.front());
    const Term b(exprs_, expr.operands[expr.operands.size() > 1 ? 1 : 0]);
    const Term c(exprs_, expr.operands.back());
    switch (expr.op) {
      case Op::kSelect:
        return Choice(a, b, c);
      case Op::kNot:
        return Negation(a);
      case Op::kMulAdd:
        return Rewrite(a * b + c);
      case Op::kAdd:
        if (const auto x = Negated(b)) return a - *x;
        return Negated(a) ? b - *Negated(a) : term;
      case Op::kSub:
        return Negated(b) ? a + *Negated(b) : term;
      case Op::kMul:
        if (Number(b) == -1) return -a;
        return Number(a) == -1 ? -b : term;
      case Op::kCast:
        if (!IsFloat(expr.type)) return term;
        return a.type() == DataType::kBool ? lowering::AsNumber(a)
                                           : Truncation(term, exprs_[a.id()]);
      default:
        return for_arbor_ ? ForArbor(term, a, b) : ForNeuron(term, a, b);
    }
  }

  bool Has(const Expr& expr) const {
    if (expr.op == Op::kLoad || expr.op == Op::kSymbol) return true;
    if (expr.type != DataType::kBool && expr.type != DataType::kFloat64) {
      return false;
    }
    if (!for_arbor_ || (!IsFunction(expr.op) && expr.op != Op::kMulAdd))
      return expr.op != Op::kCast;
    return expr.op == Op::kSqrt || expr.op == Op::kExp ||
           expr.op == Op::kExprelr || expr.op == Op::kLog ||
           expr.op == Op::kSin || expr.op == Op::kCos || expr.op == Op::kTanh;
  }

 private:
  std::optional<double> Number(Term term) const {
    const std::optional<Value> value = exprs_.AsConstant(term.id());
    return value && IsFloat(value->type()) ? std::optional(value->real())
                                           : std::nullopt;
  }

  // x, if `term` is -x.
  std::optional<Term> Negated(Term term) const {
    if (Number(term).value_or(0) < 0) return term.Like(-*Number(term));
    const Expr& expr = exprs_[term.id()];
    if (expr.op != Op::kNeg) return std::nullopt;
    return Term(exprs_, expr.operands[0]);
  }

  Term Negation(Term condition) const {
    const Expr& expr = exprs_[condition.id()];
    if (expr.op == Op::kNot) return {exprs_, expr.operands[0]};
    if (expr.op != Op::kEq && expr.op != Op::kNe) return Not(condition);
    return {exprs_,
            exprs_.Make(expr.op == Op::kEq ? Op::kNe : Op::kEq, expr.operands)};
  }

  Term Choice(Term condition, Term yes, Term no) const {
    const Expr& test = exprs_[condition.id()];
    return test.op == Op::kNot ? Select({exprs_, test.operands[0]}, no, yes)
                               : Select(condition, yes, no);
  }

  Term Truncation(Term term, const Expr& whole) const {
    if (whole.op != Op::kCast) return term;
    const Term x(exprs_, whole.operands[0]);
    return Select(lowering::Less(x, 0), Call(Op::kCeil, x),
                  Call(Op::kFloor, x));
  }

  Term ForNeuron(Term term, Term a, Term b) const {
    switch (exprs_[term.id()].op) {
      case Op::kMin:
        return Select(Call(Op::kLt, a, b), a, b);
      case Op::kMax:
        return Select(Call(Op::kGt, a, b), a, b);
      case Op::kExprelr:
        return Select(lowering::Equal(1.0 + a, 1), a.Like(1),
                      a / Call(Op::kExpm1, a));
      default:
        return term;
    }
  }

  Term ForArbor(Term term, Term a, Term b) const {
    switch (const Op op = exprs_[term.id()].op) {
      case Op::kMin:
      case Op::kMax:
        // If either is NaN, ours yield the second operand and modcc's the
        // first.
        return Call(op, b, a);
      case Op::kExpm1:
        return a / Call(Op::kExprelr, a);
      case Op::kLog10:
        return Call(Op::kLog, a) * std::numbers::log10e;
      case Op::kPow:
        return Power(a, b);
      default:
        return term;
    }
  }

  Term Power(Term base, Term exponent) const {
    const double n = Number(exponent).value_or(0.5);
    if (n != std::round(n) || std::abs(n) > kMaxMultipliedPower) {
      return Call(Op::kExp, Call(Op::kLog, base) * exponent);
    }
    lowering::Sparse product = base.Like(1);
    for (int k = 0; k < std::abs(n); ++k) {
      product = lowering::Times(product, base);
    }
    return n < 0 ? 1.0 / *product : *product;
  }

  ExprPool& exprs_;
  const bool for_arbor_;
};

// The line of `source` that has such an operation, or else `fallback`.
SourceLocation Locate(const Graph& graph, const Block& source, Op op,
                      const SourceLocation& fallback) {
  SourceLocation found;
  ForEachNode(source, [&](const Node& node) {
    for (const ExprId id : graph.exprs().PostOrder(Roots(node))) {
      const Op own = graph.exprs()[id].op;
      const bool truncates = op == Op::kCeil && own == Op::kCast;
      if (!found.known() && (own == op || truncates)) found = node.location;
    }
  });
  return found.known() ? found : fallback;
}

absl::Status CheckExpressible(const Draft& draft, const Block& source,
                              const Routine& routine, const Dialect& dialect) {
  absl::Status status;
  const auto refuse = [&](const SourceLocation& location,
                          absl::string_view what) {
    status.Update(absl::InvalidArgumentError(ToString(Diagnostic{
        Severity::kError, location,
        absl::StrCat("cannot merge: this needs ", what, ", which ",
                     draft.for_arbor() ? "modcc" : "nocmodl", " does not have"),
        "leave this file out, and use it beside the merged one"})));
  };
  ForEachNode(routine.code, [&](const Node& node) {
    if (node.As<While>() != nullptr && draft.for_arbor()) {
      refuse(node.location, "a loop");
    } else if (node.As<Loop>() != nullptr) {
      status.Update(absl::InternalError("a pass has made a counted loop"));
    }
    for (const ExprId id : routine.graph.exprs().PostOrder(Roots(node))) {
      const Expr& expr = routine.graph.exprs()[id];
      if (dialect.Has(expr) || !status.ok()) continue;
      refuse(Locate(draft.graph, source, expr.op, node.location),
             absl::StrCat("the operation '", Name(expr.op), "'"));
    }
  });
  return status;
}

// Brings `block` into the form that Routine promises.
void Normalize(Graph& graph, Block& block) {
  Block result;
  for (Node& node : block) {
    for (Block* body : Bodies(node)) Normalize(graph, *body);
    if (auto* loop = node.As<While>()) {
      const DataId again = AddScalar(graph, "again", DataType::kBool, nullptr);
      result.push_back(
          StoreNode({{again}, loop->condition, false, node.location}));
      loop->body.push_back(result.back());
      loop->condition = graph.Load(again);
    } else if (auto* tasklet = node.As<Tasklet>()) {
      std::map<DataId, int> stores_left;
      for (const Store& store : tasklet->stores) {
        ++stores_left[store.target.data];
      }
      std::erase_if(tasklet->stores, [&](const Store& store) {
        return --stores_left[store.target.data] > 0 ||
               store.value == graph.Load(store.target);
      });
      if (tasklet->stores.empty()) continue;
    }
    result.push_back(std::move(node));
  }
  block = std::move(result);
}

// NMODL's LOCALs do not start at zero.
void ClearLocals(Routine& routine) {
  Graph& graph = routine.graph;
  Tasklet clear;
  for (const auto& [data, location] :
       lowering::AnalyzeFlow(graph, routine.code).inputs) {
    const Data& local = graph.data(data);
    if (local.storage == Storage::kArgument || routine.cached.contains(data)) {
      continue;
    }
    clear.stores.push_back(
        {{data}, graph.exprs().Constant(Value::Zero(local.type))});
  }
  if (!clear.stores.empty()) {
    routine.code.insert(routine.code.begin(), {std::move(clear)});
  }
}

}  // namespace

absl::StatusOr<Routine> MakeRoutine(const Draft& draft, const Block& source,
                                    Role role) {
  MF_ASSIGN_OR_RETURN(Parts parts, BestParts(draft, source, role));
  const absl::flat_hash_set<DataId> steps =
      TimeSteps(parts.graph, parts.uniform);
  Routine routine{std::move(parts.graph)};
  if (!parts.uniform.empty()) {
    Node check = Cache(routine, std::move(parts.uniform));
    routine.code.push_back(
        role == Role::kStates
            ? Once(routine.graph, draft.cache_is_checked, std::move(check))
            : std::move(check));
  }
  Extend(routine.code, std::move(parts.code));

  ExprPool& exprs = routine.graph.exprs();
  if (!draft.for_arbor()) {
    RewriteExprs(routine.graph, absl::MakeSpan(routine.code),
                 [&](ExprId original, ExprId id) {
                   return WithoutExpGuard(exprs, original, id);
                 });
    if (role == Role::kStates && draft.options.math == MathMode::kFast) {
      ExpandShortSteps(routine.graph, routine.code, steps);
    }
  }
  const Dialect dialect(exprs, draft.for_arbor());
  RewriteExprs(routine.graph, absl::MakeSpan(routine.code),
               [&](ExprId /*original*/, ExprId id) {
                 return dialect.Rewrite({exprs, id}).id();
               });
  MF_RETURN_IF_ERROR(CheckExpressible(draft, source, routine, dialect));
  Normalize(routine.graph, routine.code);
  ClearLocals(routine);
  return routine;
}

}  // namespace mechfuse::merge
