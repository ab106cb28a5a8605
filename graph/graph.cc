#include "mechfuse/graph/graph.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace mechfuse {

absl::string_view Name(Target target) {
  return target == Target::kCpu ? "cpu" : "cuda";
}

absl::StatusOr<Target> TargetNamed(absl::string_view name) {
  for (const Target target : {Target::kCpu, Target::kCuda}) {
    if (Name(target) == name) return target;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown target '", name, "'; use 'cpu' or 'cuda'"));
}

bool IsValidName(absl::string_view name) {
  if (name.empty() || absl::ascii_isdigit(name[0]) || name[0] == '.') {
    return false;
  }
  return std::all_of(name.begin(), name.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.';
  });
}

std::optional<Value> FixedValue(const Data& data) {
  if (!data.fixed || !data.default_value) return std::nullopt;
  return Convert(Value::Real(*data.default_value), data.type);
}

DataId Graph::AddData(Data data) {
  const auto id = static_cast<DataId>(data_.size());
  data.name = UnusedName(data.name);
  data_by_name_[data.name] = id;
  data_.push_back({std::move(data)});
  return id;
}

SymbolId Graph::AddSymbol(absl::string_view name, SymbolKind kind) {
  const auto id = static_cast<SymbolId>(symbols_.size());
  symbols_.push_back({UnusedName(name), kind});
  symbols_by_name_[symbols_.back().name] = id;
  return id;
}

SymbolId Graph::Iterator(absl::string_view name) {
  const std::optional<SymbolId> id = FindSymbol(name);
  if (id && symbol(*id).kind == SymbolKind::kIterator) return *id;
  return AddSymbol(name, SymbolKind::kIterator);
}

void Graph::RemoveData(DataId id) {
  const std::string& name = data(id).name;
  // Frees the name's number, so that later names do not depend on what was
  // added and removed before.
  const size_t cut = name.rfind('_');
  const auto last = last_suffix_.find(name.substr(0, cut));
  if (int suffix = 0; cut != std::string::npos && last != last_suffix_.end() &&
                      absl::SimpleAtoi(name.substr(cut + 1), &suffix)) {
    last->second = std::clamp(suffix - 1, 0, last->second);
  }
  data_by_name_.erase(name);
  data_[Index(id)].removed = true;
}

bool Graph::HasData(DataId id) const {
  return Index(id) < data_.size() && !data_[Index(id)].removed;
}

std::optional<DataId> Graph::FindData(absl::string_view name) const {
  const auto found = data_by_name_.find(name);
  if (found == data_by_name_.end()) return std::nullopt;
  return found->second;
}

std::optional<SymbolId> Graph::FindSymbol(absl::string_view name) const {
  const auto found = symbols_by_name_.find(name);
  if (found == symbols_by_name_.end()) return std::nullopt;
  return found->second;
}

std::vector<DataId> Graph::DataIds(Storage storage) const {
  std::vector<DataId> ids;
  for (size_t i = 0; i < data_.size(); ++i) {
    if (!data_[i].removed && data_[i].data.storage == storage) {
      ids.push_back(static_cast<DataId>(i));
    }
  }
  return ids;
}

std::vector<SymbolId> Graph::SymbolIds(SymbolKind kind) const {
  std::vector<SymbolId> ids;
  for (size_t i = 0; i < symbols_.size(); ++i) {
    if (symbols_[i].kind == kind) ids.push_back(static_cast<SymbolId>(i));
  }
  return ids;
}

ExprId Graph::Load(DataId id, ExprList indices) {
  return exprs_.Load(id, data(id).type, std::move(indices));
}

std::string Graph::UnusedName(absl::string_view wanted) {
  std::string name(wanted);
  while (data_by_name_.contains(name) || symbols_by_name_.contains(name)) {
    name = absl::StrCat(wanted, "_", ++last_suffix_[wanted]);
  }
  return name;
}

std::optional<int64_t> LiteralSize(const Graph& graph, DataId local) {
  int64_t elements = 1;
  for (const ExprId extent : graph.data(local).shape) {
    const std::optional<Value> size = graph.exprs().AsConstant(extent);
    if (!size || size->integer() < 1 ||
        size->integer() > kMaxLocalElements / elements) {
      return std::nullopt;
    }
    elements *= size->integer();
  }
  return elements;
}

}  // namespace mechfuse
