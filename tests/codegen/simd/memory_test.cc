// Loads and stores against a lane-by-lane model, between inaccessible pages.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "fixture.h"
#include "mechfuse/graph/ops.h"

namespace mechfuse {
namespace {

class GuardedPage {
 public:
  GuardedPage()
      : size_(sysconf(_SC_PAGESIZE)),
        mapping_(static_cast<char*>(mmap(nullptr, 3 * size_, PROT_NONE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    EXPECT_EQ(mprotect(data(), size_, PROT_READ | PROT_WRITE), 0);
  }
  GuardedPage(const GuardedPage&) = delete;
  GuardedPage& operator=(const GuardedPage&) = delete;
  ~GuardedPage() { munmap(mapping_, 3 * size_); }

  char* data() const { return mapping_ + size_; }
  int64_t size() const { return size_; }

 private:
  int64_t size_;
  char* mapping_;
};

enum class Effect { kLoad, kStore, kAdd };

enum class Indices { kNone, kAny, kSorted, kUniqueSorted };

struct Form {
  const char* name;
  Effect effect;
  bool masked = true;
  Indices indices = Indices::kNone;
};

constexpr Form kForms[] = {
    {"load", Effect::kLoad, false},
    {"maskedload", Effect::kLoad},
    {"gather", Effect::kLoad, true, Indices::kAny},
    {"uniquegather", Effect::kLoad, true, Indices::kUniqueSorted},
    {"store", Effect::kStore, false},
    {"maskedstore", Effect::kStore},
    {"scatter", Effect::kStore, true, Indices::kAny},
    {"uniquescatter", Effect::kStore, true, Indices::kUniqueSorted},
    {"scatteradd", Effect::kAdd, true, Indices::kAny},
    {"sortedscatteradd", Effect::kAdd, true, Indices::kSorted},
    {"uniquescatteradd", Effect::kAdd, true, Indices::kUniqueSorted},
};

// Any indices have few targets, so that lanes collide. Sorted ones have runs.
int64_t NextIndex(Indices kind, int64_t previous, int64_t bits) {
  if (kind == Indices::kAny) return (bits & 3) * 7;
  const int64_t gap = kind != Indices::kNone && (bits & 7) == 0 ? 3 : 0;
  return previous + gap + (kind == Indices::kSorted ? 0 : 1);
}

// Runs the access in `frame` from element `start` of the page, and its model on
// a copy.
void CheckAccess(Kernel kernel, Effect effect, DataType type, int lanes,
                 const GuardedPage& page, int64_t start, Frame frame) {
  std::vector<char> model(page.data(), page.data() + page.size());
  frame.memory = page.data() + start * static_cast<int64_t>(SizeOf(type));
  kernel(frame);

  const auto& [active, indices, values] = frame.operands;
  const int64_t* first = std::find(active, active + lanes, 1);
  for (int k = 0; k < lanes; ++k) {
    Value loaded =
        first == active + lanes
            ? Value::Zero(type)
            : ReadElement(model.data(), type, start + indices[first - active]);
    if (active[k] != 0) {
      loaded = ReadElement(model.data(), type, start + indices[k]);
      Value value = Value::FromBits(ComputeType(type), values[k]);
      if (effect == Effect::kAdd) value = Evaluate(Op::kAdd, {loaded, value});
      if (effect != Effect::kLoad) {
        WriteElement(model.data(), type, start + indices[k], value);
      }
    }
    if (effect == Effect::kLoad) {
      ASSERT_EQ(frame.result[k], loaded.bits()) << "lane " << k;
    }
  }
  ASSERT_EQ(std::memcmp(page.data(), model.data(), model.size()), 0);
}

TEST_P(SimdTest, OnlyActiveLanesTouchMemoryInLaneOrder) {
  const GuardedPage page;
  for (const DataType type : {DataType::kInt32, DataType::kInt64,
                              DataType::kFloat32, DataType::kFloat64}) {
    const auto random = [&] {
      return IsFloat(type) ? Value::Real(Uniform(-9, 9), type)
                           : Value::Int(RandomBits());
    };
    const int64_t count = page.size() / static_cast<int64_t>(SizeOf(type));
    for (int64_t i = 0; i < count; ++i) {
      WriteElement(page.data(), type, i, random());
    }

    const unsigned full = (1U << lanes()) - 1;
    for (const Form& form : kForms) {
      for (unsigned mask = form.masked ? 0 : full; mask <= full; ++mask) {
        // Most of the special paths are for full vectors.
        for (int trial = 0; trial < (mask == full ? 200 : 2); ++trial) {
          Frame frame{};
          auto& [active, indices, values] = frame.operands;
          int64_t lowest = count;
          int64_t highest = 0;
          for (int k = 0; k < lanes(); ++k) {
            active[k] = mask >> k & 1;
            values[k] = random().bits();
            indices[k] = NextIndex(form.indices, k == 0 ? -1 : indices[k - 1],
                                   RandomBits());
            if (active[k] == 0) {
              if (form.indices == Indices::kAny) indices[k] = RandomBits();
              continue;
            }
            lowest = std::min(lowest, indices[k]);
            highest = std::max(highest, indices[k]);
          }
          // The outermost active lane lies next to a guard page.
          const int64_t start = trial % 2 == 0 ? -lowest : count - 1 - highest;
          ASSERT_NO_FATAL_FAILURE(CheckAccess(Find(form.name, type).on_vectors,
                                              form.effect, type, lanes(), page,
                                              start, frame))
              << form.name << " of " << Name(type) << " under mask " << mask;
        }
      }
    }
  }
}

}  // namespace
}  // namespace mechfuse
