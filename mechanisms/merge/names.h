// Names for the merged file. `x` of the member `m` becomes `x_m`, so that in
// NEURON a new name is the old one with the merged suffix appended.
#ifndef MECHFUSE_MECHANISMS_MERGE_NAMES_H_
#define MECHFUSE_MECHANISMS_MERGE_NAMES_H_

#include <map>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "mechfuse/graph/graph.h"

namespace mechfuse::merge {

// Hands out distinct names that both compilers accept.
class Names {
 public:
  void Reserve(const std::string& name) { taken_.insert(name); }
  bool IsFree(const std::string& name) const;
  // `wanted`, made legal, with a number appended if need be.
  std::string Take(absl::string_view wanted);
  // For a state `m`, nocmodl also declares `m0` and `Dm`.
  std::string TakeForState(absl::string_view wanted);

 private:
  std::string Find(absl::string_view wanted, bool is_state);

  std::set<std::string> taken_;
  std::map<std::string, int> last_number_;
};

// The name to ask for: "qt_kdr" for the lowered `kdr.qt`, and for its numbered
// copies such as `kdr.qt_3`.
std::string WantedName(const Graph& lowered, absl::string_view data_name);

struct Origin {
  std::string name;
  SourceLocation location;
};

// The member's variable behind each term, keyed by the term and its node.
using Origins = std::map<std::pair<const Node*, ExprId>, Origin>;

// Which variable of the `source` each term of the optimised `code` stands for.
// Passes keep no names, so this runs both codes on the same made-up inputs, and
// matches terms that have the same value. A wrong match costs only a misleading
// name.
Origins TraceOrigins(const Graph& lowered, const Block& source,
                     const Graph& optimized, const Block& code);

// All that `roots` need, operands first, each with the position of the first
// root that needs it.
std::vector<std::pair<ExprId, size_t>> FirstNeeds(
    const ExprPool& exprs, absl::Span<const ExprId> roots);

}  // namespace mechfuse::merge

#endif  // MECHFUSE_MECHANISMS_MERGE_NAMES_H_
