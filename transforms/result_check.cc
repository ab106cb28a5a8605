#include "mechfuse/transforms/result_check.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/interpreter.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {
namespace {

std::vector<int64_t> ElementOffsets(const Layout& layout) {
  std::vector<int64_t> offsets = {0};
  for (size_t i = 0; i < layout.shape.size(); ++i) {
    std::vector<int64_t> finer;
    for (const int64_t offset : offsets) {
      for (int64_t k = 0; k < layout.shape[i]; ++k) {
        finer.push_back(offset + k * layout.strides[i]);
      }
    }
    offsets = std::move(finer);
  }
  return offsets;
}

bool Agree(Value before, Value after, double allowed) {
  return before == after || (IsFloat(before.type()) &&
                             std::abs(before.real() - after.real()) <= allowed);
}

}  // namespace

absl::StatusOr<Results> InterpretOnCopies(const Graph& graph,
                                          const Arguments& arguments) {
  // The copies are written, so the originals may be read-only.
  Arguments writable = arguments;
  for (auto& [name, buffer] : writable.buffers) buffer.writable = true;
  MF_ASSIGN_OR_RETURN(Binding binding, Bind(graph, writable));
  const std::vector<DataId> ids = graph.DataIds(Storage::kArgument);
  std::vector<std::vector<int64_t>> copies;
  for (const DataId id : ids) {
    const Layout& layout = binding.layouts[Index(id)];
    if (layout.span == 0) continue;
    const auto size = static_cast<int64_t>(SizeOf(graph.data(id).type));
    const std::vector<int64_t> offsets = ElementOffsets(layout);
    const int64_t lowest = *std::min_element(offsets.begin(), offsets.end());
    void*& data = binding.data[Index(id)];
    auto* copy =
        reinterpret_cast<char*>(copies.emplace_back(layout.span).data());
    std::memcpy(copy, static_cast<char*>(data) + lowest * size,
                layout.span * size);
    data = copy - lowest * size;
  }
  MF_RETURN_IF_ERROR(Interpret(graph, binding));
  Results results;
  for (const DataId id : ids) {
    const Data& data = graph.data(id);
    std::vector<Value>& values = results[data.name];
    for (const int64_t offset : ElementOffsets(binding.layouts[Index(id)])) {
      values.push_back(ReadElement(binding.data[Index(id)], data.type, offset));
    }
  }
  return results;
}

absl::Status CompareResults(const Results& before, const Results& after,
                            double tolerance) {
  constexpr double kFloat32Coarseness = 1e6;
  for (const auto& [name, expected] : before) {
    const auto actual = after.find(name);
    if (actual == after.end() || actual->second.size() != expected.size()) {
      return absl::InternalError(
          absl::StrCat("argument '", name, "' is gone or has another size"));
    }
    double allowed = 0;
    for (const Value value : expected) {
      if (!IsFloat(value.type()) || !std::isfinite(value.real())) continue;
      const bool coarse = value.type() == DataType::kFloat32;
      allowed = std::max(allowed, std::abs(value.real()) * tolerance *
                                      (coarse ? kFloat32Coarseness : 1));
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      if (Agree(expected[i], actual->second[i], allowed)) continue;
      return absl::InternalError(absl::StrCat(
          "the results changed: element ", i, " of '", name, "' was ",
          ToString(expected[i]), " and is ", ToString(actual->second[i])));
    }
  }
  return absl::OkStatus();
}

}  // namespace mechfuse
