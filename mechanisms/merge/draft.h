// The merged mechanism before it is optimised: the members' lowered code,
// joined in the simulator's order, and what the file must declare around it.
// All code is the body of a map, for one instance.
#ifndef MECHFUSE_MECHANISMS_MERGE_DRAFT_H_
#define MECHFUSE_MECHANISMS_MERGE_DRAFT_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/merge/merge.h"
#include "mechfuse/mechanisms/merge/names.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::merge {

struct Declaration {
  std::string name;
  // kParameter, kState, kAssigned or kLocal.
  nmodl::Section section = nmodl::Section::kAssigned;
  nmodl::Visibility visibility = nmodl::Visibility::kUnlisted;
  std::optional<int> length;
  double value = 0;  // Of a parameter.
  std::string unit;
  SourceLocation location;
};

// One of the file's currents: an ion's, or with no `ion` the nonspecific one.
struct Current {
  std::string name;
  std::string ion;
  Memlet sum;
};

// The members' dI/dv: NEURON keeps each ion's apart.
struct Conductance {
  std::string ion;
  Memlet sum;
};

struct IonUse {
  std::optional<double> valence;
  std::set<std::string> reads;
  std::set<std::string> writes;
};

// A PROCEDURE with a TABLE, which NEURON builds and interpolates as it did the
// member's. See table_calls.h.
struct Table {
  std::string name;
  SourceLocation location;
  Memlet argument;
  std::string callee;           // Of the opaque calls that look it up.
  std::vector<Store> stand_in;  // The body of such a call.
  std::vector<DataId> listed;   // Of an array, the first element.
  std::vector<DataId> depends;
  ExprId from{};
  ExprId to{};
  int intervals = 0;
  Block body;
};

struct Draft {
  MergeOptions options;
  Graph graph;
  Range cells{};
  Block initial;
  Block currents;
  Block states;
  std::vector<Table> tables;

  std::vector<Declaration> declarations;
  std::map<std::string, IonUse> ions;
  std::vector<Current> written_currents;
  std::vector<Conductance> conductances;
  bool thread_safe = true;
  std::vector<Renaming> renamings;
  // The SUFFIX lines, which lowering cites for what the simulator does.
  std::vector<SourceLocation> headings;

  // A GLOBAL that the states set once they have checked their cached terms. The
  // currents, which NEURON runs ahead of each step, clear it.
  Memlet cache_is_checked;

  Names names;
  // Of every argument of the graph that the file may mention.
  std::map<DataId, std::string> spellings;
  // Arguments that are LOCALs of whichever block mentions them.
  std::set<DataId> block_results;
  // Those of them that hold the line of a failure, with the member's file.
  std::map<DataId, std::string> failure_flags;
  // By the ion's name.
  std::map<DataId, std::string> ion_arrays;

  // What optimised code may turn out to use, and what follows if it does.
  std::map<DataId, Diagnostic> objections;
  std::map<DataId, Declaration> declarations_on_use;
  // If the set writes a concentration, the others that it reads, and whether
  // one of its writers does.
  std::map<DataId, bool> outside_concentrations;

  bool for_arbor() const { return options.simulator == Semantics::kArbor; }

  void AddBlockResult(const Memlet& result, absl::string_view name) {
    spellings[result.data] = names.Take(name);
    block_results.insert(result.data);
  }
};

// Errors and warnings that have a line go to `diagnostics`.
absl::StatusOr<Draft> MakeDraft(absl::Span<const Mechanism> members,
                                const MergeOptions& options,
                                std::vector<Diagnostic>& diagnostics);

// The containers that `code` loads or stores.
std::set<DataId> Mentioned(const Graph& graph, const Block& code);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_DRAFT_H_
