// Element types, and single values of them.
#ifndef MECHFUSE_GRAPH_VALUE_H_
#define MECHFUSE_GRAPH_VALUE_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace mechfuse {

// kInt32 exists in memory only: a load widens it to kInt64, and a store keeps
// the low 32 bits.
enum class DataType : uint8_t { kBool, kInt32, kInt64, kFloat32, kFloat64 };

absl::string_view Name(DataType type);  // "bool", "i32", "i64", "f32", "f64".
std::optional<DataType> DataTypeNamed(absl::string_view name);
size_t SizeOf(DataType type);

constexpr bool IsFloat(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat64;
}

// The type of the expressions that are loaded from and stored to `stored`.
constexpr DataType ComputeType(DataType stored) {
  return stored == DataType::kInt32 ? DataType::kInt64 : stored;
}

// Compares by bits: 0.0 and -0.0 differ, and NaN equals NaN.
class Value {
 public:
  Value() = default;
  static Value Bool(bool value) { return {DataType::kBool, value ? 1 : 0}; }
  static Value Int(int64_t value) { return {DataType::kInt64, value}; }
  // Rounds `value` to `type`, a floating-point type.
  static Value Real(double value, DataType type = DataType::kFloat64);
  static Value Zero(DataType type) { return {ComputeType(type), 0}; }
  static Value FromBits(DataType type, int64_t bits) { return {type, bits}; }

  DataType type() const { return type_; }
  int64_t bits() const { return bits_; }
  bool boolean() const { return bits_ != 0; }
  int64_t integer() const { return bits_; }
  double real() const { return std::bit_cast<double>(bits_); }  // f32 too.

  bool operator==(const Value&) const = default;

 private:
  Value(DataType type, int64_t bits) : type_(type), bits_(bits) {}

  DataType type_ = DataType::kInt64;
  int64_t bits_ = 0;
};

// Converts as Op::kCast does. A float becomes an integer by truncation; it
// saturates, and NaN becomes 0. Anything but zero becomes true.
Value Convert(Value value, DataType to);

// Element `offset` of an array of `type`.
Value ReadElement(const void* array, DataType type, int64_t offset);
void WriteElement(void* array, DataType type, int64_t offset, Value value);

// The shortest text that reads back exactly: "true", "3", "3.0", "0.1f", "inf".
std::string ToString(Value value);

}  // namespace mechfuse

#endif  // MECHFUSE_GRAPH_VALUE_H_
