// Collects the errors and warnings from lowering one mechanism, and limits how
// large its code may grow. After an error lowering goes on, to find further
// errors, but its graph is dropped.
#ifndef MECHFUSE_MECHANISMS_LOWERING_DIAGNOSTICS_H_
#define MECHFUSE_MECHANISMS_LOWERING_DIAGNOSTICS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "mechfuse/graph/diagnostic.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::lowering {

// The statements, operations and variables that one mechanism may grow to by
// inlining, unrolling and elimination.
inline constexpr int64_t kMaxGrowth = 500'000;
// How deep branches and loops, and all constructs, may nest after inlining.
inline constexpr int kMaxControlDepth = 180;
inline constexpr int kMaxInlinedDepth = 1'000;
// The most trips through WHILE loops, per instance and phase.
inline constexpr int kMaxLoopPasses = 1'000'000;

class Diagnostics {
 public:
  explicit Diagnostics(const nmodl::Module& module) : module_(module) {}

  // A message that was already given for the same place is left out.
  void Refuse(const SourceLocation& location, absl::string_view message,
              absl::string_view hint = "");
  void Warn(const SourceLocation& location, absl::string_view message,
            absl::string_view hint = "");
  // Refuses, and makes every later call of Grow fail.
  void Halt(const SourceLocation& location, absl::string_view message,
            absl::string_view hint = "");

  // Counts `size` towards kMaxGrowth. If this returns false, the caller must
  // build nothing more.
  bool Grow(int64_t size, const SourceLocation& location);

  bool halted() const { return halted_; }
  bool failed() const { return errors_ > 0; }
  const std::vector<Diagnostic>& all() const { return diagnostics_; }

 private:
  bool Add(Severity severity, const SourceLocation& location,
           absl::string_view message, absl::string_view hint);

  const nmodl::Module& module_;
  std::vector<Diagnostic> diagnostics_;
  int64_t size_ = 0;
  int errors_ = 0;
  int warnings_ = 0;
  bool halted_ = false;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_DIAGNOSTICS_H_
