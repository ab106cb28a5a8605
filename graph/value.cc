#include "mechfuse/graph/value.h"

#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "absl/strings/str_cat.h"

namespace mechfuse {
namespace {

constexpr std::array<absl::string_view, 5> kTypeNames = {"bool", "i32", "i64",
                                                         "f32", "f64"};

int64_t Truncate(double value) {
  constexpr double kLimit = 0x1p63;
  if (std::isnan(value)) return 0;
  if (value >= kLimit) return std::numeric_limits<int64_t>::max();
  if (value <= -kLimit) return std::numeric_limits<int64_t>::min();
  return static_cast<int64_t>(value);
}

template <typename Float>
std::string ShortestText(Float value) {
  std::array<char, 32> buffer{};
  char* const begin = buffer.data();
  char* const end = begin + buffer.size();
  std::string text(begin, std::to_chars(begin, end, value).ptr);
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

}  // namespace

absl::string_view Name(DataType type) {
  return kTypeNames[static_cast<size_t>(type)];
}

std::optional<DataType> DataTypeNamed(absl::string_view name) {
  for (size_t i = 0; i < kTypeNames.size(); ++i) {
    if (kTypeNames[i] == name) return static_cast<DataType>(i);
  }
  return std::nullopt;
}

size_t SizeOf(DataType type) {
  if (type == DataType::kBool) return 1;
  return type == DataType::kInt32 || type == DataType::kFloat32 ? 4 : 8;
}

Value Value::Real(double value, DataType type) {
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  if (type == DataType::kFloat32) value = static_cast<float>(value);
  return {type, std::bit_cast<int64_t>(value)};
}

Value Convert(Value value, DataType to) {
  const bool from_float = IsFloat(value.type());
  if (to == DataType::kBool) {
    return Value::Bool(from_float ? value.real() != 0 : value.boolean());
  }
  if (!IsFloat(to)) {
    return Value::Int(from_float ? Truncate(value.real()) : value.integer());
  }
  if (from_float) return Value::Real(value.real(), to);
  // Through float64, a large integer would be rounded twice.
  if (to == DataType::kFloat32) {
    return Value::Real(static_cast<float>(value.integer()), to);
  }
  return Value::Real(static_cast<double>(value.integer()));
}

Value ReadElement(const void* array, DataType type, int64_t offset) {
  switch (type) {
    case DataType::kBool:
      return Value::Bool(static_cast<const uint8_t*>(array)[offset] != 0);
    case DataType::kInt32:
      return Value::Int(static_cast<const int32_t*>(array)[offset]);
    case DataType::kInt64:
      return Value::Int(static_cast<const int64_t*>(array)[offset]);
    case DataType::kFloat32:
      return Value::Real(static_cast<const float*>(array)[offset], type);
    case DataType::kFloat64:
      break;
  }
  return Value::Real(static_cast<const double*>(array)[offset]);
}

void WriteElement(void* array, DataType type, int64_t offset, Value value) {
  switch (type) {
    case DataType::kBool:
      static_cast<bool*>(array)[offset] = value.boolean();
      break;
    case DataType::kInt32:
      static_cast<int32_t*>(array)[offset] =
          static_cast<int32_t>(value.integer());
      break;
    case DataType::kInt64:
      static_cast<int64_t*>(array)[offset] = value.integer();
      break;
    case DataType::kFloat32:
      static_cast<float*>(array)[offset] = static_cast<float>(value.real());
      break;
    case DataType::kFloat64:
      static_cast<double*>(array)[offset] = value.real();
      break;
  }
}

std::string ToString(Value value) {
  switch (value.type()) {
    case DataType::kBool:
      return value.boolean() ? "true" : "false";
    case DataType::kFloat32:
      return ShortestText(static_cast<float>(value.real())) + "f";
    case DataType::kFloat64:
      return ShortestText(value.real());
    default:
      return absl::StrCat(value.integer());
  }
}

}  // namespace mechfuse
