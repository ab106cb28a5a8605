#include "mechfuse/mechanisms/nmodl/methods.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "mechfuse/mechanisms/nmodl/cursor.h"

namespace mechfuse::nmodl {
namespace {

constexpr char kUnsupportedMethods[] =
    "adams adeuler adrunge clsoda gear heun matexp seidel simplex";

absl::string_view MethodsFor(BlockKind kind, bool steady_state) {
  switch (kind) {
    case BlockKind::kDerivative:
      return steady_state ? "derivimplicit sparse"
                          : "cnexp derivimplicit euler runge sparse stochastic "
                            "after_cvode cvode_t cvode_t_v";
    case BlockKind::kKinetic:
      return steady_state ? "sparse" : "sparse euler runge";
    case BlockKind::kLinear:
      return steady_state ? "" : "simeq sparse";
    case BlockKind::kNonlinear:
      return steady_state ? "" : "newton";
    case BlockKind::kProcedure:
      return steady_state ? "" : "after_cvode cvode_t cvode_t_v";
    default:
      return "";
  }
}

bool HasDifferentialEquations(const Block& block) {
  return block.kind == BlockKind::kKinetic ||
         std::any_of(block.body.begin(), block.body.end(),
                     [](const Statement& statement) {
                       const auto* assignment =
                           std::get_if<Assignment>(&statement.node);
                       return assignment != nullptr &&
                              assignment->target.kind ==
                                  ExpressionKind::kDerivative;
                     });
}

}  // namespace

void CheckMethod(const Solve& solve, const Block& target, Reporter& reporter) {
  if (MethodsFor(target.kind, false).empty() || !target.arguments.empty()) {
    reporter.Error(
        solve.block.location,
        absl::StrCat(Quote(solve.block.text), " cannot be solved"),
        "SOLVE takes a DERIVATIVE, KINETIC, LINEAR or NONLINEAR block, "
        "or a PROCEDURE without arguments");
    return;
  }
  if (!solve.method) {
    if (HasDifferentialEquations(target)) {
      reporter.NotInArbor(solve.block.location, "SOLVE without a METHOD");
    }
    return;
  }
  const auto& [method, location] = *solve.method;
  const absl::string_view methods = MethodsFor(target.kind, solve.steady_state);
  const std::string choices =
      methods.empty()
          ? "write SOLVE and the name alone"
          : absl::StrCat("choose from ",
                         absl::StrReplaceAll(methods, {{" ", ", "}}));
  const std::string written =
      absl::StrCat(solve.steady_state ? "STEADYSTATE " : "METHOD ", method);
  if (IsOneOf(method, kUnsupportedMethods)) {
    reporter.Unsupported(location, written, choices);
  } else if (!IsOneOf(method, methods)) {
    reporter.Error(location,
                   absl::StrCat(written, " cannot solve a ",
                                Keyword(target.kind), " block"),
                   SuggestWord(method, methods, choices));
  }
  if (!IsOneOf(method, "cnexp sparse stochastic")) {
    reporter.NotInArbor(location, written);
  }
  if (method == "stochastic" ||
      (method == "sparse" && target.kind != BlockKind::kKinetic)) {
    reporter.NotInNeuron(
        location,
        absl::StrCat(written, " for a ", Keyword(target.kind), " block"));
  }
}

}  // namespace mechfuse::nmodl
