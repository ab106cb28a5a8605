#include "device.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>

namespace cuda_double {
namespace {

constexpr size_t kArenaBytes = size_t{16} << 30;
// Between allocations. It is a multiple of their alignment on a GPU.
constexpr size_t kGap = 1024;

void Mark(const char* how, const char* address, size_t bytes) {
  using Function = void(const volatile void*, size_t);
  if (auto* mark = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, how))) {
    mark(address, bytes);
  }
}

void Poison(const char* address, size_t bytes) {
  Mark("__asan_poison_memory_region", address, bytes);
}

}  // namespace

bool HasAddressSanitizer() {
  return dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
}

ScratchFile::ScratchFile(const std::string& bytes) {
  // The loader knows a library by its name, so none may come twice.
  static int count = 0;
  const char* folder = std::getenv("TMPDIR");
  path_ = std::string(folder != nullptr ? folder : "/tmp") + "/cuda-double-" +
          std::to_string(__atomic_add_fetch(&count, 1, __ATOMIC_RELAXED)) +
          "-XXXXXX";
  close(mkstemp(path_.data()));
  std::ofstream(path_, std::ios::binary) << bytes;
}

ScratchFile::~ScratchFile() { unlink(path_.c_str()); }

DeviceMemory::DeviceMemory()
    : arena_(static_cast<char*>(
          mmap(nullptr, kArenaBytes, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {}

char* DeviceMemory::Allocate(size_t bytes, int device) {
  if (bytes > kArenaBytes) return nullptr;
  const size_t room = (bytes / kGap + 3) * kGap;
  if (room > kArenaBytes - used_) return nullptr;
  char* const address = arena_ + used_ + kGap;
  used_ += room;
  Poison(address - kGap, room);
  Mark("__asan_unpoison_memory_region", address, bytes);
  Open();
  std::memset(address, 0xff, bytes);
  Close();
  blocks_[address] = {bytes, device};
  return address;
}

bool DeviceMemory::Free(const char* address) {
  const auto block = blocks_.find(address);
  if (block == blocks_.end()) return false;
  Poison(address, block->second.bytes);
  blocks_.erase(block);
  if (blocks_.empty()) used_ = 0;
  return true;
}

std::optional<int> DeviceMemory::Owner(const char* address,
                                       size_t bytes) const {
  auto block = blocks_.upper_bound(address);
  if (block == blocks_.begin()) return std::nullopt;
  --block;
  const auto offset = static_cast<size_t>(address - block->first);
  if (offset > block->second.bytes || bytes > block->second.bytes - offset) {
    return std::nullopt;
  }
  return block->second.device;
}

void DeviceMemory::Open() const {
  mprotect(arena_, used_, PROT_READ | PROT_WRITE);
}

void DeviceMemory::Close() const { mprotect(arena_, used_, PROT_NONE); }

}  // namespace cuda_double
