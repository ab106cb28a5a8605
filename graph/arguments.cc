#include "mechfuse/graph/arguments.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/analysis/affine.h"
#include "mechfuse/graph/binder.h"
#include "mechfuse/graph/evaluation.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

using KnownSymbols = std::vector<std::optional<int64_t>>;

template <typename... Parts>
absl::Status Refuse(const Parts&... message) {
  return absl::InvalidArgumentError(absl::StrCat(message...));
}

std::string Tuple(const std::vector<int64_t>& values) {
  return absl::StrCat("[", absl::StrJoin(values, ", "), "]");
}

bool IsModest(int64_t value) {
  return value >= -kMaxSymbolValue && value <= kMaxSymbolValue;
}

bool IsEmpty(const std::vector<int64_t>& shape) {
  return std::find(shape.begin(), shape.end(), 0) != shape.end();
}

// Saturates, so that too large a layout is noticed rather than wrapped.
int64_t Product(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || !IsModest(product)
             ? kMaxSymbolValue + 1
             : product;
}

std::vector<int64_t> DenseStrides(const std::vector<int64_t>& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) {
    strides[i - 2] = Product(strides[i - 1], shape[i - 1]);
  }
  return strides;
}

std::vector<int64_t> StridesOf(const Buffer& buffer) {
  return buffer.strides.empty() ? DenseStrides(buffer.shape) : buffer.strides;
}

absl::StatusOr<int64_t> EvaluateSize(const Graph& graph, ExprId size,
                                     const KnownSymbols& symbols) {
  SymbolId asked{};
  const std::optional<Value> value =
      ValueGiven(graph.exprs(), size, [&](const Expr& symbol) {
        asked = symbol.symbol();
        const std::optional<int64_t> known = symbols[Index(asked)];
        return known ? Value::Int(*known) : std::optional<Value>();
      });
  if (value) return value->integer();
  return Refuse("no value for symbol '", graph.symbol(asked).name,
                "'; pass it by name");
}

// Whether no part of `size` comes near wrapping. Its symbols must be known.
bool IsExact(const ExprPool& exprs, ExprId size, const KnownSymbols& symbols) {
  constexpr double kLimit = 0x1p61;
  absl::flat_hash_map<ExprId, Value> values;
  for (const ExprId id : exprs.PostOrder({size})) {
    const Expr& expr = exprs[id];
    std::vector<Value> operands;
    double bound = expr.op == Op::kMul ? 1 : 0;
    for (const ExprId operand : expr.operands) {
      operands.push_back(values[operand]);
      if (expr.type != DataType::kInt64 || exprs[operand].type != expr.type) {
        continue;
      }
      const double part =
          std::abs(static_cast<double>(operands.back().integer()));
      bound = expr.op == Op::kMul ? bound * part : bound + part;
    }
    if (bound > kLimit) return false;
    values[id] = expr.op == Op::kSymbol
                     ? Value::Int(symbols[Index(expr.symbol())].value_or(0))
                     : ValueFrom(expr, operands);
  }
  return true;
}

absl::StatusOr<Layout> EvaluateLayout(const Graph& graph, const Data& data,
                                      const KnownSymbols& symbols) {
  Layout layout;
  for (const ExprId extent : data.shape) {
    MF_ASSIGN_OR_RETURN(layout.shape.emplace_back(),
                        EvaluateSize(graph, extent, symbols));
    if (graph.exprs()[extent].op == Op::kMul &&
        !IsExact(graph.exprs(), extent, symbols)) {
      return Refuse("the extent ", ToString(graph, extent), " of '", data.name,
                    "' overflows; an array holds at most 2^40 elements");
    }
  }
  for (const ExprId stride : data.strides) {
    MF_ASSIGN_OR_RETURN(layout.strides.emplace_back(),
                        EvaluateSize(graph, stride, symbols));
  }
  if (data.strides.empty()) layout.strides = DenseStrides(layout.shape);
  for (size_t i = 0; i < layout.shape.size(); ++i) {
    const bool fits = layout.shape[i] >= 0 && IsModest(layout.shape[i]) &&
                      IsModest(layout.strides[i]);
    if (fits) {
      layout.span += Product(std::max<int64_t>(layout.shape[i] - 1, 0),
                             std::abs(layout.strides[i]));
    }
    if (!fits || !IsModest(layout.span)) {
      return Refuse("'", data.name, "' would have shape ", Tuple(layout.shape),
                    "; extents cannot be negative, and an array holds at most "
                    "2^40 elements");
    }
  }
  if (IsEmpty(layout.shape)) layout.span = 0;
  return layout;
}

absl::StatusOr<KnownSymbols> GivenSymbols(const Graph& graph,
                                          const SymbolValues& given) {
  KnownSymbols symbols(graph.symbol_count());
  for (const auto& [name, value] : given) {
    const std::optional<SymbolId> id = graph.FindSymbol(name);
    if (!id || graph.symbol(*id).kind != SymbolKind::kArgument) {
      return Refuse("the graph has no symbol '", name, "'");
    }
    if (!IsModest(value)) {
      return Refuse("symbol '", name, "' is ", value, ", beyond 2^40");
    }
    symbols[Index(*id)] = value;
  }
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    const Symbol& symbol = graph.symbol(id);
    if (!symbol.fixed_value) continue;
    if (symbols[Index(id)].value_or(*symbol.fixed_value) !=
        symbol.fixed_value) {
      return Refuse("symbol '", symbol.name, "' is bound to ",
                    *symbol.fixed_value, "; optimise again for another value");
    }
    symbols[Index(id)] = symbol.fixed_value;
  }
  return symbols;
}

// Solves size = actual, if it is affine in one unknown symbol.
bool Solve(const Graph& graph, ExprId size, int64_t actual,
           KnownSymbols& symbols) {
  const Affine form = Affine::Of(graph.exprs(), size);
  std::optional<Affine::Summand> unknown;
  int64_t rest = actual - form.constant;
  for (const Affine::Summand& summand : form.summands) {
    if (const auto known = EvaluateSize(graph, summand.atom, symbols);
        known.ok()) {
      rest -= Product(summand.coefficient, *known);
    } else if (unknown || graph.exprs()[summand.atom].op != Op::kSymbol) {
      return false;
    } else {
      unknown = summand;
    }
  }
  if (!unknown || !IsModest(rest)) return false;
  symbols[Index(graph.exprs()[unknown->atom].symbol())] =
      rest / unknown->coefficient;
  return true;
}

// Whether no two elements of the layout share an address.
bool IsInjective(const Layout& layout) {
  std::vector<std::pair<int64_t, int64_t>> strides_and_extents;
  for (size_t i = 0; i < layout.shape.size(); ++i) {
    if (layout.shape[i] > 1) {
      strides_and_extents.emplace_back(std::abs(layout.strides[i]),
                                       layout.shape[i]);
    }
  }
  std::sort(strides_and_extents.begin(), strides_and_extents.end());
  int64_t covered = 1;
  for (const auto& [stride, extent] : strides_and_extents) {
    if (stride < covered) return layout.span == 0;
    covered += stride * (extent - 1);
  }
  return true;
}

// The first element from `offset` on, in `dimension` and those after it, that
// `is_allowed` refuses.
std::optional<Value> FindStray(absl::FunctionRef<bool(Value)> is_allowed,
                               const Data& data, const Layout& layout,
                               const void* elements, size_t dimension = 0,
                               int64_t offset = 0) {
  if (dimension == layout.shape.size()) {
    const Value value = ReadElement(elements, data.type, offset);
    return is_allowed(value) ? std::optional<Value>() : value;
  }
  for (int64_t i = 0; i < layout.shape[dimension] && layout.span > 0; ++i) {
    if (const auto stray =
            FindStray(is_allowed, data, layout, elements, dimension + 1,
                      offset + i * layout.strides[dimension])) {
      return stray;
    }
  }
  return std::nullopt;
}

absl::Status CheckValueRange(const Graph& graph, DataId id,
                             const Binding& binding) {
  const Data& data = graph.data(id);
  if (data.value_range.empty()) return absl::OkStatus();
  const KnownSymbols symbols(binding.symbols.begin(), binding.symbols.end());
  MF_ASSIGN_OR_RETURN(const int64_t begin,
                      EvaluateSize(graph, data.value_range[0], symbols));
  MF_ASSIGN_OR_RETURN(const int64_t end,
                      EvaluateSize(graph, data.value_range[1], symbols));
  const std::optional<Value> stray = FindStray(
      [&](Value x) { return x.integer() >= begin && x.integer() < end; }, data,
      binding.layouts[Index(id)], binding.data[Index(id)]);
  if (!stray) return absl::OkStatus();
  return Refuse("'", data.name, "' is declared to lie in ", begin, ":", end,
                ", but holds ", stray->integer());
}

absl::Status CheckFacts(const Data& data, const Layout& layout,
                        const void* elements) {
  if (const std::optional<Value> value = FixedValue(data);
      value &&
      FindStray([&](Value x) { return x == *value; }, data, layout, elements)) {
    return Refuse("'", data.name, "' is bound to ", ToString(*value),
                  "; pass that, or optimise again for another value");
  }
  if (!data.unique && !data.sorted) return absl::OkStatus();
  std::vector<int64_t> values(layout.shape[0]);
  for (int64_t i = 0; i < layout.shape[0]; ++i) {
    values[i] =
        ReadElement(elements, data.type, i * layout.strides[0]).integer();
  }
  if (const auto drop = std::is_sorted_until(values.begin(), values.end());
      drop != values.end()) {
    if (data.sorted) {
      return Refuse("'", data.name, "' is declared sorted, but falls at index ",
                    drop - values.begin());
    }
    std::sort(values.begin(), values.end());
  }
  const auto repeat = std::adjacent_find(values.begin(), values.end());
  if (data.unique && repeat != values.end()) {
    return Refuse("'", data.name, "' is declared unique, but repeats ",
                  *repeat);
  }
  return absl::OkStatus();
}

bool DifferOnlyInMemory(const Arguments& a, const Arguments& b) {
  return a.symbols == b.symbols &&
         std::equal(a.buffers.begin(), a.buffers.end(), b.buffers.begin(),
                    b.buffers.end(), [](const auto& first, const auto& second) {
                      const Buffer& x = first.second;
                      const Buffer& y = second.second;
                      return first.first == second.first && x.type == y.type &&
                             x.shape == y.shape && x.strides == y.strides &&
                             x.writable == y.writable;
                    });
}

}  // namespace

Binder::Binder(const Graph& graph)
    : graph_(graph),
      ids_(graph.DataIds(Storage::kArgument)),
      written_(WrittenData(graph.body())) {}

absl::Status Binder::Bind(const Arguments& arguments) {
  if (!laid_out_for_ || !DifferOnlyInMemory(*laid_out_for_, arguments)) {
    laid_out_for_.reset();
    MF_RETURN_IF_ERROR(CheckNamesAndTypes(arguments));
    MF_RETURN_IF_ERROR(FindLayouts(arguments));
    laid_out_for_ = arguments;
  }
  MF_RETURN_IF_ERROR(BindMemory(arguments));
  return CheckOverlaps();
}

absl::Status Binder::CheckNamesAndTypes(const Arguments& arguments) const {
  for (const auto& [name, buffer] : arguments.buffers) {
    const std::optional<DataId> id = graph_.FindData(name);
    if (id && graph_.data(*id).storage == Storage::kArgument) continue;
    std::vector<std::string> names;
    for (const DataId known : ids_) names.push_back(graph_.data(known).name);
    return Refuse("the graph has no array or scalar argument '", name, "'; ",
                  DidYouMean(name, names, "leave it out"));
  }
  for (const DataId id : ids_) {
    const Data& data = graph_.data(id);
    if (!arguments.buffers.contains(data.name)) {
      return Refuse("argument '", data.name, "' is missing");
    }
    const Buffer& buffer = arguments.buffers.at(data.name);
    if (buffer.type != data.type) {
      return Refuse("'", data.name, "' must be ", Name(data.type), ", not ",
                    Name(buffer.type));
    }
    if (buffer.shape.size() != data.shape.size() ||
        StridesOf(buffer).size() != data.shape.size()) {
      return Refuse("'", data.name, "' must have ", data.shape.size(),
                    " dimensions, not ", buffer.shape.size());
    }
    if (!buffer.writable && written_.contains(id)) {
      return Refuse("the graph writes '", data.name,
                    "'; pass a writable array");
    }
  }
  return absl::OkStatus();
}

absl::Status Binder::FindLayouts(const Arguments& arguments) {
  MF_ASSIGN_OR_RETURN(KnownSymbols symbols,
                      GivenSymbols(graph_, arguments.symbols));
  while (InferSymbols(arguments, &Data::shape, symbols) ||
         InferSymbols(arguments, &Data::strides, symbols)) {
  }
  binding_.symbols.resize(graph_.symbol_count());
  for (const SymbolId id : graph_.SymbolIds(SymbolKind::kArgument)) {
    const std::optional<int64_t> value = symbols[Index(id)];
    if (!value) {
      return Refuse("no array's shape gives symbol '", graph_.symbol(id).name,
                    "'; pass it by name");
    }
    if (const Symbol& symbol = graph_.symbol(id); !symbol.Allows(*value)) {
      return Refuse("symbol '", symbol.name, "' is ", *value,
                    ", but is declared to lie in ", symbol.value_range->first,
                    ":", symbol.value_range->second);
    }
    binding_.symbols[Index(id)] = *value;
  }
  binding_.data.resize(graph_.data_capacity());
  binding_.layouts.resize(graph_.data_capacity());
  for (size_t i = 0; i < graph_.data_capacity(); ++i) {
    const auto id = static_cast<DataId>(i);
    if (!graph_.HasData(id)) continue;
    MF_ASSIGN_OR_RETURN(binding_.layouts[i],
                        EvaluateLayout(graph_, graph_.data(id), symbols));
    MF_RETURN_IF_ERROR(CheckLayout(id, arguments));
  }
  return absl::OkStatus();
}

bool Binder::InferSymbols(const Arguments& arguments, ExprList Data::* field,
                          KnownSymbols& symbols) const {
  bool found = false;
  // A dimension with one element may have any stride, so those go last.
  for (const int64_t least_extent : {2, 0}) {
    for (const DataId id : ids_) {
      const Buffer& buffer = arguments.buffers.at(graph_.data(id).name);
      const ExprList& sizes = graph_.data(id).*field;
      const std::vector<int64_t> actual =
          field == &Data::shape ? buffer.shape : StridesOf(buffer);
      for (size_t i = 0; i < sizes.size(); ++i) {
        if (buffer.shape[i] < least_extent || !IsModest(actual[i])) continue;
        found = Solve(graph_, sizes[i], actual[i], symbols) || found;
      }
    }
  }
  return found;
}

absl::Status Binder::CheckLayout(DataId id, const Arguments& arguments) const {
  const Data& data = graph_.data(id);
  const Layout& layout = binding_.layouts[Index(id)];
  if (written_.contains(id) && !IsInjective(layout)) {
    return Refuse("the graph writes '", data.name, "', but with strides ",
                  Tuple(layout.strides), " its elements overlap");
  }
  if (data.storage != Storage::kArgument) {
    const bool backwards =
        std::any_of(layout.strides.begin(), layout.strides.end(),
                    [](int64_t stride) { return stride < 0; });
    return backwards ? Refuse("transient '", data.name,
                              "' may not have a negative stride")
                     : absl::OkStatus();
  }
  const Buffer& buffer = arguments.buffers.at(data.name);
  if (buffer.shape != layout.shape) {
    std::vector<std::string> declared;
    for (const ExprId extent : data.shape) {
      declared.push_back(ToString(graph_, extent));
    }
    return Refuse("'", data.name, "' has shape ", Tuple(buffer.shape),
                  ", but must have [", absl::StrJoin(declared, ", "),
                  "] = ", Tuple(layout.shape));
  }
  if (layout.span == 0) return absl::OkStatus();
  const std::vector<int64_t> strides = StridesOf(buffer);
  for (size_t i = 0; i < strides.size(); ++i) {
    if (layout.shape[i] > 1 && strides[i] != layout.strides[i]) {
      return Refuse("'", data.name, "' has strides ", Tuple(strides),
                    ", but must have ", Tuple(layout.strides),
                    "; copy it to that layout, or declare its strides");
    }
  }
  return absl::OkStatus();
}

absl::Status Binder::BindMemory(const Arguments& arguments) {
  for (const DataId id : ids_) {
    const Data& data = graph_.data(id);
    const Layout& layout = binding_.layouts[Index(id)];
    void* const memory = arguments.buffers.at(data.name).data;
    if (layout.span > 0 &&
        (memory == nullptr ||
         reinterpret_cast<uintptr_t>(memory) % SizeOf(data.type) != 0)) {
      return Refuse("'", data.name, "' is null or misaligned; pass a copy");
    }
    binding_.data[Index(id)] = memory;
    MF_RETURN_IF_ERROR(CheckFacts(data, layout, memory));
    MF_RETURN_IF_ERROR(CheckValueRange(graph_, id, binding_));
  }
  return absl::OkStatus();
}

// Passes take different containers to be different memory.
absl::Status Binder::CheckOverlaps() const {
  struct Extent {
    uintptr_t begin;
    uintptr_t end;
    DataId id;
    auto operator<=>(const Extent&) const = default;
  };
  absl::InlinedVector<Extent, 16> extents;
  for (const DataId id : ids_) {
    const Layout& layout = binding_.layouts[Index(id)];
    if (layout.span == 0) continue;
    const size_t size = SizeOf(graph_.data(id).type);
    auto begin = reinterpret_cast<uintptr_t>(binding_.data[Index(id)]);
    for (size_t i = 0; i < layout.shape.size(); ++i) {
      begin -= std::max<int64_t>(-layout.strides[i], 0) *
               (layout.shape[i] - 1) * size;
    }
    extents.push_back({begin, begin + layout.span * size, id});
  }
  std::sort(extents.begin(), extents.end());
  Extent farthest{};
  Extent farthest_written{};
  for (const Extent& extent : extents) {
    const bool is_written = written_.contains(extent.id);
    const Extent& rival = is_written ? farthest : farthest_written;
    if (extent.begin < rival.end) {
      const auto [first, second] = std::minmax(rival.id, extent.id);
      return Refuse("'", graph_.data(first).name, "' and '",
                    graph_.data(second).name,
                    "' overlap or interleave in memory, and the graph "
                    "writes one of them; pass a copy");
    }
    if (extent.end > farthest.end) farthest = extent;
    if (is_written) farthest_written = extent;
  }
  return absl::OkStatus();
}

absl::StatusOr<Binding> Bind(const Graph& graph, const Arguments& arguments) {
  Binder binder(graph);
  MF_RETURN_IF_ERROR(binder.Bind(arguments));
  return binder.binding();
}

absl::StatusOr<Layout> LayoutOf(const Graph& graph, DataId data,
                                const SymbolValues& symbols) {
  MF_ASSIGN_OR_RETURN(const KnownSymbols known, GivenSymbols(graph, symbols));
  MF_ASSIGN_OR_RETURN(Layout layout,
                      EvaluateLayout(graph, graph.data(data), known));
  if (const ExprList& range = graph.data(data).value_range; !range.empty()) {
    MF_ASSIGN_OR_RETURN(layout.least, EvaluateSize(graph, range[0], known));
  }
  return layout;
}

}  // namespace mechfuse
