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

// The kinds of block are given by their keywords.
struct MethodTraits {
  absl::string_view name;
  Method method;
  absl::string_view steps;    // The blocks that it solves after METHOD.
  absl::string_view settles;  // And after STEADYSTATE.
  bool is_in_arbor = false;
};

constexpr MethodTraits kMethods[] = {
    {"cnexp", Method::kCnexp, "DERIVATIVE", "", true},
    {"derivimplicit", Method::kDerivimplicit, "DERIVATIVE", "DERIVATIVE"},
    {"simeq", Method::kSimeq, "LINEAR"},
    {"sparse", Method::kSparse, "DERIVATIVE KINETIC LINEAR",
     "DERIVATIVE KINETIC", true},
    {"euler", Method::kEuler, "DERIVATIVE KINETIC"},
    {"runge", Method::kRunge, "DERIVATIVE KINETIC"},
    {"stochastic", Method::kStochastic, "DERIVATIVE", "", true},
    {"newton", Method::kNewton, "NONLINEAR"},
    {"after_cvode", Method::kCvode, "DERIVATIVE PROCEDURE"},
    {"cvode_t", Method::kCvode, "DERIVATIVE PROCEDURE"},
    {"cvode_t_v", Method::kCvode, "DERIVATIVE PROCEDURE"},
};

MethodTraits TraitsOf(const Solve& solve) {
  for (const MethodTraits& row : kMethods) {
    if (solve.method && row.name == solve.method->text) return row;
  }
  return {"", Method::kNone};
}

// Their names, with spaces between.
std::string MethodsFor(BlockKind kind, bool steady_state) {
  std::string names;
  for (const MethodTraits& row : kMethods) {
    if (IsOneOf(Keyword(kind), steady_state ? row.settles : row.steps)) {
      absl::StrAppend(&names, names.empty() ? "" : " ", row.name);
    }
  }
  return names;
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

Method MethodOf(const Solve& solve) { return TraitsOf(solve).method; }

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
  const std::string methods = MethodsFor(target.kind, solve.steady_state);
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
  if (!TraitsOf(solve).is_in_arbor) {
    reporter.NotInArbor(location, written);
  }
  if (MethodOf(solve) == Method::kStochastic ||
      (MethodOf(solve) == Method::kSparse &&
       target.kind != BlockKind::kKinetic)) {
    reporter.NotInNeuron(
        location,
        absl::StrCat(written, " for a ", Keyword(target.kind), " block"));
  }
}

}  // namespace mechfuse::nmodl
