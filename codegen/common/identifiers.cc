#include "mechfuse/codegen/common/identifiers.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

// Avoids what C++ reserves (a leading or doubled underscore) and what looks
// like a header's guard (several words in capitals).
std::string Stem(absl::string_view name) {
  std::string stem;
  for (const char c : absl::StrCat(name, "_")) {
    if (absl::ascii_isalnum(c)) {
      stem += c;
    } else if (!stem.empty() && stem.back() != '_') {
      stem += '_';
    }
  }
  if (stem.empty() || absl::ascii_isdigit(stem.front())) return "x_" + stem;
  if (std::count(stem.begin(), stem.end(), '_') > 1 &&
      std::none_of(stem.begin(), stem.end(), absl::ascii_islower)) {
    absl::AsciiStrToLower(&stem);
  }
  return stem;
}

}  // namespace

Identifiers::Identifiers(const Graph& graph)
    : data_(graph.data_capacity()), symbols_(graph.symbol_count()) {
  // By name, since ids depend on how the graph came to be.
  std::multimap<absl::string_view, std::string*> slots;
  for (size_t i = 0; i < data_.size(); ++i) {
    const auto id = static_cast<DataId>(i);
    if (graph.HasData(id)) slots.emplace(graph.data(id).name, &data_[i]);
  }
  for (size_t i = 0; i < symbols_.size(); ++i) {
    slots.emplace(graph.symbol(static_cast<SymbolId>(i)).name, &symbols_[i]);
  }
  absl::flat_hash_set<std::string> taken;
  for (const auto& [name, slot] : slots) {
    const std::string stem = Stem(name);
    *slot = stem;
    for (int number = 2; !taken.insert(*slot).second; ++number) {
      *slot = absl::StrCat(stem, number, "_");
    }
  }
}

}  // namespace mechfuse
