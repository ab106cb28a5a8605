#include "mechfuse/mechanisms/merge/file_writer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/merge/expression_printer.h"
#include "mechfuse/mechanisms/merge/neighbours.h"
#include "mechfuse/mechanisms/merge/run_time_checks.h"
#include "mechfuse/mechanisms/merge/statement_writer.h"

namespace mechfuse::merge {
namespace {

using Lines = std::vector<std::string>;
using nmodl::Section;
using nmodl::Visibility;

constexpr size_t kWidth = 92;

// The series is exact to rounding where the difference is not.
constexpr char kExpm1Body[] = R"((x) {
    if (fabs(x) < 0.0625) {
        exp_minus_one = x + x*x*(1/2 + x*(1/6 + x*(1/24 + x*(1/120 + x*(1/720
            + x*(1/5040 + x*(1/40320 + x*(1/362880))))))))
    } else {
        exp_minus_one = exp(x) - 1
    }
}
)";

void Append(Lines& lines, const Lines& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

// "KEYWORD a, b, c" over several lines: each a statement if `repeats`.
Lines List(absl::string_view keyword, const Lines& names, bool repeats) {
  Lines lines;
  for (const std::string& name : names) {
    if (!lines.empty() && lines.back().size() + name.size() < kWidth) {
      absl::StrAppend(&lines.back(), ", ", name);
    } else if (lines.empty() || repeats) {
      lines.push_back(absl::StrCat(keyword, " ", name));
    } else {
      lines.back() += ',';
      lines.push_back(std::string(keyword.size() + 1, ' ') + name);
    }
  }
  return lines;
}

std::string Braced(absl::string_view heading, const Lines& lines) {
  std::string text = absl::StrCat("\n", heading, " {\n");
  for (const std::string& line : lines) {
    absl::StrAppend(&text, line.empty() ? "" : "    ", line, "\n");
  }
  return text + "}\n";
}

class FileWriter {
 public:
  FileWriter(Draft draft, std::vector<Diagnostic>& diagnostics)
      : draft_(std::move(draft)), diagnostics_(diagnostics) {
    draft_.names.Reserve(kExpm1Function);
    advance_ = draft_.names.Take("advance_states");
  }

  absl::StatusOr<MergedFile> Run(absl::Span<const Mechanism> members) && {
    MF_ASSIGN_OR_RETURN(const std::string blocks, Blocks(members));
    for (const auto& [data, objection] : draft_.objections) {
      if (used_.contains(data)) diagnostics_.push_back(objection);
    }
    DeclareWhatIsUsed();
    RenameTableSwitches(members);
    return MergedFile{
        absl::StrCat(Preamble(members), Interface(), Declarations(), blocks),
        std::move(draft_.renamings)};
  }

 private:
  bool for_arbor() const { return draft_.for_arbor(); }

  // LOCALs may repeat from block to block, but nothing else may have their
  // names.
  absl::StatusOr<Statements> Write(const Block& source, Role role) {
    MF_ASSIGN_OR_RETURN(const Routine routine,
                        MakeRoutine(draft_, source, role));
    Names names = draft_.names;
    Statements statements = WriteStatements(draft_, source, routine, names);
    locals_.insert(statements.locals.begin(), statements.locals.end());
    for (const std::string& name : statements.cached) {
      draft_.names.Reserve(name);
      draft_.declarations.push_back(
          {.name = name, .visibility = Visibility::kGlobal});
    }
    for (const DataId data : Mentioned(routine.graph, routine.code)) {
      if (Index(data) >= draft_.graph.data_capacity()) continue;
      used_.insert(data);
      if (draft_.ion_arrays.contains(data) && role != Role::kCurrents) {
        const std::string& name = draft_.spellings.at(data);
        mentions_.outside_breakpoint.insert(name);
        if (role == Role::kOther) mentions_.in_initial.insert(name);
      }
      const auto flag = draft_.failure_flags.find(data);
      if (flag == draft_.failure_flags.end()) continue;
      const std::string& line = draft_.spellings.at(data);
      Append(statements.lines,
             {absl::StrCat("if (", line, " != 0) {"),
              absl::StrCat("    printf(\"", Cite({flag->second}),
                           ":%g: this statement has failed\\n\", ", line, ")"),
              "    " + Abort(absl::StrCat("the merged '", draft_.options.name,
                                          "' cannot go on")),
              "}"});
    }
    return statements;
  }

  // nocmodl takes one LOCAL statement, and modcc no list of several lines.
  Lines Body(const Statements& statements, const Lines& first = {}) const {
    Lines lines = List("LOCAL", statements.locals, for_arbor());
    lines.insert(for_arbor() ? lines.begin() : lines.end(), first.begin(),
                 first.end());
    if (!lines.empty() && !statements.lines.empty()) lines.emplace_back();
    Append(lines, statements.lines);
    return lines;
  }

  Guards MakeGuards(absl::Span<const Mechanism> members, bool advances) {
    Guards guards;
    if (for_arbor()) return guards;
    for (const std::string& local : locals_) draft_.names.Reserve(local);
    if (advances) GuardSecondOrder(members, draft_, guards);
    const std::set<std::string> checked =
        CheckNeighbours(members, draft_.options, mentions_, diagnostics_);
    for (const auto& [data, by_writer] : draft_.outside_concentrations) {
      const std::string& name = draft_.spellings.at(data);
      // Without currents, NEURON runs BREAKPOINT with the states.
      const bool may_precede = !by_writer && !draft_.written_currents.empty();
      if (mentions_.outside_breakpoint.contains(name) &&
          (may_precede || !checked.contains(name))) {
        GuardConcentration(name, may_precede, draft_, guards);
      }
    }
    return guards;
  }

  absl::StatusOr<std::string> Blocks(absl::Span<const Mechanism> members) {
    const std::string v_before = draft_.names.Take("v_now");
    MF_ASSIGN_OR_RETURN(Statements states, Write(draft_.states, Role::kStates));
    if (used_.contains(draft_.cache_is_checked.data)) {
      draft_.currents.push_back(
          StoreNode({draft_.cache_is_checked, draft_.graph.exprs().Real(0)}));
    }
    MF_ASSIGN_OR_RETURN(Statements currents,
                        Write(draft_.currents, Role::kCurrents));
    MF_ASSIGN_OR_RETURN(Statements initial,
                        Write(draft_.initial, Role::kOther));
    const Guards guards = MakeGuards(members, !states.lines.empty());
    states.lines.insert(states.lines.begin(), guards.states.begin(),
                        guards.states.end());
    Append(currents.lines, guards.currents);
    Append(initial.lines, guards.initial);
    if (for_arbor()) {
      AssignArborCurrents(v_before, currents);
    } else {
      StateConductances(currents);
    }
    const bool advances = !states.lines.empty();
    std::string text = absl::StrCat(
        Braced("INITIAL", Body(initial)),
        Braced(
            "BREAKPOINT",
            Body(currents, advances ? Lines{"SOLVE " + advance_} : Lines{})));
    if (advances) {
      // modcc shows v and the ions to no PROCEDURE.
      absl::StrAppend(
          &text,
          "\n: One time step of all states, by each member's own method.",
          Braced(for_arbor() ? "DERIVATIVE " + advance_
                             : absl::StrCat("PROCEDURE ", advance_, "()"),
                 Body(states)));
    }
    if (!guards.derivative.empty()) {
      text += Braced("DERIVATIVE " + guards.derivative_name, guards.derivative);
    }
    for (const Table& table : draft_.tables) {
      MF_ASSIGN_OR_RETURN(const std::string procedure, Procedure(table));
      text += procedure;
    }
    if (absl::StrContains(text, absl::StrCat(kExpm1Function, "("))) {
      absl::StrAppend(&text, "\nFUNCTION ", kExpm1Function, kExpm1Body);
    }
    return text;
  }

  void StateConductances(Statements& currents) const {
    if (draft_.conductances.empty()) return;
    Append(currents.lines, {"",
                            ": The members' own. With them, a thread-safe file "
                            "runs this block once."});
    for (const auto& [ion, sum] : draft_.conductances) {
      currents.lines.push_back(
          absl::StrCat("CONDUCTANCE ", draft_.spellings.at(sum.data),
                       ion.empty() ? "" : " USEION ", ion));
    }
  }

  void AssignArborCurrents(const std::string& v_now,
                           Statements& currents) const {
    if (draft_.written_currents.empty()) return;
    currents.locals.push_back(v_now);
    Append(currents.lines,
           {"",
            ": modcc takes the derivative by v of the next lines' text for the",
            ": conductance. The term that gives it the members' own is zero.",
            v_now + " = v"});
    std::string slope = absl::StrCat(
        " + ", draft_.spellings.at(draft_.conductances.front().sum.data),
        "*(v - ", v_now, ")");
    for (const Current& current : draft_.written_currents) {
      currents.lines.push_back(absl::StrCat(
          current.name, " = ", draft_.spellings.at(current.sum.data),
          std::exchange(slope, "")));
    }
  }

  absl::StatusOr<std::string> Procedure(const Table& table) {
    const auto from = WriteTerm(draft_, table.from);
    const auto to = WriteTerm(draft_, table.to);
    if (!from || !to) {
      diagnostics_.push_back(
          {Severity::kError, table.location,
           "cannot merge: the bounds of this TABLE are not plain arithmetic",
           "write them as numbers or parameters"});
    }
    const auto whole_names = [&](const std::vector<DataId>& variables) {
      Lines names;
      for (const DataId data : variables) {
        used_.insert(data);
        const std::string& name = draft_.spellings.at(data);
        names.push_back(name.substr(0, name.find('[')));
      }
      return names;
    };
    Lines heading = List("TABLE", whole_names(table.listed), false);
    if (heading.empty()) heading.emplace_back("TABLE");
    Append(heading, List("DEPEND", whole_names(table.depends), false));
    heading.push_back(absl::StrCat("FROM ", from.value_or(""), " TO ",
                                   to.value_or(""), " WITH ", table.intervals));
    for (const ExprId id :
         draft_.graph.exprs().PostOrder({table.from, table.to})) {
      const Expr& expr = draft_.graph.exprs()[id];
      if (expr.op == Op::kLoad) used_.insert(expr.data());
    }

    MF_ASSIGN_OR_RETURN(Statements body, Write(table.body, Role::kOther));
    const std::string& argument = draft_.spellings.at(table.argument.data);
    std::erase(body.locals, argument);
    return absl::StrCat(
        "\n: ", Cite(table.location),
        Braced(absl::StrCat("PROCEDURE ", table.name, "(", argument, ")"),
               Body(body, heading)));
  }

  void DeclareWhatIsUsed() {
    for (const auto& [data, declaration] : draft_.declarations_on_use) {
      if (used_.contains(data)) draft_.declarations.push_back(declaration);
    }
    for (const auto& [data, ion] : draft_.ion_arrays) {
      const std::string& name = draft_.spellings.at(data);
      IonUse& use = draft_.ions[ion];
      const bool is_written = use.writes.contains(name);
      if (used_.contains(data) && !is_written) use.reads.insert(name);
      if (for_arbor() && is_written) use.reads.erase(name);
      if (!for_arbor() && (is_written || use.reads.contains(name))) {
        draft_.declarations.push_back({.name = name});
      }
    }
    for (const Current& current : draft_.written_currents) {
      if (!for_arbor() && current.ion.empty()) {
        draft_.declarations.push_back({.name = current.name});
      }
    }
  }

  void RenameTableSwitches(absl::Span<const Mechanism> members) {
    for (const Mechanism& member : members) {
      if (std::any_of(draft_.tables.begin(), draft_.tables.end(),
                      [&](const Table& table) {
                        return member.module->sources.contains(
                            table.location.file);
                      })) {
        draft_.renamings.push_back({"usetable_" + member.name,
                                    "usetable_" + draft_.options.name,
                                    "one switch for all tables"});
      }
    }
  }

  std::string Preamble(absl::Span<const Mechanism> members) const {
    std::string text = absl::StrCat(
        ": Written by 'mechfuse merge' for ", for_arbor() ? "Arbor" : "NEURON",
        ", with ", Name(draft_.options.math),
        " math. Edit its sources and merge again.\n: Use '",
        draft_.options.name, "' in place of all of these",
        for_arbor() ? "" : ", with a fixed time step", ":\n:\n");
    for (const Mechanism& member : members) {
      absl::StrAppend(&text, ":   ", member.name, " (", Cite({member.file}),
                      member.semantics == draft_.options.simulator
                          ? ""
                          : absl::StrCat(", with the semantics '",
                                         Name(member.semantics), "'"),
                      ")\n");
    }
    text += ":\n";
    for (const absl::string_view row :
         absl::StrSplit(ToString(draft_.renamings), '\n', absl::SkipEmpty())) {
      absl::StrAppend(&text, ": ", row, "\n");
    }
    return text;
  }

  std::string Interface() const {
    Lines lines = {"SUFFIX " + draft_.options.name};
    for (const auto& [ion, use] : draft_.ions) {
      if (use.reads.empty() && use.writes.empty()) continue;
      lines.push_back(absl::StrCat(
          "USEION ", ion, use.reads.empty() ? "" : " READ ",
          absl::StrJoin(use.reads, ", "), use.writes.empty() ? "" : " WRITE ",
          absl::StrJoin(use.writes, ", "),
          use.valence ? " VALENCE " + WriteNumber(*use.valence) : ""));
    }
    for (const Current& current : draft_.written_currents) {
      if (current.ion.empty()) {
        lines.push_back("NONSPECIFIC_CURRENT " + current.name);
      }
    }
    for (const Visibility listed : {Visibility::kRange, Visibility::kGlobal}) {
      Lines names;
      for (const Declaration& declaration : draft_.declarations) {
        if (declaration.visibility == listed) names.push_back(declaration.name);
      }
      Append(lines, List(listed == Visibility::kRange ? "RANGE" : "GLOBAL",
                         names, /*repeats=*/true));
    }
    if (!for_arbor() && draft_.thread_safe) lines.emplace_back("THREADSAFE");
    return Braced("NEURON", lines);
  }

  // modcc takes few signs in a unit, and none of its keywords.
  bool CanWriteUnit(const std::string& unit) const {
    const bool is_plain = std::all_of(unit.begin(), unit.end(), [&](char c) {
      return absl::ascii_isalnum(c) || c == '/' || c == ' ' ||
             (!for_arbor() && (c == '-' || c == '.'));
    });
    return !unit.empty() && is_plain &&
           !(for_arbor() && absl::StrContains(unit, "min"));
  }

  Lines Entries(Section section) const {
    Lines lines;
    for (const Declaration& declaration : draft_.declarations) {
      if (declaration.section != section) continue;
      std::string& line = lines.emplace_back(declaration.name);
      if (declaration.length) {
        absl::StrAppend(&line, "[", *declaration.length, "]");
      } else if (section == Section::kParameter) {
        absl::StrAppend(&line, " = ", WriteNumber(declaration.value));
      }
      if (section == Section::kLocal) continue;
      if (CanWriteUnit(declaration.unit)) {
        absl::StrAppend(&line, " (", declaration.unit, ")");
      }
      if (declaration.location.known()) {
        line.resize(std::max(line.size() + 2, kWidth / 2), ' ');
        absl::StrAppend(&line, ": ", Cite(declaration.location));
      }
    }
    return lines;
  }

  std::string Declarations() const {
    std::string text;
    for (const auto& [section, keyword] :
         {std::pair(Section::kParameter, "PARAMETER"),
          std::pair(Section::kState, "STATE"),
          std::pair(Section::kAssigned, "ASSIGNED")}) {
      const Lines entries = Entries(section);
      if (!entries.empty()) text += Braced(keyword, entries);
    }
    const Lines locals = List("LOCAL", Entries(Section::kLocal), true);
    if (!locals.empty()) {
      absl::StrAppend(&text, "\n", absl::StrJoin(locals, "\n"), "\n");
    }
    return text;
  }

  Draft draft_;
  std::vector<Diagnostic>& diagnostics_;
  std::string advance_;
  std::set<DataId> used_;
  std::set<std::string> locals_;
  IonMentions mentions_;
};

}  // namespace

absl::StatusOr<MergedFile> WriteFile(Draft draft,
                                     absl::Span<const Mechanism> members,
                                     std::vector<Diagnostic>& diagnostics) {
  return FileWriter(std::move(draft), diagnostics).Run(members);
}

}  // namespace mechfuse::merge
