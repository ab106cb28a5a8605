// An open file or folder.
#ifndef MECHFUSE_RUNTIME_DESCRIPTOR_H_
#define MECHFUSE_RUNTIME_DESCRIPTOR_H_

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"

namespace mechfuse {

// Owns a file descriptor, and closes it. Converts to false if the descriptor is
// negative, as after a failed open(2).
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }

  // The whole file, from its start.
  std::optional<std::string> Read() const;
  // Whether all of `bytes` were written.
  bool Write(absl::string_view bytes) const;

 private:
  int number_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_RUNTIME_DESCRIPTOR_H_
