// A C++ compiler's time grows faster than a function does, and is minutes for
// 30,000 operations. So such a body is cut into *pieces*: short functions that
// pass values to each other in an array of vectors, the *frame*. A long run of
// like operations, as on the elements of an array, is a loop over a table of
// their places.
#ifndef MECHFUSE_CODEGEN_CPU_PIECES_H_
#define MECHFUSE_CODEGEN_CPU_PIECES_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "mechfuse/codegen/common/code_writer.h"
#include "mechfuse/codegen/common/source_file.h"

namespace mechfuse {

class Pieces {
 public:
  // A vector in the frame. Its place is free again after its last use.
  using Value = int;

  struct Operation {
    // C++ in which $1 and so on are the operands. $0 is the container in
    // `slot`, `at` is the first lane's index, and `mask` has the active lanes.
    std::string formula;
    std::vector<Value> operands;
    std::optional<size_t> slot;
  };

  explicit Pieces(SourceFile& file) : file_(file) {}

  // A value that has its place for good. These come before all others.
  Value AddVariable();
  // A value that other code is about to put at its PlaceOf.
  Value AddInput(int uses);
  // These wait for the next Flush. The second writes no value, or a variable.
  Value Compute(Operation operation, int uses);
  void Perform(Operation operation, std::optional<Value> variable);
  // For a use by other code.
  void Release(Value value);

  // Writes code that does the waiting operations in their order.
  void Flush(const std::string& at, const std::string& mask, CodeWriter& out);

  // "frame[7]". A computed value has a place once it has been flushed.
  std::string PlaceOf(Value value) const;
  int variables() const { return variables_; }
  int places() const { return places_; }

 private:
  struct Held {
    int place = -1;
    int uses = 0;  // Negative for a variable.
  };
  struct Waiting {
    Operation operation;
    std::optional<Value> result;
  };

  void Place(Value value);
  // How many of the first operations are alike and wait for none of the others.
  static size_t RunLength(absl::Span<const Waiting> rest);
  void WriteLoop(absl::Span<const Waiting> run, CodeWriter& out);
  void WriteEach(absl::Span<const Waiting> piece, CodeWriter& out);

  SourceFile& file_;
  std::vector<Held> values_;
  std::vector<Waiting> waiting_;
  std::vector<int> free_places_;
  int places_ = 0;
  int variables_ = 0;
};

}  // namespace mechfuse

#endif  // MECHFUSE_CODEGEN_CPU_PIECES_H_
