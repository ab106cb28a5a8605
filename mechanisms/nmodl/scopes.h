// The checker's stack of nested scopes within one block.
#ifndef MECHFUSE_MECHANISMS_NMODL_SCOPES_H_
#define MECHFUSE_MECHANISMS_NMODL_SCOPES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "mechfuse/mechanisms/nmodl/ast.h"
#include "mechfuse/mechanisms/nmodl/reporter.h"

namespace mechfuse::nmodl {

// A LOCAL, an argument, a loop index or a FUNCTION's result.
struct ScopedName {
  std::optional<int> length;
  int depth = 0;
  bool is_index = false;
};

// A FUNCTION's result has the outermost scope, and arguments the next.
class Scopes {
 public:
  explicit Scopes(Reporter& reporter) : reporter_(reporter) {}

  // Runs `check` in a new scope, whose names then go.
  void Within(absl::FunctionRef<void()> check);

  // Reports a name that the innermost scope already has.
  void Bind(const Identifier& name, ScopedName meaning);

  // The innermost meaning, or null.
  const ScopedName* Find(const std::string& name) const;

  // As they were bound, innermost last.
  const std::vector<std::string>& names() const { return bound_; }

 private:
  Reporter& reporter_;
  absl::flat_hash_map<std::string, std::vector<ScopedName>> scoped_;
  std::vector<std::string> bound_;
  int depth_ = 0;
};

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_SCOPES_H_
