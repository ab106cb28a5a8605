// Calls the GPU hooks of any Arbor catalogue without Arbor. It is a program,
// and also a library for tests that call RunStandIn.
#include <cstdio>
#include <limits>

#include "cells.h"

namespace stand_in {
namespace {

constexpr char kUsage[] = R"(usage:
  stand_in agree MODEL CELLS STEPS CATALOGUE [OTHER]
      Compares the CPU hooks of CATALOGUE with its GPU hooks, or with OTHER's.
  stand_in time MODEL CELLS STEPS CATALOGUE...
      Prints the CVs, and each catalogue's microseconds per step on the GPU.)";

constexpr double kTimeStep = 0.025;
constexpr double kTolerance = 1e-9;  // Of an array's largest magnitude.
constexpr int kRepeats = 5;

// Like Arbor, it copies each entry at once and never closes the library.
Catalogue Load(const std::string& path, abi::Backend backend) {
  void* library = dlopen(path.c_str(), RTLD_NOW);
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
void RequireSame(const Arrays& cpu, const Arrays& gpu,
                 const std::string& when) {
  for (const auto& [name, wanted] : cpu) {
    if (!gpu.contains(name)) continue;
    double scale = 0;
    for (const double value : wanted) {
      if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
    }
    for (size_t k = 0; k < wanted.size(); ++k) {
      const double got = gpu.at(name)[k];
      const bool is_same =
          got == wanted[k] || (std::isnan(wanted[k]) && std::isnan(got));
      if (is_same || std::abs(got - wanted[k]) <= kTolerance * scale) continue;
      char values[80];
      std::snprintf(values, sizeof(values),
                    "[%zu] is %.12g on the GPU, and %.12g on the CPU ", k, got,
                    wanted[k]);
      throw std::runtime_error(name + values + when);
    }
  }
}

void Agree(const Gpu& gpu, const Model& model, int count, int steps,
           const std::vector<std::string>& paths) {
  Cells cpu_cells(model, count, Load(paths.front(), abi::Backend::kCpu),
                  nullptr);
  Cells gpu_cells(model, count, Load(paths.back(), abi::Backend::kGpu), &gpu);
  for (int run = 0; run < 2; ++run) {
    gpu_cells.Reset();
    cpu_cells.Reset();
    RequireSame(cpu_cells.Read(), gpu_cells.Read(), "after a reset");
    for (int step = 0; step < steps; ++step) {
      // Arbor shortens the last step of an epoch.
      const double dt = step % 4 == 2 ? 0.4 * kTimeStep : kTimeStep;
      gpu_cells.Step(dt);
      cpu_cells.Step(dt);
      RequireSame(cpu_cells.Read(), gpu_cells.Read(),
                  "after step " + std::to_string(step));
    }
  }
  const Arrays arrays = gpu_cells.Read();
  for (const double current : arrays.at("i")) {
    if (!std::isfinite(current))
      throw std::runtime_error("a current is not finite");
  }
  std::printf("%zu arrays agree on %d CVs\n", arrays.size(), count * model.cvs);
}

void Time(const Gpu& gpu, const Model& model, int count, int steps,
          const std::vector<std::string>& paths) {
  std::printf("%10d", count * model.cvs);
  for (const std::string& path : paths) {
    Cells cells(model, count, Load(path, abi::Backend::kGpu), &gpu);
    cells.Reset();
    cells.Step(kTimeStep);
    double least = std::numeric_limits<double>::infinity();
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      least = std::min(least, gpu.Milliseconds([&] {
        for (int step = 0; step < steps; ++step) cells.RunKernels();
      }));
    }
    std::printf(" %12.2f", 1000 * least / steps);
  }
  std::printf("\n");
}

void Run(const std::vector<std::string>& words) {
  if (words.size() < 5 || (words[0] != "agree" && words[0] != "time")) {
    throw std::runtime_error(kUsage);
  }
  const int count = std::atoi(words[2].c_str());
  const int steps = std::atoi(words[3].c_str());
  if (count < 1 || steps < 1) throw std::runtime_error(kUsage);
  const Model model(words[1]);
  const Gpu gpu;
  (words[0] == "agree" ? Agree : Time)(gpu, model, count, steps,
                                       {words.begin() + 4, words.end()});
}

}  // namespace
}  // namespace stand_in

extern "C" int RunStandIn(int count, char** words) {
  int status = 0;
  try {
    stand_in::Run({words, words + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "stand_in: %s\n", error.what());
    status = 1;
  }
  std::fflush(stdout);
  return status;
}

int main(int argc, char** argv) { return RunStandIn(argc - 1, argv + 1); }
