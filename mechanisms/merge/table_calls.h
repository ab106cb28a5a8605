// Leaves each TABLE to NEURON. A look-up is lowered to an opaque call, which
// passes leave alone and which is printed as a call of the table's PROCEDURE:
//
//   argument = x
//   call hh.rates { each output = f(argument, all inputs) }
//
// The body is a stand-in: it only tells the analyses what the PROCEDURE reads
// and writes.
#ifndef MECHFUSE_MECHANISMS_MERGE_TABLE_CALLS_H_
#define MECHFUSE_MECHANISMS_MERGE_TABLE_CALLS_H_

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/lowering/translate/translator.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

// The table that `node` looks up, or null.
const Table* CalledTable(const Node& node, absl::Span<const Table> tables);

// Fails if a look-up exchanges a variable with its caller that the PROCEDURE
// would not. `best` is `source` optimised.
absl::Status CheckLookUps(const Draft& draft, const Block& source,
                          const Graph& best);

// The flow of `run` if each look-up surely writes its outputs or, without
// `act`, does nothing.
lowering::Flow FlowWithLookUps(const Graph& graph, Block run,
                               absl::Span<const Table> tables, bool act);

class TableCalls {
 public:
  explicit TableCalls(std::vector<Diagnostic>& diagnostics)
      : diagnostics_(diagnostics) {}

  // For Instance::look_up_table.
  Term LookUp(lowering::Translator& caller, const nmodl::Block& callee, Term x);

  // Refuses the look-ups in `code` that a solver has tried to differentiate.
  void CheckIntact(const Graph& graph, const Block& code) const;

  // NEURON fills a table at its first use or, in a thread-safe file, ahead of
  // the phase, even if it has no use. Refuses one that would read or leave
  // other values in the merged file. `run` is all phases, in order.
  void CheckTiming(lowering::Instance& member, const Block& run,
                   bool merged_is_thread_safe) const;

  // The tables of one member, in the order in which NEURON builds them.
  std::vector<Table> Of(const Mechanism& member) const;

  // What the procedures exchange with their callers, and so must be in memory.
  const std::set<DataId>& shared() const { return shared_; }

 private:
  struct Procedure {
    const Mechanism* member = nullptr;
    Table table;
    std::optional<Memlet> result;
    std::vector<Memlet> inputs;
    std::vector<Memlet> outputs;
    // An input that changes during a run, or a variable under DEPEND that does.
    const nmodl::Variable* changing_input = nullptr;
  };

  Procedure Lower(lowering::Instance& instance, const nmodl::Block& callee);
  static std::vector<Store> StandIn(lowering::MapBuilder& builder,
                                    const Procedure& procedure);
  void LowerHeading(lowering::Translator& translator,
                    const nmodl::Table& heading, Procedure& procedure);

  std::vector<Diagnostic>& diagnostics_;
  // By the member's name and the block's position in its file.
  std::map<std::pair<std::string, ptrdiff_t>, Procedure> procedures_;
  std::set<DataId> shared_;
};

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_TABLE_CALLS_H_
