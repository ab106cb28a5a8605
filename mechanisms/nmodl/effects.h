// Which of a file's variables each block reads and writes, through all its
// calls, as far as the text shows. For a program without errors.
#ifndef MECHFUSE_MECHANISMS_NMODL_EFFECTS_H_
#define MECHFUSE_MECHANISMS_NMODL_EFFECTS_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::nmodl {

// The LOCALs, arguments and other names that are in scope at one statement.
// They hide the file's variables of the same name.
class BoundNames {
 public:
  enum class Role { kResult, kArgument, kLocal, kIndex };

  bool Has(const std::string& name) const { return roles_.contains(name); }
  bool Has(const std::string& name, Role role) const {
    return Has(name) && roles_.at(name).back() == role;
  }

  void Bind(const std::string& name, Role role);
  // Runs `visit`, and then forgets the names that it has bound.
  void Within(absl::FunctionRef<void()> visit);

 private:
  absl::flat_hash_map<std::string, std::vector<Role>> roles_;
  std::vector<std::string> order_;
};

// Visits every statement in the order of the text. A LOCAL statement is visited
// before its names are bound.
void ForEachStatement(
    const Block& block,
    absl::FunctionRef<void(const Statement&, const BoundNames&)> visit);

// `blocks`, and those that they call or solve, directly or not. Only those
// whose name `enters` accepts are followed. The module may have errors.
std::vector<const Block*> BlocksReachedFrom(
    const Module& module, std::vector<const Block*> blocks,
    absl::FunctionRef<bool(const std::string&)> enters =
        [](const std::string&) { return true; });

// Where these blocks first name the file's variable, if they do.
SourceLocation FirstMention(absl::Span<const Block* const> blocks,
                            const std::string& name);

class Effects {
 public:
  struct Summary {
    std::set<std::string> reads;
    std::set<std::string> writes;
    std::set<std::string> calls;  // Solved blocks and built-ins too.

    bool Names(const std::string& variable) const {
      return reads.contains(variable) || writes.contains(variable);
    }
    void Add(const Summary& more);
  };

  explicit Effects(const Program& program);

  // Null for a built-in function.
  const Block* Callee(const std::string& name) const;
  // Whether the simulator runs the block, or something that calls or solves it.
  bool IsUsed(const Block& block) const { return used_.contains(&block); }

  const Summary& Of(const Block& block);
  // Without the statements that are nested in it.
  Summary Of(const Statement& statement, const BoundNames& bound);
  Summary Of(const Expression& expression, const BoundNames& bound);

 private:
  void AddCall(const std::string& name, Summary& summary);
  void AddValue(const Expression& expression, const BoundNames& bound,
                Summary& summary);
  void AddTarget(const Expression& target, const BoundNames& bound,
                 Summary& summary);

  absl::flat_hash_map<std::string, const Block*> blocks_;
  absl::flat_hash_set<std::string> states_;
  absl::flat_hash_set<const Block*> used_;
  std::map<const Block*, Summary> summaries_;
};

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_EFFECTS_H_
