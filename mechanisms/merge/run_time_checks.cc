#include "mechfuse/mechanisms/merge/run_time_checks.h"

#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/merge/statement_writer.h"
#include "mechfuse/mechanisms/nmodl/methods.h"

namespace mechfuse::merge {
namespace {

// The first SOLVE that NEURON would take otherwise under `secondorder`.
SourceLocation FirstOrderSolve(const Mechanism& member) {
  const nmodl::Module& module = *member.module;
  SourceLocation first;
  for (const nmodl::Block& block : module.program.blocks) {
    nmodl::ForEachStatement(block.body, [&](const nmodl::Statement& line) {
      const auto* solve = std::get_if<nmodl::Solve>(&line.node);
      if (solve == nullptr || first.known() ||
          MethodOf(*solve) == nmodl::Method::kCnexp) {
        return;
      }
      const nmodl::BlockKind kind = module.FindBlock(solve->block.text)->kind;
      if (kind == nmodl::BlockKind::kDerivative ||
          kind == nmodl::BlockKind::kKinetic) {
        first = line.location;
      }
    });
  }
  return first;
}

void AddLines(std::vector<std::string>& lines,
              const std::vector<std::string>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

}  // namespace

std::string Abort(absl::string_view message) {
  return absl::StrCat("prterr(\"", message, "\")");
}

void GuardSecondOrder(absl::Span<const Mechanism> members, Draft& draft,
                      Guards& guards) {
  SourceLocation solve;
  for (const Mechanism& member : members) {
    if (member.semantics == Semantics::kNeuron && !solve.known()) {
      solve = FirstOrderSolve(member);
    }
  }
  if (!solve.known()) return;
  const std::string probe = draft.names.TakeForState("order_probe");
  draft.declarations.push_back(
      {.name = probe, .section = nmodl::Section::kState});
  guards.derivative_name = draft.names.Take("probe_order");
  guards.derivative = {": It gains dt, and twice that under secondorder.",
                       probe + "' = 1"};
  // In BREAKPOINT, nocmodl would write broken code for CVODE.
  guards.states.push_back(
      absl::StrCat("SOLVE ", guards.derivative_name, " METHOD euler"));
  AddLines(
      guards.states,
      {absl::StrCat("if (", probe, "/dt > 1.5) {"), "    " + probe + " = 0",
       "    " + Abort(absl::StrCat(
                    Cite(solve), ": the merged '", draft.options.name,
                    "' takes this SOLVE only with secondorder = 0; set "
                    "that, or leave this file out of the merge")),
       "}", probe + " = 0"});
}

void GuardConcentration(const std::string& concentration, bool may_precede,
                        Draft& draft, Guards& guards) {
  const auto declare = [&](absl::string_view stem) {
    return draft.declarations
        .emplace_back(Declaration{
            .name = draft.names.Take(absl::StrCat(stem, "_", concentration))})
        .name;
  };
  const std::string seen = declare("seen");
  const std::string moved = declare("moved");
  const std::string is_on = declare("check");
  draft.declarations.back() = {.name = is_on,
                               .section = nmodl::Section::kParameter,
                               .visibility = nmodl::Visibility::kGlobal,
                               .value = 1};
  const std::string abort = Abort(absl::StrCat(
      "the merged '", draft.options.name, "' may read ", concentration,
      " at another moment than its members did, as something else changes it; "
      "merge again with its writer, or with that file in the same folder; if "
      "no mechanism writes it, set ",
      is_on, "_", draft.options.name, " = 0"));

  // A script may change it once. A mechanism does so in INITIAL, or in step
  // after step.
  std::string latest = concentration;
  AddLines(guards.initial, {absl::StrCat(seen, " = ", concentration),
                            moved + (may_precede ? " = -1" : " = 1")});
  if (may_precede) {
    latest = declare("latest");
    AddLines(guards.currents,
             {absl::StrCat(latest, " = ", concentration),
              absl::StrCat("if (", moved, " < 0) {"), "    " + moved + " = 0",
              absl::StrCat("    if (", latest, " != ", seen, " && ", is_on,
                           " != 0) {"),
              "        " + abort, "    }", "}"});
  }
  AddLines(guards.states,
           {absl::StrCat("if (", latest, " == ", seen, ") {"),
            "    " + moved + " = 0",
            absl::StrCat("} else if (", moved, " > 0 && ", is_on, " != 0) {"),
            "    " + abort, "} else {", "    " + moved + " = 1", "}",
            absl::StrCat(seen, " = ", concentration)});
}

}  // namespace mechfuse::merge
