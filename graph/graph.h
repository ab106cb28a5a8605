// A stateful dataflow graph: containers, symbols, expressions, and the nodes
// that use them. A Graph is a value; copies are independent.
#ifndef MECHFUSE_GRAPH_GRAPH_H_
#define MECHFUSE_GRAPH_GRAPH_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "mechfuse/graph/expr.h"
#include "mechfuse/graph/node.h"

namespace mechfuse {

enum class Target { kCpu, kCuda };

absl::string_view Name(Target target);  // "cpu", "cuda".
absl::StatusOr<Target> TargetNamed(absl::string_view name);

enum class Storage {
  kArgument,   // The caller's; its final contents are the result.
  kTransient,  // The graph's; zero at the start of each run.
  kLocal,      // One map's. Those of a literal shape are meant for registers.
};

// Describes a container: an array or, with an empty shape, a scalar.
struct Data {
  std::string name;
  DataType type = DataType::kFloat64;
  Storage storage = Storage::kArgument;
  ExprList shape;    // Of constants and argument symbols.
  ExprList strides;  // Likewise, in elements. Empty means dense, row-major.

  // Facts about a one-dimensional integer argument that nothing writes: its
  // elements all differ, or never decrease. Passes rely on these facts, and
  // each call checks them.
  bool unique = false;
  bool sorted = false;

  // What to fill an argument with when allocating it for the caller.
  std::optional<double> default_value;
  // A fact that is checked like `unique`: every element has the default value.
  bool fixed = false;
  SourceLocation location;
  // The part of the program that it belongs to, such as one mechanism. Empty if
  // the parts share it. Passes and back ends ignore it.
  std::string owner;

  // Empty, or a begin and an end like the extents. It is the fact that every
  // element of an integer argument lies in begin:end.
  ExprList value_range;

  bool has_facts() const {
    return unique || sorted || fixed || !value_range.empty();
  }
};

// The value of every element of `data`, if it is fixed.
std::optional<Value> FixedValue(const Data& data);

// All symbols are 64-bit integers.
enum class SymbolKind {
  kArgument,  // Given by the caller, or found from an argument's shape.
  kVariable,  // Zero at first; set on interstate edges.
  kIterator,  // Bound by a map or a loop; many may use the same one.
};

struct Symbol {
  std::string name;
  SymbolKind kind;
  std::optional<int64_t> fixed_value;  // Of an argument; each call checks it.
  // Likewise: the least value that it may have, and one more than the greatest.
  std::optional<std::pair<int64_t, int64_t>> value_range;

  bool Allows(int64_t value) const {
    return !value_range ||
           (value >= value_range->first && value < value_range->second);
  }
};

// Letters, digits, '_' and '.', starting with a letter or '_'. Holds for the
// names of graphs, states, containers and symbols, and for labels.
bool IsValidName(absl::string_view name);

class Graph {
 public:
  explicit Graph(std::string name = "main") : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  // What the graph was optimised for, and compiles to by default.
  Target target() const { return target_; }
  void set_target(Target target) { target_ = target; }

  Block& body() { return body_; }
  const Block& body() const { return body_; }
  ExprPool& exprs() { return exprs_; }
  const ExprPool& exprs() const { return exprs_; }

  // Containers and symbols share one space of names. If a name is taken, the
  // new container or symbol gets it with a number appended.
  DataId AddData(Data data);
  SymbolId AddSymbol(absl::string_view name, SymbolKind kind);
  // The iterator of this name, added if there is none.
  SymbolId Iterator(absl::string_view name);
  void FixSymbol(SymbolId id, int64_t value) {
    symbols_[Index(id)].fixed_value = value;
  }
  void LimitSymbol(SymbolId id, int64_t begin, int64_t end) {
    symbols_[Index(id)].value_range = {begin, end};
  }
  // Nothing may still use `id`. Other ids stay valid.
  void RemoveData(DataId id);

  // The name must not be changed through the reference.
  Data& data(DataId id) { return data_[Index(id)].data; }
  const Data& data(DataId id) const { return data_[Index(id)].data; }
  const Symbol& symbol(SymbolId id) const { return symbols_[Index(id)]; }
  bool HasData(DataId id) const;
  std::optional<DataId> FindData(absl::string_view name) const;
  std::optional<SymbolId> FindSymbol(absl::string_view name) const;

  // In the order in which they were added.
  std::vector<DataId> DataIds(Storage storage) const;
  std::vector<SymbolId> SymbolIds(SymbolKind kind) const;
  // The sizes of tables indexed by Index(id).
  size_t data_capacity() const { return data_.size(); }
  size_t symbol_count() const { return symbols_.size(); }

  ExprId Load(DataId id, ExprList indices = {});
  ExprId Load(const Memlet& memlet) {
    return Load(memlet.data, memlet.indices);
  }

 private:
  struct Slot {
    Data data;
    bool removed = false;
  };

  std::string UnusedName(absl::string_view wanted);

  std::string name_;
  Target target_ = Target::kCpu;
  ExprPool exprs_;
  std::vector<Slot> data_;
  std::vector<Symbol> symbols_;
  absl::flat_hash_map<std::string, DataId> data_by_name_;
  absl::flat_hash_map<std::string, SymbolId> symbols_by_name_;
  absl::flat_hash_map<std::string, int> last_suffix_;
  Block body_;
};

// The elements of a local whose extents are literals, if it has from 1 to
// kMaxLocalElements. Any other local lives in a workspace, and not in registers
// or on the stack.
inline constexpr int64_t kMaxLocalElements = 4096;
std::optional<int64_t> LiteralSize(const Graph& graph, DataId local);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_GRAPH_H_
