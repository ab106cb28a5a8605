// Each lane has a stack of its own, and runs until it ends or needs the others.
#include "grid.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

namespace cuda_double {
namespace {

constexpr int kLanes = 32;
constexpr size_t kStackBytes = 8 << 20;

// swapcontext makes a system call, and AddressSanitizer intercepts it.
using Place = std::array<void*, 5>;
[[gnu::noinline]] void Jump(Place& to) { __builtin_longjmp(to.data(), 1); }
[[gnu::noinline]] void Switch(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) Jump(to);
}

enum class Status { kDone, kReady, kExchanging, kConverging };

struct Lane {
  Place place{};
  bool has_stack = false;
  Status status = Status::kDone;
  Dim3 index{};
  unsigned mask = 0;
  const void* site = nullptr;
  uint64_t value = 0;
  int source = 0;
  std::array<uint64_t, kLanes> received{};
};

struct Warp {
  std::array<Lane, kLanes> lanes;
  Lane* running = nullptr;
  Place scheduler{};
  const Kernel* kernel = nullptr;
  void* const* arguments = nullptr;
  Thread thread{};
  unsigned convergences = 0;
} warp;

[[noreturn]] void Undefined(const char* what) {
  std::fprintf(stderr, "CUDA double: %s\n", what);
  std::abort();
}

bool Has(unsigned mask, int lane) { return (mask >> lane & 1) != 0; }

Lane& Yield(Status status) {
  Lane& lane = *warp.running;
  lane.status = status;
  Switch(lane.place, warp.scheduler);
  return lane;
}

const uint64_t* Exchange(unsigned mask, uint64_t value, int source) {
  Lane& lane = *warp.running;
  if (!Has(mask, static_cast<int>(&lane - warp.lanes.data()))) {
    Undefined("a lane is not in its own mask");
  }
  lane.mask = mask;
  lane.value = value;
  lane.source = source;
  return Yield(Status::kExchanging).received.data();
}

unsigned ActiveMask(const void* site) {
  warp.running->site = site;
  return Yield(Status::kConverging).mask;
}

[[noreturn]] void LaneMain() {
  while (true) {
    warp.kernel->run(&warp.thread, warp.arguments);
    Yield(Status::kDone);
  }
}

[[gnu::noinline]] void Start() {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_size = kStackBytes;
  context.uc_stack.ss_sp = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  makecontext(&context, LaneMain, 0);
  setcontext(&context);
}

[[gnu::noinline]] void Resume(Lane& lane) {
  warp.running = &lane;
  warp.thread.thread_index = lane.index;
  if (lane.has_stack) return Switch(warp.scheduler, lane.place);
  lane.has_stack = true;
  if (__builtin_setjmp(warp.scheduler.data()) == 0) Start();
}

template <typename Condition>
unsigned LanesWhere(Condition holds) {
  unsigned mask = 0;
  for (int k = 0; k < kLanes; ++k) mask |= (holds(warp.lanes[k]) ? 1U : 0) << k;
  return mask;
}

// Completes one exchange at which all of its lanes have arrived.
bool CompleteAnExchange() {
  const unsigned alive =
      LanesWhere([](const Lane& lane) { return lane.status != Status::kDone; });
  for (const Lane& first : warp.lanes) {
    if (first.status != Status::kExchanging) continue;
    const unsigned arrived = LanesWhere([&](const Lane& lane) {
      return lane.status == Status::kExchanging && lane.mask == first.mask &&
             (lane.source < 0) == (first.source < 0);
    });
    if (arrived != (first.mask & alive)) continue;
    std::array<uint64_t, kLanes> values{};
    for (int k = 0; k < kLanes; ++k) {
      if (Has(arrived, k)) values[k] = warp.lanes[k].value;
    }
    for (int k = 0; k < kLanes; ++k) {
      Lane& lane = warp.lanes[k];
      if (!Has(arrived, k)) continue;
      if (lane.source >= 0 && !Has(arrived, lane.source)) {
        Undefined("a shuffle reads a lane that takes no part");
      }
      lane.received = values;
      lane.status = Status::kReady;
    }
    return true;
  }
  return false;
}

// A GPU need not bring together all lanes that take one path, so every fourth
// time some are left to come later.
bool Converge() {
  const auto first =
      std::ranges::find(warp.lanes, Status::kConverging, &Lane::status);
  if (first == warp.lanes.end()) return false;
  unsigned mask = LanesWhere([&](const Lane& lane) {
    return lane.status == Status::kConverging && lane.site == first->site;
  });
  if (++warp.convergences % 4 == 0) {
    mask &=
        (warp.convergences * 0x9e3779b9U) | 1U << (first - warp.lanes.begin());
  }
  for (int k = 0; k < kLanes; ++k) {
    if (!Has(mask, k)) continue;
    warp.lanes[k].mask = mask;
    warp.lanes[k].status = Status::kReady;
  }
  return true;
}

void RunWarp(unsigned first_thread, Dim3 block) {
  for (unsigned k = 0; k < kLanes; ++k) {
    const unsigned id = first_thread + k;
    Lane& lane = warp.lanes[k];
    lane.index = {id % block.x, id / block.x % block.y, id / block.x / block.y};
    lane.status = lane.index.z < block.z ? Status::kReady : Status::kDone;
  }
  do {
    for (int k = kLanes; k-- > 0;) {
      if (warp.lanes[k].status == Status::kReady) Resume(warp.lanes[k]);
    }
  } while (CompleteAnExchange() || Converge());
  if (std::ranges::count(warp.lanes, Status::kDone, &Lane::status) != kLanes) {
    Undefined("lanes wait for others that never come");
  }
}

}  // namespace

// Backwards, since a GPU promises no order.
int64_t RunGrid(const Kernel& kernel, Dim3 grid, Dim3 block,
                void* const* arguments) {
  warp.kernel = &kernel;
  warp.arguments = arguments;
  warp.thread = {.block = block,
                 .grid = grid,
                 .exchange = Exchange,
                 .active_mask = ActiveMask};
  const unsigned threads = block.x * block.y * block.z;
  Dim3& index = warp.thread.block_index;
  for (index.z = grid.z; index.z-- > 0;) {
    for (index.y = grid.y; index.y-- > 0;) {
      for (index.x = grid.x; index.x-- > 0;) {
        for (unsigned first = 0; first < threads; first += kLanes) {
          RunWarp(first, block);
        }
      }
    }
  }
  return warp.thread.atomics;
}

}  // namespace cuda_double
