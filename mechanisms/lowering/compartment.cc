#include "mechfuse/mechanisms/lowering/compartment.h"

#include <algorithm>
#include <array>
#include <utility>

namespace mechfuse::lowering {
namespace {

struct SharedVariable {
  absl::string_view name;
  absl::string_view unit;
  double default_value;
  bool per_cell;
  bool published = true;
};

constexpr auto kSharedVariables = std::to_array<SharedVariable>({
    {"v", "mV", -65, true},
    {"t", "ms", 0, false},
    {"dt", "ms", 0.025, false},
    {"celsius", "degC", 6.3, false},
    {"i", "mA/cm2", 0, true},
    {"g", "S/cm2", 0, true},
    {"i_electrode", "mA/cm2", 0, true},
    {"diam", "um", 10, true},
    {"area", "um2", 1000, true},
    {"seed", "", 0, false},
    {"spike_threshold", "mV", -10, true},
    // Of the stand-alone form.
    {"v_init", "mV", -65, true},
    {"cm", "uF/cm2", 1, true},
    {"stimulus", "nA", 0, true, false},
    {"clamp", "mV", -65, true, false},
    {"clamped", "", 0, false, false},
});

}  // namespace

Compartment::Compartment(Model& model, bool has_celsius_per_cell,
                         absl::string_view count, absl::string_view iterator)
    : model_(model) {
  cells_ = {
      graph().Iterator(iterator), graph().exprs().Int(0),
      graph().exprs().Symbol(graph().AddSymbol(count, SymbolKind::kArgument))};
  for (const char* name : {"v", "t", "dt", "celsius", "i", "g"}) Shared(name);
  if (has_celsius_per_cell) {
    Memlet& celsius = shared_.at("celsius");
    graph().data(celsius.data).shape = {cells_.end};
    celsius.indices = {cell().id()};
    NotePerCell(celsius.data);
  }
}

Term Compartment::cell() const {
  return {graph().exprs(), graph().exprs().Symbol(cells_.iterator)};
}

Memlet Compartment::AddArray(absl::string_view name, double default_value) {
  const DataId data = AddScalar(name, default_value).data;
  graph().data(data).shape = {cells_.end};
  return {data, {cell().id()}};
}

Memlet Compartment::AddScalar(absl::string_view name, double default_value) {
  return {graph().AddData(
      {.name = std::string(name), .default_value = default_value})};
}

ModelVariable& Compartment::Publish(const Memlet& memlet,
                                    absl::string_view unit,
                                    absl::string_view name) {
  model_.variables.push_back(
      {.name = name.empty() ? NameOf(memlet) : std::string(name),
       .data = NameOf(memlet),
       .unit = std::string(unit),
       .is_shared = graph().data(memlet.data).owner.empty()});
  return model_.variables.back();
}

std::optional<Memlet> Compartment::FindPublished(absl::string_view name) const {
  for (const ModelVariable& variable : model_.variables) {
    if (variable.name != name) continue;
    Memlet memlet{*graph().FindData(variable.data)};
    if (!graph().data(memlet.data).shape.empty()) {
      memlet.indices = {cell().id()};
    }
    return memlet;
  }
  return std::nullopt;
}

Memlet Compartment::Shared(absl::string_view name) {
  const auto [entry, is_new] = shared_.try_emplace(std::string(name));
  if (is_new) {
    const SharedVariable& variable = *std::find_if(
        kSharedVariables.begin(), kSharedVariables.end(),
        [&](const SharedVariable& known) { return known.name == name; });
    entry->second = variable.per_cell ? AddArray(name, variable.default_value)
                                      : AddScalar(name, variable.default_value);
    if (variable.published) Publish(entry->second, variable.unit, name);
  }
  return entry->second;
}

Term Compartment::LoadShared(absl::string_view name) {
  return {graph().exprs(), graph().Load(Shared(name))};
}

Block Compartment::MapOverCells(absl::string_view name,
                                absl::FunctionRef<void(MapBuilder&)> emit) {
  MapBuilder builder(graph(), "membrane");
  emit(builder);
  return std::move(builder).Finish(cells_, name);
}

}  // namespace mechfuse::lowering
