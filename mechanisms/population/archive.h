// Turns the state of a population into bytes, and back. One function of each
// class lists its state for both directions:
//
//   void Clock::Transfer(Archive& archive) { archive(time, steps); }
//
// The bytes serve copies and pickles within one release. They are no stored
// format.
#ifndef MECHFUSE_MECHANISMS_POPULATION_ARCHIVE_H_
#define MECHFUSE_MECHANISMS_POPULATION_ARCHIVE_H_

#include <cstring>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace mechfuse {

class Archive {
 public:
  Archive() = default;  // Saves.
  explicit Archive(absl::string_view saved) : unread_(saved) {}

  bool restores() const { return unread_.has_value(); }
  // Whether all that was restored so far was there to be read.
  bool ok() const { return ok_; }
  bool is_used_up() const { return unread_ && unread_->empty(); }
  void Fail() { ok_ = false; }
  std::string TakeBytes() { return std::move(saved_); }

  // Takes numbers, standard containers, and classes that have a Transfer.
  template <typename... Values>
  void operator()(Values&... values) {
    (Carry(values), ...);
  }

  // Saves `value`, or fails unless it is what was saved.
  template <typename T>
  void Expect(const T& value) {
    T found = value;
    Carry(found);
    if (found != value) Fail();
  }

  // Saves or restores values whose array must keep its address and size.
  void InPlace(absl::Span<double> values) {
    Expect(values.size());
    CarryBytes(values.data(), values.size() * sizeof(double));
  }

 private:
  void CarryBytes(void* place, size_t size) {
    if (!unread_) {
      saved_.append(static_cast<const char*>(place), size);
    } else if (!ok_ || size > unread_->size()) {
      Fail();
    } else if (size > 0) {
      std::memcpy(place, unread_->data(), size);
      unread_->remove_prefix(size);
    }
  }

  template <typename T>
  void Carry(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      CarryBytes(&value, sizeof(value));
    } else if constexpr (requires { value.Transfer(*this); }) {
      value.Transfer(*this);
    } else if constexpr (requires { value.resize(0); }) {
      size_t size = value.size();
      Carry(size);
      if (unread_ && size > unread_->size()) return Fail();
      value.resize(size);
      if constexpr (std::is_arithmetic_v<typename T::value_type>) {
        CarryBytes(value.data(), size * sizeof(value[0]));
      } else {
        for (auto& element : value) Carry(element);
      }
    } else if constexpr (requires { typename T::mapped_type; }) {
      CarryAs<std::pair<typename T::key_type, typename T::mapped_type>>(value);
    } else if constexpr (requires { typename T::key_type; }) {
      CarryAs<typename T::key_type>(value);
    } else {
      // A struct that cannot have a Transfer has a function beside its user.
      TransferFields(*this, value);
    }
  }

  template <typename Element, typename Tree>
  void CarryAs(Tree& tree) {
    std::vector<Element> elements(tree.begin(), tree.end());
    Carry(elements);
    if (restores()) tree = Tree(elements.begin(), elements.end());
  }

  template <typename First, typename Second>
  void Carry(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }

  template <typename T>
  void Carry(std::optional<T>& optional) {
    bool has_value = optional.has_value();
    T value = optional.value_or(T());
    (*this)(has_value, value);
    optional = has_value ? std::optional(std::move(value)) : std::nullopt;
  }

  std::string saved_;
  std::optional<absl::string_view> unread_;
  bool ok_ = true;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_ARCHIVE_H_
