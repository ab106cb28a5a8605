#include "mechfuse/mechanisms/neuron/inside/solver/vector_operations.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "mechfuse/mechanisms/neuron/inside/solver/cable_plan.h"
#include "mechfuse/mechanisms/neuron/inside/solver/fallback.h"
#include "mechfuse/mechanisms/neuron/inside/solver/lanes.h"
#include "mechfuse/mechanisms/neuron/inside/solver/neuron_headers.h"

namespace mechfuse::nrn {
namespace {

// The layouts of N_Vector and of its two kinds of content, whose headers are
// not installed. CheckVectorOperations confirms them.
struct Vector {
  void* content;
  // The first operation, which clones the vector, tells its kind.
  void* const* operations;
};
struct SerialContent {
  int64_t length;
  int owns_data;
  double* data;
};
struct ThreadedContent {
  int64_t length;
  int part_count;
  int owns_parts;
  Vector** parts;  // A serial vector for each thread.
};

struct {
  void (*linear_sum)(double, Vector*, double, Vector*, Vector*);
  void (*fill)(double, Vector*);
  void (*scale)(double, Vector*, Vector*);
  void (*absolute)(Vector*, Vector*);
  void (*invert)(Vector*, Vector*);
  double (*minimum)(Vector*);
  double (*weighted_norm)(Vector*, Vector*);
  Vector* (*new_serial)(int64_t);
  Vector* (*new_threaded)(int64_t, int, int64_t*);
  double* (*data)(Vector*);
  void (*destroy)(Vector*);
} stock_vector;

const void* serial_kind;
const void* threaded_kind;

// For vectors shorter than this, waking the threads costs more than it saves.
constexpr int64_t kShortestSharedVector = 1 << 16;
constexpr int kFewestForLanes = 12;
constexpr int kLongestSumInOrder = 32;
constexpr int kPartialSums = 16;

bool IsSerial(const Vector* x) { return x->operations[0] == serial_kind; }

const ThreadedContent& Threaded(const Vector* x) {
  return *static_cast<const ThreadedContent*>(x->content);
}

bool IsKnown(const Vector* x) {
  return IsSerial(x) || (x->operations[0] == threaded_kind &&
                         Threaded(x).part_count <= kMostThreads);
}

std::span<double> Elements(const Vector* serial) {
  const auto& content = *static_cast<const SerialContent*>(serial->content);
  return {content.data, static_cast<size_t>(content.length)};
}

std::span<double> Part(const Vector* threaded, int part) {
  return Elements(Threaded(threaded).parts[part]);
}

// Calls job(part) for each part of a threaded vector. Only NEURON's main thread
// operates on such vectors.
template <typename Job>
void ForEachPart(const Vector* x, const Job& job) {
  const ThreadedContent& content = Threaded(x);
  if (content.length < kShortestSharedVector ||
      content.part_count != nrn_nthread) {
    for (int part = 0; part < content.part_count; ++part) job(part);
    return;
  }
  static const Job* shared;
  shared = &job;
  nrn_multithread_job([](NrnThread* thread) -> void* {
    (*shared)(thread->id);
    return nullptr;
  });
}

// to[i] = formula(T(), from[i]...), where T is Lanes or double. An input may be
// `to` itself.
//
// Successive operations mostly share an operand. Every other one therefore
// starts at the far end of a long vector, which is still in the nearest cache.
template <typename Formula, typename... Inputs>
[[gnu::noinline]] void AssignElements(std::span<double> to, Formula formula,
                                      const Inputs*... from) {
  constexpr int64_t kBlock = 4 * kLanes;
  constexpr int64_t kLongVector = 1024;
  static thread_local bool goes_down = false;
  const auto assign = [=]<typename T>(int64_t i, T type) {
    Store<T>(to.data() + i, formula(type, Load<T>(from + i)...));
  };
  const int64_t blocks = std::ssize(to) / kBlock;
  int64_t i = 0;
  int64_t step = kBlock;
  if (std::ssize(to) >= kLongVector && std::exchange(goes_down, !goes_down)) {
    i = (blocks - 1) * kBlock;
    step = -kBlock;
  }
  for (int64_t block = 0; block < blocks; ++block, i += step) {
#pragma GCC unroll 4
    for (int k = 0; k < kBlock; k += kLanes) assign(i + k, Lanes());
  }
  ForLanes(blocks * kBlock, std::ssize(to), assign);
}

template <typename Formula, typename... Inputs>
[[gnu::noinline]] void AssignParts(Vector* z, Formula formula,
                                   Inputs*... inputs) {
  ForEachPart(z, [=](int part) {
    AssignElements(Part(z, part), formula, Part(inputs, part).data()...);
  });
}

template <typename Formula, typename... Inputs>
[[gnu::always_inline]] inline void Assign(Vector* z, Formula formula,
                                          Inputs*... inputs) {
  if (!IsSerial(z)) {
    AssignParts(z, formula, inputs...);
  } else if (const std::span<double> to = Elements(z);
             to.size() < kFewestForLanes) {
    for (size_t i = 0; i < to.size(); ++i) {
      to[i] = formula(0.0, Elements(inputs)[i]...);
    }
  } else {
    AssignElements(to, formula, Elements(inputs).data()...);
  }
}

void LinearSum(double a, Vector* x, double b, Vector* y, Vector* z) {
  // NEURON takes a common factor out, which changes the rounding. Its other
  // special cases only omit a product with 1 or -1, which is exact.
  if (!IsKnown(z)) {
    stock_vector.linear_sum(a, x, b, y, z);
  } else if (a == b && a != -1) {
    Assign(z, [=](auto, auto p, auto q) { return a * (p + q); }, x, y);
  } else if (a == -b && std::fabs(a) != 1) {
    Assign(z, [=](auto, auto p, auto q) { return a * (p - q); }, x, y);
  } else {
    Assign(z, [=](auto, auto p, auto q) { return a * p + b * q; }, x, y);
  }
}

void Fill(double value, Vector* z) {
  if (!IsKnown(z)) {
    stock_vector.fill(value, z);
    return;
  }
  Assign(z, [=]<typename T>(T) {
    return FromLanes<T>([=](int) { return value; });
  });
}

void Scale(double factor, Vector* x, Vector* z) {
  if (!IsKnown(z)) {
    stock_vector.scale(factor, x, z);
    return;
  }
  Assign(z, [=](auto, auto p) { return factor * p; }, x);
}

double Magnitude(double x) { return std::fabs(x); }
Lanes Magnitude(Lanes x) {
  return __builtin_bit_cast(Lanes, __builtin_bit_cast(LaneBits, x) &
                                       std::numeric_limits<int64_t>::max());
}

void Absolute(Vector* x, Vector* z) {
  if (!IsKnown(z)) {
    stock_vector.absolute(x, z);
    return;
  }
  Assign(z, [](auto, auto p) { return Magnitude(p); }, x);
}

void Invert(Vector* x, Vector* z) {
  if (!IsKnown(z)) {
    stock_vector.invert(x, z);
    return;
  }
  Assign(z, [](auto, auto p) { return 1.0 / p; }, x);
}

// As in NEURON, a NaN counts only as the first element.
double Least(std::span<const double> x) {
  if (x.size() < kFewestForLanes) return *std::min_element(x.begin(), x.end());
  double least = x[0];
  const auto first = FromLanes<Lanes>([=](int) { return least; });
  std::array<Lanes, 2> lanes = {first, first};
  size_t i = 0;
  for (; i + 2 * kLanes <= x.size(); i += 2 * kLanes) {
#pragma GCC unroll 2
    for (int k = 0; k < 2; ++k) {
      const auto next = Load<Lanes>(&x[i + k * kLanes]);
      lanes[k] = next < lanes[k] ? next : lanes[k];
    }
  }
  for (const Lanes some : lanes) {
    ToLanes(some, [&](int, double value) { least = std::min(least, value); });
  }
  for (; i < x.size(); ++i) least = std::min(least, x[i]);
  // Of 0 and -0, NEURON returns the first.
  return least == 0 ? *std::find(x.begin(), x.end(), 0.0) : least;
}

double Minimum(Vector* x) {
  if (!IsKnown(x)) return stock_vector.minimum(x);
  if (IsSerial(x)) return Least(Elements(x));
  constexpr double kLargest = std::numeric_limits<double>::max();
  std::array<double, kMostThreads> of_part;
  ForEachPart(x, [&](int part) {
    of_part[part] = Part(x, part).empty() ? kLargest : Least(Part(x, part));
  });
  double least = kLargest;
  for (int part = 0; part < Threaded(x).part_count; ++part) {
    least = std::min(least, of_part[part]);
  }
  return least;
}

// In a long vector, element i goes to the partial sum i % kPartialSums, however
// many lanes there are. The elements after the last whole round come last.
double SumOfSquares(std::span<const double> x, const double* weights) {
  double sum = 0;
  size_t i = 0;
  if (x.size() > kLongestSumInOrder) {
    std::array<Lanes, kPartialSums / kLanes> partial = {};
    for (; i + kPartialSums <= x.size(); i += kPartialSums) {
#pragma GCC unroll 8
      for (int k = 0; k < kPartialSums / kLanes; ++k) {
        const Lanes term = Load<Lanes>(&x[i + k * kLanes]) *
                           Load<Lanes>(weights + i + k * kLanes);
        partial[k] += term * term;
      }
    }
#pragma GCC unroll 8
    for (int k = 0; k < kPartialSums / kLanes; ++k) {
      ToLanes(partial[k], [&](int, double value) { sum += value; });
    }
  }
  for (; i < x.size(); ++i) {
    const double term = x[i] * weights[i];
    sum += term * term;
  }
  return sum;
}

double WeightedNorm(Vector* x, Vector* weights) {
  if (!IsKnown(x)) return stock_vector.weighted_norm(x, weights);
  if (IsSerial(x)) {
    return std::sqrt(SumOfSquares(Elements(x), Elements(weights).data()) /
                     Elements(x).size());
  }
  std::array<double, kMostThreads> of_part;
  ForEachPart(x, [&](int part) {
    of_part[part] = SumOfSquares(Part(x, part), Part(weights, part).data());
  });
  double sum = 0;
  for (int part = 0; part < Threaded(x).part_count; ++part) {
    sum += of_part[part];
  }
  return std::sqrt(sum / Threaded(x).length);
}

using OwnedVector = std::unique_ptr<Vector, void (*)(Vector*)>;

OwnedVector NewSerial(int64_t length) {
  return {stock_vector.new_serial(length), stock_vector.destroy};
}

bool RecogniseVectors() {
  std::array<int64_t, 2> lengths = {3, 4};
  const OwnedVector serial = NewSerial(5);
  const OwnedVector threaded(stock_vector.new_threaded(7, 2, lengths.data()),
                             stock_vector.destroy);
  if (serial == nullptr || threaded == nullptr) return false;
  serial_kind = serial->operations[0];
  threaded_kind = threaded->operations[0];
  const ThreadedContent& content = Threaded(threaded.get());
  return serial_kind != threaded_kind && Elements(serial.get()).size() == 5 &&
         Elements(serial.get()).data() == stock_vector.data(serial.get()) &&
         content.length == 7 && content.part_count == 2 &&
         static_cast<void*>(content.parts) ==
             stock_vector.data(threaded.get()) &&
         IsSerial(content.parts[1]) && Part(threaded.get(), 1).size() == 4;
}

bool OperationsAgree(int length) {
  const std::array<OwnedVector, 4> owned = {
      NewSerial(length), NewSerial(length), NewSerial(length),
      NewSerial(length)};
  if (std::find(owned.begin(), owned.end(), nullptr) != owned.end()) {
    return false;
  }
  Vector* const x = owned[0].get();
  Vector* const y = owned[1].get();
  for (int i = 0; i < length; ++i) {
    Elements(x)[i] = std::sin(i + 1.0);
    Elements(y)[i] = std::cos(i + 1.0);
  }
  bool same = true;
  const auto compare = [&](auto ours, auto theirs, auto... arguments) {
    ours(arguments..., owned[2].get());
    theirs(arguments..., owned[3].get());
    for (int i = 0; i < length; ++i) {
      same = same &&
             SameBits(Elements(owned[2].get())[i], Elements(owned[3].get())[i]);
    }
  };
  constexpr std::array<double, 6> kFactors = {0, 1, -1, 0.3, -0.3, 1.7};
  for (const double a : kFactors) {
    for (const double b : kFactors) {
      compare(LinearSum, stock_vector.linear_sum, a, x, b, y);
    }
    compare(Scale, stock_vector.scale, a, x);
    compare(Fill, stock_vector.fill, a);
  }
  compare(Absolute, stock_vector.absolute, x);
  compare(Invert, stock_vector.invert, x);
  const double allowed = length > kLongestSumInOrder ? 1e-14 : 0;
  return same && Minimum(x) == stock_vector.minimum(x) &&
         std::fabs(WeightedNorm(x, y) - stock_vector.weighted_norm(x, y)) <=
             allowed;
}

}  // namespace

void AddVectorBindings(std::vector<Binding>& bindings) {
  bindings.insert(
      bindings.end(),
      {Replace("N_VLinearSum", stock_vector.linear_sum, LinearSum),
       Replace("N_VConst", stock_vector.fill, Fill),
       Replace("N_VScale", stock_vector.scale, Scale),
       Replace("N_VAbs", stock_vector.absolute, Absolute),
       Replace("N_VInv", stock_vector.invert, Invert),
       Replace("N_VMin", stock_vector.minimum, Minimum),
       Replace("N_VWrmsNorm", stock_vector.weighted_norm, WeightedNorm),
       Import("N_VNew_Serial", stock_vector.new_serial),
       Import("_Z16N_VNew_NrnThreadliPl", stock_vector.new_threaded),
       Import("N_VGetArrayPointer", stock_vector.data),
       Import("N_VDestroy", stock_vector.destroy)});
}

std::string CheckVectorOperations() {
  if (!RecogniseVectors()) {
    return "This build of NEURON lays out CVODE's vectors in a way that is not "
           "known.";
  }
  if (!OperationsAgree(kFewestForLanes - 1) ||
      !OperationsAgree(kLongestSumInOrder - 1) || !OperationsAgree(101)) {
    return "This build of NEURON rounds its arithmetic in another way, as a "
           "build with fused multiply-adds does.";
  }
  return "";
}

const char* VectorObstacle(const void* vector) {
  if (vector == nullptr || IsKnown(static_cast<const Vector*>(vector))) {
    return nullptr;
  }
  return "CVODE's vector operations stay NEURON's, since use_long_double is on "
         "or the vectors span MPI ranks.";
}

}  // namespace mechfuse::nrn
