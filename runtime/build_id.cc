#include "mechfuse/runtime/build_id.h"

#include <elf.h>
#include <link.h>

#include <cstdint>
#include <cstring>

#include "absl/types/span.h"

namespace mechfuse {
namespace {

std::string IdAmong(const char* notes, size_t size) {
  const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes + at, sizeof(note));
    at += sizeof(note) + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && at + note.n_descsz <= size) {
      return {notes + at, note.n_descsz};
    }
    at += padded(note.n_descsz);
  }
  return "";
}

int Inspect(dl_phdr_info* object, size_t, void* id) {
  const absl::Span<const ElfW(Phdr)> segments(object->dlpi_phdr,
                                              object->dlpi_phnum);
  const uintptr_t here =
      reinterpret_cast<uintptr_t>(&Inspect) - object->dlpi_addr;
  bool is_ours = false;
  for (const auto& segment : segments) {
    is_ours |=
        segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  }
  for (const auto& segment : segments) {
    if (!is_ours || segment.p_type != PT_NOTE) continue;
    const uintptr_t address = object->dlpi_addr + segment.p_vaddr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives integers.
    const auto* notes = reinterpret_cast<const char*>(address);
    *static_cast<std::string*>(id) += IdAmong(notes, segment.p_memsz);
  }
  return is_ours;
}

}  // namespace

std::string BuildId() {
  std::string id;
  dl_iterate_phdr(Inspect, &id);
  return id;
}

}  // namespace mechfuse
