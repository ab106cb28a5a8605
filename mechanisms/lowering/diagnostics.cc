#include "mechfuse/mechanisms/lowering/diagnostics.h"

#include "absl/strings/str_cat.h"
#include "mechfuse/mechanisms/nmodl/limits.h"

namespace mechfuse::lowering {

void Diagnostics::Refuse(const SourceLocation& location,
                         absl::string_view message, absl::string_view hint) {
  if (halted_) return;
  if (Add(Severity::kError, location, message, hint)) ++errors_;
  halted_ = errors_ >= nmodl::kMaxErrors;
}

void Diagnostics::Warn(const SourceLocation& location,
                       absl::string_view message, absl::string_view hint) {
  if (halted_ || warnings_ >= nmodl::kMaxWarnings) return;
  if (Add(Severity::kWarning, location, message, hint)) ++warnings_;
}

void Diagnostics::Halt(const SourceLocation& location,
                       absl::string_view message, absl::string_view hint) {
  Refuse(location, message, hint);
  halted_ = true;
}

bool Diagnostics::Grow(int64_t size, const SourceLocation& location) {
  if (halted_) return false;
  size_ += size;
  if (size_ > kMaxGrowth) {
    Halt(location,
         absl::StrCat("inlining and unrolling grow this mechanism beyond ",
                      kMaxGrowth, " operations"),
         "use shorter loops and arrays, or fewer nested calls");
  }
  return !halted_;
}

bool Diagnostics::Add(Severity severity, const SourceLocation& location,
                      absl::string_view message, absl::string_view hint) {
  for (const Diagnostic& known : diagnostics_) {
    if (known.location == location && known.message == message) return false;
  }
  diagnostics_.push_back(module_.Diagnose(severity, location, message, hint));
  return true;
}

}  // namespace mechfuse::lowering
