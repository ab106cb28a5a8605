#include "mechfuse/mechanisms/merge/neighbours.h"

#include <optional>
#include <system_error>
#include <variant>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/lowering/mod_files.h"
#include "mechfuse/mechanisms/merge/eligibility.h"
#include "mechfuse/mechanisms/nmodl/effects.h"
#include "mechfuse/mechanisms/nmodl/reader.h"

namespace mechfuse {
namespace merge {
namespace {

// NEURON runs the writers of concentrations first, the last loaded foremost,
// and then the others as they were loaded.
struct Turn {
  std::string file;
  bool leads = false;

  bool Precedes(const Turn& other) const {
    if (leads != other.leads) return leads;
    return leads ? SortsBefore(other.file, file)
                 : SortsBefore(file, other.file);
  }
};

// What a file's USEION lines say, which even one that does not load has.
struct Party {
  explicit Party(const nmodl::Module& source)
      : module(source), turn{std::filesystem::path(source.file).filename()} {
    has_currents = !module.program.interface.nonspecific_currents.empty();
    for (const nmodl::IonUse& use : module.program.interface.ions) {
      const std::string& ion = use.ion.text;
      for (const nmodl::Identifier& name : use.reads) reads.insert(name.text);
      for (const nmodl::Identifier& name : use.writes) {
        if (name.text == "i" + ion) {
          currents.insert(name.text);
          has_currents = true;
          continue;
        }
        writes.insert(name.text);
        if (name.text == "e" + ion) {
          reversals.insert(name.text);
        } else {
          moved_reversals.insert("e" + ion);
          turn.leads = true;
        }
      }
    }
  }

  bool MentionsInInitial(const std::string& name) const {
    const nmodl::Block* block = module.FindBlock(nmodl::BlockKind::kInitial);
    return block != nullptr &&
           nmodl::FirstMention(nmodl::BlocksReachedFrom(module, {block}), name)
               .known();
  }

  // Whether `code`, or a block that it calls, names the variable. What it only
  // solves runs later, with the states.
  template <typename Code>
  bool Mentions(const Code& code, const std::string& name) const {
    bool found = false;
    std::vector<const nmodl::Block*> callees;
    ForEachSubexpression(code, [&](const nmodl::Expression& part) {
      found |= part.name == name;
      if (const auto* callee = module.FindBlock(part.name)) {
        callees.push_back(callee);
      }
    });
    return found ||
           FirstMention(BlocksReachedFrom(module, callees), name).known();
  }

  bool MentionsWithCurrents(const std::string& name) const {
    const nmodl::Block* block = module.FindBlock(nmodl::BlockKind::kBreakpoint);
    return has_currents && block != nullptr && Mentions(block->body, name);
  }

  // Whether the currents may use the value that the variable comes with. They
  // do not if BREAKPOINT first sets it outright.
  bool ReadsWithCurrents(const std::string& name) const {
    const nmodl::Block* block = module.FindBlock(nmodl::BlockKind::kBreakpoint);
    if (!has_currents || block == nullptr) return false;
    for (const nmodl::Statement& statement : block->body) {
      const auto* set = std::get_if<nmodl::Assignment>(&statement.node);
      if (set != nullptr && set->target.name == name) {
        return Mentions(set->value, name);
      }
      if (Mentions(nmodl::Body{statement}, name)) return true;
    }
    return false;
  }

  const nmodl::Module& module;
  Turn turn;
  bool has_currents;
  std::set<std::string> reads;
  std::set<std::string> currents;
  std::set<std::string> writes;  // Concentrations and `reversals`.
  std::set<std::string> reversals;
  std::set<std::string> moved_reversals;  // By a written concentration.
};

// A variable whose value, for one of the two, depends on which runs first.
std::optional<std::string> Exchanged(const Party& member, const Party& other,
                                     const IonMentions& mentions) {
  for (const std::string& name : member.reads) {
    if (other.reversals.contains(name) ||
        (other.writes.contains(name) &&
         (mentions.outside_breakpoint.contains(name) ||
          other.MentionsWithCurrents(name))) ||
        (other.moved_reversals.contains(name) &&
         mentions.in_initial.contains(name) &&
         member.MentionsInInitial(name))) {
      return name;
    }
  }
  for (const std::string& name : other.reads) {
    if (member.writes.contains(name) ||
        (member.moved_reversals.contains(name) &&
         other.MentionsInInitial(name)) ||
        (member.currents.contains(name) && other.ReadsWithCurrents(name))) {
      return name;
    }
  }
  return std::nullopt;
}

SourceLocation DeclarationOf(const nmodl::Module& module,
                             const std::string& name) {
  const nmodl::Variable* variable = module.FindVariable(name);
  return variable == nullptr ? SourceLocation() : variable->location;
}

}  // namespace

std::set<std::string> CheckNeighbours(absl::Span<const Mechanism> members,
                                      const MergeOptions& options,
                                      const IonMentions& mentions,
                                      std::vector<Diagnostic>& diagnostics) {
  Turn merged{options.file.empty() ? options.name + ".mod"
                                   : options.file.filename().string()};
  std::vector<Party> parties;
  std::set<std::string> written_here;
  for (const Mechanism& member : members) {
    const Party& party = parties.emplace_back(*member.module);
    merged.leads |= party.turn.leads;
    written_here.insert(party.writes.begin(), party.writes.end());
  }
  std::set<std::string> written_elsewhere;
  for (const std::filesystem::path& file : options.neighbours) {
    const nmodl::Module module = nmodl::ReadFile(file);
    const Party other(module);
    // Two writers of one variable are alternatives, and share no section.
    if (absl::c_any_of(other.writes, [&](const std::string& name) {
          return written_here.contains(name);
        })) {
      continue;
    }
    written_elsewhere.insert(other.writes.begin(), other.writes.end());
    for (size_t k = 0; k < members.size(); ++k) {
      const bool was_first = parties[k].turn.Precedes(other.turn);
      const auto name = Exchanged(parties[k], other, mentions);
      if (!name || was_first == merged.Precedes(other.turn)) continue;
      const std::string rename =
          absl::StrCat("give the merged file a name that sorts ",
                       was_first == merged.leads ? "after '" : "before '",
                       other.turn.file, "', ");
      diagnostics.push_back(Refusal(
          members[k], DeclarationOf(parties[k].module, *name),
          absl::StrCat("it shares '", *name, "' with ", module.file,
                       ", which NEURON runs ", was_first ? "after" : "before",
                       " it, but would run ", was_first ? "before" : "after",
                       " '", merged.file, "'"),
          absl::StrCat(merged.leads == other.turn.leads ? rename : "",
                       "merge that file too, or move it to another folder if "
                       "no section has both")));
    }
  }
  return written_elsewhere;
}

}  // namespace merge

std::vector<std::filesystem::path> NeighboursOf(
    absl::Span<const Mechanism> members, const std::filesystem::path& output) {
  namespace fs = std::filesystem;
  std::vector<fs::path> own;
  for (const Mechanism& member : members) own.emplace_back(member.file);
  if (!output.empty()) own.push_back(output);
  std::set<fs::path> folders;
  for (const fs::path& file : own) {
    folders.insert(file.has_parent_path() ? file.parent_path() : ".");
  }
  std::vector<fs::path> neighbours;
  for (const fs::path& folder : folders) {
    // The output's folder may have no .mod file yet.
    for (const fs::path& file :
         FindModFiles({folder}).value_or(std::vector<fs::path>())) {
      // A copy of a member, as in a folder for nrnivmodl, is that member.
      std::error_code ignored;
      if (fs::is_regular_file(file, ignored) &&
          absl::c_none_of(own, [&](const fs::path& one) {
            return one.filename() == file.filename();
          })) {
        neighbours.push_back(file);
      }
    }
  }
  return neighbours;
}

}  // namespace mechfuse
