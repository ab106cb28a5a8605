// Collects the reader's errors and warnings, and notes what each simulator's
// own compiler would refuse.
#ifndef MECHFUSE_MECHANISMS_NMODL_REPORTER_H_
#define MECHFUSE_MECHANISMS_NMODL_REPORTER_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/nmodl/limits.h"
#include "mechfuse/mechanisms/nmodl/module.h"

namespace mechfuse::nmodl {

// Whether text that a simulator refuses has any part in the file's numbers.
enum class Bearing { kComputes, kCosmetic };

class Reporter {
 public:
  explicit Reporter(Module& module) : module_(module) {}

  void Error(const SourceLocation& location, absl::string_view message,
             absl::string_view hint = "");
  void Warn(const SourceLocation& location, absl::string_view message,
            absl::string_view hint = "");
  // An error for valid NMODL that mechfuse does not implement.
  void Unsupported(const SourceLocation& location, absl::string_view feature,
                   absl::string_view hint = kUseNeuron);

  // From now on Unsupported only sets its errors aside, until this is undone.
  void set_defers(bool defers) { defers_ = defers; }
  bool defers() const { return defers_; }
  std::vector<Diagnostic> TakeDeferred() {
    return std::exchange(deferred_, {});
  }

  // `what` is accepted here, but not by that simulator's own compiler.
  void NotInNeuron(const SourceLocation& location, absl::string_view what,
                   Bearing bearing = Bearing::kComputes);
  void NotInArbor(const SourceLocation& location, absl::string_view what,
                  Bearing bearing = Bearing::kComputes);
  // These blocks never run, so what a simulator refuses in them is left out of
  // Module::evidence.
  void Disregard(absl::Span<const Block* const> idle_blocks);

  // Further errors would be dropped, so there is no point in looking for them.
  bool full() const { return errors_ >= kMaxErrors; }

  // Puts the diagnostics in the order of the text, and adds the source lines.
  void Finish();

 private:
  static constexpr char kUseNeuron[] =
      "leave this mechanism to NEURON's own compiler";

  void AddError(const SourceLocation& location, absl::string_view message,
                absl::string_view hint);

  Module& module_;
  std::vector<Diagnostic> against_neuron_;
  std::vector<Diagnostic> against_arbor_;
  std::vector<Diagnostic> deferred_;
  bool defers_ = false;
  int errors_ = 0;
  int warnings_ = 0;
};

// `text` in single quotes, shortened if it is very long.
std::string Quote(absl::string_view text);

// Whether `word` is one of `words`, which spaces separate.
bool IsOneOf(absl::string_view word, absl::string_view words);

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_REPORTER_H_
