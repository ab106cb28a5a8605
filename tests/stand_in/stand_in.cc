// Calls the hooks of any Arbor catalogue without Arbor.
// tests/python/stand_in.py builds and loads this library.
#include <cstdio>
#include <limits>
#include <optional>

#include "cells.h"

namespace stand_in {
namespace {

constexpr double kTimeStep = 0.025;
constexpr int kRepeats = 5;

// A catalogue, and which of its hooks to call.
struct Hooks {
  const char* library;
  bool on_gpu;
};

// Like Arbor, it copies each entry at once and never closes the library.
Catalogue Load(const Hooks& wanted) {
  const abi::Backend backend =
      wanted.on_gpu ? abi::Backend::kGpu : abi::Backend::kCpu;
  void* library = dlopen(wanted.library, RTLD_NOW);
  void* symbol = library == nullptr ? nullptr : dlsym(library, "get_catalogue");
  if (symbol == nullptr) throw std::runtime_error(dlerror());
  int count = 0;
  const auto* entries =
      reinterpret_cast<const abi::Entry* (*)(int*)>(symbol)(&count);
  Catalogue catalogue;
  for (int k = 0; k < count; ++k) {
    const abi::Type type = entries[k].type();
    for (const auto* hooks : {entries[k].i_cpu(), entries[k].i_gpu()}) {
      if (hooks != nullptr && hooks->backend == backend) {
        catalogue[type.name] = {type, *hooks};
      }
    }
  }
  return catalogue;
}

// Two compilers need not keep the same ASSIGNED variables.
void RequireSame(const Arrays& expected, const Arrays& actual, double tolerance,
                 const std::string& when) {
  for (const auto& [name, wanted] : expected) {
    if (!actual.contains(name)) continue;
    const std::vector<double>& got = actual.at(name);
    double scale = 0;
    for (const double value : wanted) {
      if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
    }
    for (size_t k = 0; k < wanted.size(); ++k) {
      const bool is_same =
          got[k] == wanted[k] || (std::isnan(wanted[k]) && std::isnan(got[k]));
      if (is_same || std::abs(got[k] - wanted[k]) <= tolerance * scale) {
        continue;
      }
      char values[80];
      std::snprintf(values, sizeof(values),
                    "[%zu] is %.12g, and should be %.12g ", k, got[k],
                    wanted[k]);
      throw std::runtime_error(std::string(name).append(values).append(when));
    }
  }
}

void Compare(const Model& model, int count, int steps, const Hooks& reference,
             const Hooks& checked, double tolerance) {
  std::optional<Gpu> gpu;
  if (reference.on_gpu || checked.on_gpu) gpu.emplace();
  Cells expected(model, count, Load(reference),
                 reference.on_gpu ? &*gpu : nullptr);
  Cells actual(model, count, Load(checked), checked.on_gpu ? &*gpu : nullptr);
  for (int run = 0; run < 2; ++run) {
    actual.Reset();
    expected.Reset();
    RequireSame(expected.Read(), actual.Read(), tolerance, "after a reset");
    for (int step = 0; step < steps; ++step) {
      // Arbor shortens the last step of an epoch.
      const double dt = step % 4 == 2 ? 0.4 * kTimeStep : kTimeStep;
      actual.Step(dt);
      expected.Step(dt);
      RequireSame(expected.Read(), actual.Read(), tolerance,
                  "after step " + std::to_string(step));
    }
  }
  const Arrays arrays = actual.Read();
  for (const double current : arrays.at("i")) {
    if (!std::isfinite(current)) {
      throw std::runtime_error("a current is not finite");
    }
  }
}

double MillisecondsPerStep(const Model& model, int count, int steps,
                           const char* library) {
  const Gpu gpu;
  Cells cells(model, count, Load({library, true}), &gpu);
  cells.Reset();
  double least = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    // A whole step zeroes the currents, which the timed kernels only add to.
    cells.Step(kTimeStep);
    least = std::min(least, gpu.Milliseconds([&] {
      for (int step = 0; step < steps; ++step) cells.RunKernels();
    }));
  }
  return least / steps;
}

// What `work` throws, or else the empty text. It lasts until the next call.
const char* ComplaintOf(const std::function<void()>& work) {
  static std::string complaint;
  complaint.clear();
  try {
    work();
  } catch (const std::exception& error) {
    complaint = error.what();
  }
  return complaint.c_str();
}

}  // namespace

extern "C" const char* CompareHooks(const char* model, int count, int steps,
                                    const char* reference,
                                    bool reference_on_gpu, const char* checked,
                                    bool checked_on_gpu, double tolerance) {
  return ComplaintOf([&] {
    Compare(Model(model), count, steps, {reference, reference_on_gpu},
            {checked, checked_on_gpu}, tolerance);
  });
}

extern "C" const char* TimeHooks(const char* model, int count, int steps,
                                 const char* library, double* milliseconds) {
  return ComplaintOf([&] {
    *milliseconds = MillisecondsPerStep(Model(model), count, steps, library);
  });
}

}  // namespace stand_in
