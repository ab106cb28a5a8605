// Binds the arguments that the settings name to constants, for constant folding
// to use. They stay arguments, and the value becomes a fact that each call
// checks, so that no caller's value is ever ignored. Exact.
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/accesses.h"
#include "mechfuse/graph/arguments.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

absl::Status CannotBind(absl::string_view name, absl::string_view why) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot bind '", name, "' to a constant: ", why));
}

bool IsWholeWithin(double value, int64_t limit) {
  return value == std::floor(value) &&
         std::abs(value) <= static_cast<double>(limit);
}

absl::StatusOr<bool> BindSymbol(Graph& graph, SymbolId id, double value) {
  const Symbol& symbol = graph.symbol(id);
  if (!IsWholeWithin(value, kMaxSymbolValue)) {
    return CannotBind(symbol.name, "a symbol is a whole number within 2^40");
  }
  const auto whole = static_cast<int64_t>(value);
  if (symbol.fixed_value == whole) return false;
  if (symbol.fixed_value) {
    return CannotBind(symbol.name, "it has another value");
  }
  if (!symbol.Allows(whole)) {
    return CannotBind(symbol.name, "the value is outside its declared range");
  }
  graph.FixSymbol(id, whole);
  return true;
}

absl::StatusOr<bool> BindData(Graph& graph, DataId id, double value) {
  Data& data = graph.data(id);
  if (!IsFloat(data.type) &&
      !IsWholeWithin(
          value, data.type == DataType::kInt32 ? INT32_MAX : kMaxSymbolValue)) {
    return CannotBind(data.name, "the value does not fit its type");
  }
  if (data.unique) return CannotBind(data.name, "its elements are unique");
  if (!data.value_range.empty()) {
    return CannotBind(data.name, "it is declared with a range of values");
  }
  if (data.fixed) {
    if (FixedValue(data) == Convert(Value::Real(value), data.type)) {
      return false;
    }
    return CannotBind(data.name, "it has another value");
  }
  if (WrittenData(graph.body()).contains(id)) {
    return CannotBind(data.name, "the graph writes it");
  }
  data.default_value = value;
  data.fixed = true;
  return true;
}

absl::StatusOr<bool> BindName(Graph& graph, const std::string& name,
                              double value) {
  if (const std::optional<SymbolId> id = graph.FindSymbol(name);
      id && graph.symbol(*id).kind == SymbolKind::kArgument) {
    return BindSymbol(graph, *id, value);
  }
  if (const std::optional<DataId> id = graph.FindData(name);
      id && graph.data(*id).storage == Storage::kArgument) {
    return BindData(graph, *id, value);
  }
  std::vector<std::string> names;
  for (const SymbolId id : graph.SymbolIds(SymbolKind::kArgument)) {
    names.push_back(graph.symbol(id).name);
  }
  for (const DataId id : graph.DataIds(Storage::kArgument)) {
    names.push_back(graph.data(id).name);
  }
  return CannotBind(name,
                    absl::StrCat("it is not an argument; ",
                                 DidYouMean(name, names, "leave it out")));
}

absl::StatusOr<bool> BindConstants(Graph& graph, PassContext& context) {
  for (const auto& [name, value] : context.settings().constants) {
    MF_ASSIGN_OR_RETURN(const bool bound, BindName(graph, name, value));
    if (bound) context.Note(absl::StrCat("bind '", name, "' to ", value));
  }
  return context.changed();
}

Work WorkOfBindingConstants(const Census& c, const PassSettings& settings) {
  const Amount constants = settings.constants.size();
  return InPlace(Walks(constants, c), constants, c);
}

}  // namespace

Pass ConstantBinding() {
  return {"constant-binding", PassKind::kInterstate,
          "binds arguments to given constants", BindConstants,
          WorkOfBindingConstants};
}

}  // namespace mechfuse
