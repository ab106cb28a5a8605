// What our own code, and not a kernel, does to Arbor's arrays on a CPU or a
// GPU.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_BACK_END_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_BACK_END_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/library.h"

namespace mechfuse::arbor {

// In mV/K: the gas constant over Faraday's.
inline constexpr double kThermalSlope =
    1000 * 8.31446261815324 / 96485.33212331001;

// Where one ion's reversal potential is to be set.
struct NernstSites {
  Member user;  // Any of the ion's.
  abi::IonState ion;
  std::vector<int> indices;  // Into the ion's arrays.
  std::vector<int> cvs;
};

class BackEnd {
 public:
  virtual ~BackEnd() = default;

  virtual std::vector<double> Read(const double* from, size_t count) const = 0;
  virtual std::vector<int> Read(const int* from, size_t count) const = 0;
  // What applies Nernst's equation there as NEURON does, at each call.
  virtual std::function<void()> Nernst(NernstSites sites) const = 0;
};

class CpuBackEnd final : public BackEnd {
 public:
  std::vector<double> Read(const double* from, size_t count) const override {
    return {from, from + count};
  }
  std::vector<int> Read(const int* from, size_t count) const override {
    return {from, from + count};
  }
  std::function<void()> Nernst(NernstSites sites) const override;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_BACK_END_H_
