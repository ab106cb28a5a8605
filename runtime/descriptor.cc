#include "mechfuse/runtime/descriptor.h"

#include <unistd.h>

#include <array>
#include <cerrno>

namespace mechfuse {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::optional<std::string> Descriptor::Read() const {
  std::string bytes;
  std::array<char, 1 << 14> buffer{};
  while (const ssize_t size = pread(number_, buffer.data(), buffer.size(),
                                    static_cast<off_t>(bytes.size()))) {
    if (size < 0 && errno != EINTR) return std::nullopt;
    if (size > 0) bytes.append(buffer.data(), static_cast<size_t>(size));
  }
  return bytes;
}

bool Descriptor::Write(absl::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t size = write(number_, bytes.data(), bytes.size());
    if (size < 0 && errno != EINTR) return false;
    if (size > 0) bytes.remove_prefix(static_cast<size_t>(size));
  }
  return true;
}

}  // namespace mechfuse
