#include "mechfuse/mechanisms/merge/draft.h"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/phases.h"
#include "mechfuse/mechanisms/lowering/sharing.h"
#include "mechfuse/mechanisms/merge/current_sums.h"
#include "mechfuse/mechanisms/merge/declarations.h"
#include "mechfuse/mechanisms/merge/eligibility.h"
#include "mechfuse/mechanisms/merge/table_calls.h"
#include "mechfuse/transforms/rewrite.h"

namespace mechfuse::merge {
namespace {

using lowering::EntryPoint;
using lowering::Extend;
using lowering::Instance;
using lowering::Piece;
using lowering::Pieces;
using nmodl::IonQuantity;

constexpr double kSamePotential = 1e-9;  // mV

class Drafter {
 public:
  Drafter(lowering::Driver& driver, Draft& draft,
          std::vector<Diagnostic>& diagnostics)
      : driver_(driver),
        compartment_(driver.compartment()),
        graph_(compartment_.graph()),
        members_(driver.instances()),
        draft_(draft),
        diagnostics_(diagnostics),
        table_calls_(diagnostics) {}

  void Run() {
    draft_.cells = compartment_.cells();
    draft_.names.Reserve(draft_.options.name);
    for (Instance& member : members_) {
      DeclareIons(member, draft_);
      draft_.headings.push_back(
          member.module().program.interface.name.location);
      member.look_up_table = [this](lowering::Translator& caller,
                                    const nmodl::Block& callee, Term x) {
        return table_calls_.LookUp(caller, callee, x);
      };
      if (!draft_.for_arbor() && HasJumps(member)) {
        member.has_started = member.Auxiliary("has.started");
      }
    }
    lowering::Phases phases(driver_);
    const Term t = compartment_.LoadShared("t");
    Pieces initialization = phases.Initialization(t);
    Pieces currents = phases.Currents(t);
    Pieces states = phases.States(t);
    for (Instance& member : members_) {
      for (const Diagnostic& finding : member.diagnostics().all()) {
        if (finding.severity == Severity::kError) {
          diagnostics_.push_back(finding);
        }
      }
      for (Table& table : table_calls_.Of(member.mechanism())) {
        draft_.tables.push_back(std::move(table));
      }
    }
    const std::array whole = {Joined(initialization), Joined(currents),
                              Joined(states)};
    Block run;
    for (const Block& phase : whole) Extend(run, phase);
    Declare(run);
    if (draft_.for_arbor()) RefuseSharing(whole[0], whole[1], whole[2]);
    JoinInitial(std::move(initialization));
    JoinCurrents(std::move(currents));
    for (const Instance& member : members_) {
      if (!member.has_started) continue;
      const Memlet& flag = *member.has_started;
      draft_.initial.push_back(StoreNode({flag, graph_.exprs().Real(0)}));
      draft_.currents.push_back(StoreNode({flag, graph_.exprs().Real(1)}));
    }
    ForEachPiece(
        states, {EntryPoint::kStates}, [&](const Piece& piece, Block& code) {
          ForbidChangedReads(*piece.instance, code, /*sums_currents=*/false);
          Extend(draft_.states, std::move(code));
        });
    SpellTheRest();
    DeclareCacheCheck();
  }

 private:
  static bool HasJumps(Instance& member) {
    const nmodl::Block* step =
        member.module().FindBlock(nmodl::BlockKind::kBreakpoint);
    return step != nullptr &&
           member.effects().Of(*step).calls.contains("state_discontinuity");
  }

  // Visits the bodies of the members' maps for these entry points.
  static void ForEachPiece(
      Pieces& phase, absl::Span<const EntryPoint> entries,
      absl::FunctionRef<void(const Piece&, Block&)> visit) {
    for (Piece& piece : phase) {
      if (piece.instance == nullptr ||
          !absl::c_linear_search(entries, piece.entry)) {
        continue;
      }
      visit(piece,
            piece.code.front().As<State>()->body.front().As<Map>()->body);
    }
  }

  // `run` is all phases, in order.
  void Declare(const Block& run) {
    table_calls_.CheckIntact(graph_, run);
    driver_.Settle(run);
    for (const DataId data : table_calls_.shared()) {
      graph_.data(data).storage = Storage::kArgument;
    }
    for (Instance& member : members_) {
      for (const Memlet& variable :
           DeclareVariables(member, table_calls_.shared(), draft_)) {
        draft_.initial.push_back(StoreNode({variable, graph_.exprs().Real(0)}));
      }
    }
    for (Instance& member : members_) {
      table_calls_.CheckTiming(member, run, draft_.thread_safe);
    }
    for (Table& table : draft_.tables) {
      table.name = draft_.names.Take(table.name);
      draft_.AddBlockResult(table.argument, WantedNameOf(table.argument.data));
    }
  }

  // modcc's code has no way to compare its instances.
  void RefuseSharing(const Block& initial, const Block& currents,
                     const Block& states) {
    for (const Instance& member : members_) {
      for (const lowering::Sharing& sharing :
           lowering::FindSharing(member, initial, currents, states)) {
        diagnostics_.push_back(Refusal(member.mechanism(), sharing.location,
                                       sharing.problem, sharing.hint));
      }
    }
  }

  std::string WantedNameOf(DataId data) const {
    return WantedName(graph_, graph_.data(data).name);
  }

  void Replace(Block& code, DataId data, const Memlet& replacement) {
    Redirect(graph_, absl::MakeSpan(code), [&](const Memlet& memlet) {
      return memlet.data == data ? std::optional(replacement) : std::nullopt;
    });
  }

  // Raises `objection` if, after optimisation, `code` still reads `data`.
  void Forbid(Block& code, DataId data, Diagnostic objection) {
    const Memlet alias = compartment_.AddArray("forbidden", 1);
    Replace(code, data, alias);
    draft_.objections[alias.data] = std::move(objection);
  }

  // Where the member first uses `name`.
  static SourceLocation FirstUse(const Instance& member,
                                 const std::string& name) {
    std::vector<const nmodl::Block*> blocks;
    for (const nmodl::Block& block : member.module().program.blocks) {
      blocks.push_back(&block);
    }
    return nmodl::FirstMention(blocks, name);
  }

  void ForbidName(const Instance& member, Block& code, DataId data,
                  const std::string& name, absl::string_view reason,
                  absl::string_view hint = "") {
    Forbid(code, data,
           Refusal(member.mechanism(), FirstUse(member, name),
                   absl::StrCat("it reads '", name, "'", reason), hint));
  }

  // Forbids the shared values that the merged mechanism would see otherwise
  // than the member does.
  void ForbidChangedReads(const Instance& member, Block& code,
                          bool sums_currents) {
    if (draft_.for_arbor()) {
      ForbidName(member, code, compartment_.Shared("t").data, "t",
                 ", but Arbor does not tell mechanisms the time");
    }
    for (const nmodl::Variable& variable : member.module().variables) {
      if (!variable.ion) continue;
      const std::string ion =
          lowering::IonName(member.mechanism(), variable.ion->ion);
      if (const auto valence = graph_.FindData(ion + "_valence")) {
        Forbid(code, *valence,
               Refusal(member.mechanism(), variable.location,
                       absl::StrCat("it needs the valence of '", ion,
                                    "', which no file of the set states"),
                       "give the number after VALENCE"));
      }
      if (variable.ion->quantity == IonQuantity::kValence) continue;
      const Memlet array =
          member.ions().Array(member.mechanism(), *variable.ion);
      const bool is_written =
          draft_.ions[ion].writes.contains(compartment_.NameOf(array));
      if (draft_.for_arbor() && is_written) {
        ForbidName(member, code, array.data, variable.name,
                   ", which the set also writes, and modcc gives such a "
                   "mechanism its own share instead of the ion's value",
                   "keep the readers and the writers in separate files");
      } else if (sums_currents &&
                 variable.ion->quantity == IonQuantity::kCurrent) {
        ForbidName(member, code, array.data, variable.name,
                   " in BREAKPOINT, where it is the sum over only the "
                   "mechanisms that come earlier, and merging changes which");
      } else if (!draft_.for_arbor()) {
        NoteOrder(member, variable, array, is_written);
      }
    }
  }

  // NEURON runs a writer of concentrations ahead of all that it loaded before.
  void NoteOrder(const Instance& member, const nmodl::Variable& variable,
                 const Memlet& array, bool is_written) {
    const bool leads = std::any_of(draft_.ions.begin(), draft_.ions.end(),
                                   [](const auto& entry) {
                                     const auto& [ion, use] = entry;
                                     return use.writes.contains(ion + "i") ||
                                            use.writes.contains(ion + "o");
                                   });
    if (!leads || is_written ||
        !lowering::IsConcentration(variable.ion->quantity) ||
        !FirstUse(member, variable.name).known()) {
      return;
    }
    draft_.outside_concentrations[array.data] |= absl::c_any_of(
        member.module().variables, [](const nmodl::Variable& other) {
          return other.ion && other.ion->written &&
                 lowering::IsConcentration(other.ion->quantity);
        });
  }

  // Takes the additions to the compartment's sums out of `code`.
  static std::vector<Store> TakeAdditions(Block& code) {
    std::vector<Store> additions;
    std::erase_if(code, [&](const Node& node) {
      const auto* tasklet = node.As<Tasklet>();
      if (tasklet == nullptr || !tasklet->stores.front().accumulates) {
        return false;
      }
      additions.push_back(tasklet->stores.front());
      return true;
    });
    return additions;
  }

  // Each simulator repeats some entry points by itself: Arbor INITIAL, and
  // NEURON the currents. The other's members need the repetition written out.
  void JoinInitial(Pieces phase) {
    const bool for_arbor = draft_.for_arbor();
    const EntryPoint repeated =
        for_arbor ? EntryPoint::kCurrents : EntryPoint::kFirstInitial;
    ForEachPiece(phase, {EntryPoint::kInitial, repeated},
                 [&](const Piece& piece, Block& code) {
                   const Instance& member = *piece.instance;
                   TakeAdditions(code);
                   ForbidChangedReads(
                       member, code,
                       /*sums_currents=*/piece.entry == EntryPoint::kCurrents);
                   if (for_arbor) {
                     ForbidName(
                         member, code, compartment_.Shared("dt").data, "dt",
                         " while initialising, when Arbor has no time step");
                     CheckConcentrationsAreSet(member, code);
                   }
                   Extend(draft_.initial, std::move(code));
                 });
    if (for_arbor) return;
    for (const auto& [data, ion] : draft_.ion_arrays) {
      const std::string name = graph_.data(data).name;
      if (name == "e" + ion && !draft_.ions[ion].writes.contains(name)) {
        MakeNernstPrivate({data, {compartment_.cell().id()}}, ion);
      }
    }
  }

  void CheckConcentrationsAreSet(const Instance& member, const Block& initial) {
    const lowering::Flow flow = lowering::AnalyzeFlow(graph_, initial);
    for (const nmodl::Variable& state : member.module().variables) {
      if (!state.ion || state.kind != nmodl::VariableKind::kState ||
          !member.is_arbor()) {
        continue;
      }
      const DataId data = member.ElementOf(state).data;
      if (flow.inputs.contains(data) || !flow.always_written.contains(data)) {
        diagnostics_.push_back(
            Refusal(member.mechanism(), state.location,
                    absl::StrCat("Arbor starts the STATE '", state.name,
                                 "' at NaN, not at the ion's concentration"),
                    "set it first thing in INITIAL"));
      }
    }
  }

  // After each writer's INITIAL, NEURON recomputes the reversal potential. A
  // later member that reads it needs that done in between. It does so only
  // under an ion_style that has already applied the same equation.
  void MakeNernstPrivate(const Memlet& reversal, const std::string& ion) {
    const auto local = [&](absl::string_view stem) {
      return Memlet{graph_.AddData(
          {.name = absl::StrCat(stem, ion), .storage = Storage::kLocal})};
    };
    const Memlet copy = local("now.e");
    const Memlet departure = local("off.nernst.e");
    Replace(draft_.initial, reversal.data, copy);
    Block start;
    start.push_back(StoreNode({copy, graph_.Load(reversal)}));
    for (Node& node : draft_.initial) {
      auto* tasklet = node.As<Tasklet>();
      if (tasklet == nullptr || tasklet->stores.front().target != copy) {
        continue;
      }
      Store& store = tasklet->stores.front();
      const Term nernst(graph_.exprs(), store.value);
      if (start.size() == 1) {
        start.push_back(
            StoreNode({departure, Call(Op::kAbs, nernst - Load(reversal)).id(),
                       false, store.location}));
      }
      store.value =
          lowering::Select(lowering::AtMost(Load(departure), kSamePotential),
                           nernst, Load(copy))
              .id();
    }
    Extend(start, std::move(draft_.initial));
    draft_.initial = std::move(start);
  }

  Term Load(const Memlet& memlet) const {
    return {graph_.exprs(), graph_.Load(memlet)};
  }

  void JoinCurrents(Pieces phase) {
    CurrentSums sums(compartment_, draft_);
    ForEachPiece(phase, {EntryPoint::kCurrents},
                 [&](const Piece& piece, Block& code) {
                   const Instance& member = *piece.instance;
                   const std::vector<Store> additions = TakeAdditions(code);
                   if (!draft_.for_arbor()) CheckRepetition(member, code);
                   ForbidChangedReads(member, code, /*sums_currents=*/true);
                   Extend(draft_.currents, std::move(code));
                   sums.AddMember(additions);
                 });
    sums.Finish();
  }

  // NEURON runs BREAKPOINT once more than Arbor does. In a file that is not
  // thread-safe it also ignores CONDUCTANCE, and takes its own difference.
  void CheckRepetition(const Instance& member, const Block& code) {
    if (draft_.thread_safe && !member.is_arbor()) return;
    const auto refuse = [&](const SourceLocation& location,
                            absl::string_view reason) {
      diagnostics_.push_back(
          Refusal(member.mechanism(), location, reason,
                  draft_.thread_safe ? ""
                                     : "leave it out, or declare THREADSAFE "
                                       "the files that assign to a GLOBAL"));
    };
    const lowering::Flow flow =
        FlowWithLookUps(graph_, code, draft_.tables, /*act=*/true);
    for (const auto& [data, location] : flow.inputs) {
      if (graph_.data(data).storage == Storage::kArgument &&
          flow.written.contains(data) && !draft_.ion_arrays.contains(data) &&
          graph_.data(data).name != member.Qualify("failure.line")) {
        refuse(location,
               "its BREAKPOINT carries a value from one run to the next, and "
               "NEURON would run the merged one more often");
        return;
      }
    }
    if (draft_.thread_safe) return;
    const nmodl::Block* block =
        member.module().FindBlock(nmodl::BlockKind::kBreakpoint);
    if (block == nullptr) return;
    bool states_conductance = member.is_arbor();
    nmodl::ForEachStatement(block->body, [&](const nmodl::Statement& line) {
      states_conductance |=
          std::holds_alternative<nmodl::Conductance>(line.node);
    });
    if (states_conductance) {
      refuse(block->location,
             "it has a conductance of its own, which NEURON ignores in a file "
             "that is not thread-safe");
    }
  }

  // The simulator's variables, and those that lowering has added.
  void SpellTheRest() {
    for (const char* name : {"v", "t", "dt", "celsius", "diam", "area"}) {
      if (!compartment_.HasShared(name)) continue;
      const DataId data = compartment_.Shared(name).data;
      draft_.spellings[data] = name;
      if (!draft_.for_arbor() && draft_.spellings[data] != "t") {
        draft_.declarations_on_use[data] = {.name = name};
      }
    }
    for (const auto& site : compartment_.model().failure_sites) {
      const DataId flag = *graph_.FindData(site.flag);
      if (draft_.for_arbor()) graph_.data(flag).storage = Storage::kTransient;
      if (draft_.for_arbor() || draft_.failure_flags.contains(flag)) continue;
      draft_.failure_flags[flag] = site.diagnostic.location.file;
      draft_.AddBlockResult({flag}, WantedNameOf(flag));
    }
    for (const DataId data : graph_.DataIds(Storage::kArgument)) {
      if (draft_.spellings.contains(data) || graph_.data(data).owner.empty()) {
        continue;
      }
      draft_.spellings[data] = draft_.names.Take(WantedNameOf(data));
      draft_.declarations_on_use[data] = {.name = draft_.spellings[data]};
    }
  }

  void DeclareCacheCheck() {
    draft_.cache_is_checked = compartment_.AddArray("cache_is_checked");
    const DataId data = draft_.cache_is_checked.data;
    draft_.spellings[data] = draft_.names.Take("cache_is_checked");
    draft_.declarations_on_use[data] = {
        .name = draft_.spellings[data],
        .visibility = nmodl::Visibility::kGlobal};
  }

  lowering::Driver& driver_;
  lowering::Compartment& compartment_;
  Graph& graph_;
  std::deque<Instance>& members_;
  Draft& draft_;
  std::vector<Diagnostic>& diagnostics_;
  TableCalls table_calls_;
};

}  // namespace

absl::StatusOr<Draft> MakeDraft(absl::Span<const Mechanism> members,
                                const MergeOptions& options,
                                std::vector<Diagnostic>& diagnostics) {
  Draft draft;
  draft.options = options;
  lowering::Model model{Graph("merged")};
  lowering::Driver driver(model, {.ion_conductances = !draft.for_arbor()});
  MF_RETURN_IF_ERROR(driver.Start(members, lowering::IonKeeper::kGraph));
  Drafter(driver, draft, diagnostics).Run();
  draft.graph = std::move(model.graph);
  return draft;
}

std::set<DataId> Mentioned(const Graph& graph, const Block& code) {
  std::set<DataId> mentioned;
  for (const Access& access : CollectAccesses(graph, code)) {
    mentioned.insert(access.memlet.data);
  }
  return mentioned;
}

}  // namespace mechfuse::merge
