#include "mechfuse/mechanisms/neuron/inside/solver/relocation_slots.h"

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

namespace mechfuse::nrn {
namespace {

// A function has one slot for calls, and another if its address is taken.
#if defined(__x86_64__)
constexpr uint32_t kCallSlot = R_X86_64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_X86_64_GLOB_DAT;
#else
constexpr uint32_t kCallSlot = R_AARCH64_JUMP_SLOT;
constexpr uint32_t kAddressSlot = R_AARCH64_GLOB_DAT;
#endif

template <typename T>
T* At(uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

struct LoadedLibrary {
  uintptr_t base = 0;
  std::span<const Elf64_Phdr> segments;
};

LoadedLibrary LibraryThatHolds(const void* address) {
  struct Search {
    uintptr_t address;
    LoadedLibrary found;
  } search = {reinterpret_cast<uintptr_t>(address), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        Search& search = *static_cast<Search*>(data);
        const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
        for (const Elf64_Phdr& segment : segments) {
          const uintptr_t begin = info->dlpi_addr + segment.p_vaddr;
          if (segment.p_type == PT_LOAD &&
              search.address - begin < segment.p_memsz) {
            search.found = {info->dlpi_addr, segments};
            return 1;
          }
        }
        return 0;
      },
      &search);
  return search.found;
}

// The value of a tag of the dynamic section, or 0.
uintptr_t DynamicValue(const LoadedLibrary& library, int64_t tag) {
  for (const Elf64_Phdr& segment : library.segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = At<Elf64_Dyn>(library.base + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

// glibc adds the library's base to these addresses as it loads; musl does not.
template <typename T>
const T* DynamicTable(const LoadedLibrary& library, int64_t tag) {
  const uintptr_t value = DynamicValue(library, tag);
  return At<T>(value < library.base ? library.base + value : value);
}

// The pages that the loader makes read-only once it has filled them (RELRO).
std::span<char> ReadOnlyPages(const LoadedLibrary& library) {
  const uintptr_t page = sysconf(_SC_PAGESIZE);
  for (const Elf64_Phdr& segment : library.segments) {
    if (segment.p_type != PT_GNU_RELRO) continue;
    const uintptr_t begin = library.base + segment.p_vaddr;
    return {At<char>(begin / page * page),
            At<char>((begin + segment.p_memsz) / page * page)};
  }
  return {};
}

struct SlotChanges {
  struct Change {
    void** slot;
    void* value;
  };
  std::vector<Change> changes;
  std::span<char> read_only;

  // Exchanges each slot with its value, so a second call undoes the first.
  bool Exchange() {
    if (!Protect(PROT_READ | PROT_WRITE)) return false;
    for (Change& change : changes) std::swap(*change.slot, change.value);
    Protect(PROT_READ);
    return true;
  }

  bool Protect(int access) const {
    return read_only.empty() ||
           mprotect(read_only.data(), read_only.size(), access) == 0;
  }
};

SlotChanges redirected_slots;

}  // namespace

std::string LookUp(const std::vector<Binding>& bindings) {
  for (const Binding& binding : bindings) {
    void* const address = dlsym(RTLD_DEFAULT, binding.symbol);
    if (address == nullptr) {
      return std::string("This build of NEURON does not export ") +
             binding.symbol + ".";
    }
    std::memcpy(binding.address, static_cast<const void*>(&address),
                sizeof address);
  }
  return "";
}

std::string RedirectSlots(const std::vector<Binding>& bindings) {
  std::vector<const Binding*> wanted;
  for (const Binding& binding : bindings) {
    if (binding.stand_in != nullptr) wanted.push_back(&binding);
  }
  const LoadedLibrary library =
      LibraryThatHolds(dlsym(RTLD_DEFAULT, wanted.front()->symbol));
  const auto* symbols = DynamicTable<Elf64_Sym>(library, DT_SYMTAB);
  const auto* names = DynamicTable<char>(library, DT_STRTAB);

  SlotChanges found = {{}, ReadOnlyPages(library)};
  std::vector<const Binding*> missing = wanted;
  for (const auto& [table, bytes] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const Elf64_Rela& relocation :
         std::span(DynamicTable<Elf64_Rela>(library, table),
                   DynamicValue(library, bytes) / sizeof(Elf64_Rela))) {
      const uint32_t kind = ELF64_R_TYPE(relocation.r_info);
      if (kind != kCallSlot && kind != kAddressSlot) continue;
      const char* name =
          names + symbols[ELF64_R_SYM(relocation.r_info)].st_name;
      for (const Binding* binding : wanted) {
        if (std::strcmp(name, binding->symbol) != 0) continue;
        found.changes.push_back(
            {At<void*>(library.base + relocation.r_offset), binding->stand_in});
        std::erase(missing, binding);
      }
    }
  }
  if (!missing.empty()) {
    return std::string("This build of NEURON calls ") +
           missing.front()->symbol +
           " directly, and not through a relocation slot.";
  }
  if (!found.Exchange()) {
    return "The system does not let NEURON's relocation slots be written.";
  }
  redirected_slots = std::move(found);
  return "";
}

bool RestoreSlots() {
  if (!redirected_slots.Exchange()) return false;
  redirected_slots = {};
  return true;
}

}  // namespace mechfuse::nrn

#else

namespace mechfuse::nrn {

std::string LookUp(const std::vector<Binding>&) {
  return "NEURON's solver can be replaced only on Linux, on x86-64 or AArch64.";
}
std::string RedirectSlots(const std::vector<Binding>& bindings) {
  return LookUp(bindings);
}
bool RestoreSlots() { return true; }

}  // namespace mechfuse::nrn

#endif
