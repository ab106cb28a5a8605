// Loads and stores against a lane-by-lane model, between inaccessible pages.
#include <sys/mman.h>
#include <unistd.h>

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

struct Form {
  const char* name;
  Effect effect;
  bool masked;
  bool indexed;
};

constexpr Form kForms[] = {
    {"load", Effect::kLoad, false, false},
    {"maskedload", Effect::kLoad, true, false},
    {"gather", Effect::kLoad, true, true},
    {"store", Effect::kStore, false, false},
    {"maskedstore", Effect::kStore, true, false},
    {"scatter", Effect::kStore, true, true},
    {"scatteradd", Effect::kAdd, true, true},
};

// Runs the access in `frame` from element `start` of the page, and its model on
// a copy.
void CheckAccess(Kernel kernel, Effect effect, DataType type, int lanes,
                 const GuardedPage& page, int64_t start, Frame frame) {
  std::vector<char> model(page.data(), page.data() + page.size());
  frame.memory = page.data() + start * static_cast<int64_t>(SizeOf(type));
  kernel(frame);

  const auto& [active, indices, values] = frame.operands;
  for (int k = 0; k < lanes; ++k) {
    Value loaded = Value::Zero(type);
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
        // The outermost active lane lies next to a guard page.
        const int64_t lowest = -std::countr_zero(mask | (full + 1));
        const int64_t highest = count - static_cast<int>(std::bit_width(mask));
        for (const int64_t start : {lowest, highest}) {
          Frame frame{};
          auto& [active, indices, values] = frame.operands;
          for (int k = 0; k < lanes(); ++k) {
            active[k] = mask >> k & 1;
            // Few targets, so that lanes collide; inactive ones point anywhere.
            const int64_t target = (RandomBits() & 3) * (count - 1) / 3;
            const int64_t index =
                active[k] != 0 ? target - start : RandomBits();
            indices[k] = form.indexed ? index : k;
            values[k] = random().bits();
          }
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
