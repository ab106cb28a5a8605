// Adds the members' currents and conductances up, ion by ion, at the end of the
// draft's BREAKPOINT code.
#ifndef MECHFUSE_MECHANISMS_MERGE_CURRENT_SUMS_H_
#define MECHFUSE_MECHANISMS_MERGE_CURRENT_SUMS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/lowering/phases.h"
#include "mechfuse/mechanisms/merge/draft.h"

namespace mechfuse::merge {

class CurrentSums {
 public:
  CurrentSums(lowering::Compartment& compartment, Draft& draft);

  // `additions` are those that one member makes to the compartment's sums.
  void AddMember(absl::Span<const Store> additions);
  void Finish();

 private:
  // Splits a member's addition to `total` into its ions' shares and the rest.
  void AddShares(absl::Span<const Store> additions, absl::string_view total,
                 absl::string_view prefix,
                 absl::FunctionRef<Memlet(const std::string&)> sum_of);
  void Add(const Memlet& sum, Term share, const SourceLocation& location);
  Memlet AddSum();
  Memlet AddCurrent(const std::string& ion);
  Memlet AddConductance(const std::string& ion);

  lowering::Compartment& compartment_;
  Graph& graph_;
  Draft& draft_;
  std::vector<Memlet> unstarted_;  // Sums that have no term yet.
};

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_CURRENT_SUMS_H_
