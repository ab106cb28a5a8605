#include "measure.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "mechfuse/graph/visits.h"

namespace {

struct alignas(std::max_align_t) Header {
  int64_t bytes;
};

thread_local int64_t held = 0;
thread_local int64_t peak = 0;

void* Allocate(size_t bytes) {
  auto* header = static_cast<Header*>(std::malloc(sizeof(Header) + bytes));
  if (header == nullptr) std::abort();
  header->bytes = static_cast<int64_t>(bytes);
  held += header->bytes;
  peak = std::max(peak, held);
  return header + 1;
}

void Free(void* memory) {
  if (memory == nullptr) return;
  Header* header = static_cast<Header*>(memory) - 1;
  held -= header->bytes;
  std::free(header);
}

}  // namespace

// Every form, as a sanitizer would otherwise supply those left out.
using Nothrow = const std::nothrow_t&;
void* operator new(size_t bytes) { return Allocate(bytes); }
void* operator new[](size_t bytes) { return Allocate(bytes); }
void* operator new(size_t bytes, Nothrow) noexcept { return Allocate(bytes); }
void* operator new[](size_t bytes, Nothrow) noexcept { return Allocate(bytes); }
void operator delete(void* memory) noexcept { Free(memory); }
void operator delete[](void* memory) noexcept { Free(memory); }
void operator delete(void* memory, size_t) noexcept { Free(memory); }
void operator delete[](void* memory, size_t) noexcept { Free(memory); }
void operator delete(void* memory, Nothrow) noexcept { Free(memory); }
void operator delete[](void* memory, Nothrow) noexcept { Free(memory); }

namespace mechfuse {

Work Measure(absl::FunctionRef<void()> step) {
  const uint64_t visits = VisitsSoFar();
  const int64_t start = peak = held;
  step();
  return {VisitsSoFar() - visits, static_cast<uint64_t>(peak - start),
          static_cast<uint64_t>(std::max<int64_t>(held - start, 0))};
}

}  // namespace mechfuse
