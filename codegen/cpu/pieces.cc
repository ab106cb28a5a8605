#include "mechfuse/codegen/cpu/pieces.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace mechfuse {
namespace {

constexpr size_t kOperationsPerPiece = 96;
constexpr size_t kMinRunInLoop = 48;

std::string Filled(const std::string& formula, const std::string& slot,
                   const std::vector<std::string>& operands) {
  std::vector<std::pair<std::string, std::string>> texts = {
      {"$0", absl::StrCat("static_cast<double*>(data[", slot, "])")}};
  for (const std::string& operand : operands) {
    texts.emplace_back(absl::StrCat("$", texts.size()), operand);
  }
  return absl::StrReplaceAll(formula, texts);
}

}  // namespace

Pieces::Value Pieces::AddVariable() {
  ++variables_;
  return AddInput(-1);
}

Pieces::Value Pieces::AddInput(int uses) {
  const auto value = static_cast<Value>(values_.size());
  values_.push_back({.uses = uses});
  Place(value);
  return value;
}

Pieces::Value Pieces::Compute(Operation operation, int uses) {
  const auto value = static_cast<Value>(values_.size());
  values_.push_back({.uses = uses});
  Perform(std::move(operation), value);
  return value;
}

void Pieces::Perform(Operation operation, std::optional<Value> variable) {
  waiting_.push_back({std::move(operation), variable});
}

void Pieces::Release(Value value) {
  Held& held = values_[value];
  if (held.uses <= 0) return;
  --held.uses;
  if (held.uses == 0 && held.place >= 0) free_places_.push_back(held.place);
}

std::string Pieces::PlaceOf(Value value) const {
  return absl::StrCat("frame[", values_[value].place, "]");
}

// The place that was freed last is most likely in the cache.
void Pieces::Place(Value value) {
  int& place = values_[value].place;
  if (place >= 0) return;
  if (free_places_.empty()) free_places_.push_back(places_++);
  place = free_places_.back();
  free_places_.pop_back();
}

size_t Pieces::RunLength(absl::Span<const Waiting> rest) {
  absl::flat_hash_set<Value> made;
  size_t length = 0;
  for (const auto& [operation, result] : rest) {
    if (operation.formula != rest[0].operation.formula ||
        result.has_value() != rest[0].result.has_value() ||
        absl::c_any_of(operation.operands,
                       [&](Value x) { return made.contains(x); })) {
      break;
    }
    if (result) made.insert(*result);
    ++length;
  }
  return length;
}

// A row of the table has the slot, the operands' places and the result's.
void Pieces::WriteLoop(absl::Span<const Waiting> run, CodeWriter& out) {
  std::vector<std::string> operands(run[0].operation.operands.size());
  for (size_t k = 0; k < operands.size(); ++k) {
    operands[k] = absl::StrCat("frame[row[", k + 1, "]]");
  }
  std::vector<std::string> rows;
  for (const auto& [operation, result] : run) {
    std::vector<size_t> row = {operation.slot.value_or(0)};
    for (const Value operand : operation.operands) {
      row.push_back(values_[operand].place);
      Release(operand);
    }
    if (result) {
      Place(*result);
      row.push_back(values_[*result].place);
    }
    rows.push_back(absl::StrJoin(row, ","));
  }
  const size_t last = operands.size() + 1;
  out.Open("static const unsigned rows[][", last + 1, "] =");
  for (const std::string& row : rows) out.Line("{", row, "},");
  out.Close(";");
  out.Line("for (const unsigned* row : rows) ",
           run[0].result ? absl::StrCat("frame[row[", last, "]] = ") : "",
           Filled(run[0].operation.formula, "row[0]", operands), ";");
}

// Only values that outlive the piece go to the frame.
void Pieces::WriteEach(absl::Span<const Waiting> piece, CodeWriter& out) {
  absl::flat_hash_map<Value, int> uses_here;
  for (const Waiting& waiting : piece) {
    for (const Value operand : waiting.operation.operands) ++uses_here[operand];
  }
  absl::flat_hash_map<Value, std::string> names;
  for (const auto& [operation, result] : piece) {
    std::vector<std::string> operands;
    for (const Value operand : operation.operands) {
      operands.push_back(names.contains(operand) ? names[operand]
                                                 : PlaceOf(operand));
      Release(operand);
    }
    const std::string formula = Filled(
        operation.formula, absl::StrCat(operation.slot.value_or(0)), operands);
    if (!result) {
      out.Line(formula, ";");
      continue;
    }
    names[*result] = out.NewName();
    out.Line("const F64 ", names[*result], " = ", formula, ";");
    if (values_[*result].uses == uses_here[*result]) continue;
    Place(*result);
    out.Line(PlaceOf(*result), " = ", names[*result], ";");
  }
}

void Pieces::Flush(const std::string& at, const std::string& mask,
                   CodeWriter& out) {
  absl::Span<const Waiting> rest = waiting_;
  while (!rest.empty()) {
    const std::string name = file_.NewFunctionName("piece");
    CodeWriter function;
    function.OpenFunction(
        absl::StrCat("[[gnu::noinline]] static void ", name),
        {"F64* frame", "void* const* data", "i64 at", "Mask mask"});
    size_t length = RunLength(rest);
    if (length >= kMinRunInLoop) {
      WriteLoop(rest.first(length), function);
    } else {
      while (length < std::min(rest.size(), kOperationsPerPiece) &&
             RunLength(rest.subspan(length, kMinRunInLoop)) < kMinRunInLoop) {
        ++length;
      }
      WriteEach(rest.first(length), function);
    }
    function.Close();
    file_.AddFunction(function);
    out.Line(name, "(frame, data, ", at, ", ", mask, ");");
    rest.remove_prefix(length);
  }
  waiting_.clear();
}

}  // namespace mechfuse
