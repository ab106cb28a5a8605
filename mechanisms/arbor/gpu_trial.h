// Runs the GPU launches of a catalogue's step without Arbor, so that tuning
// times the very kernels, grids and arguments that Arbor will get.
#ifndef MECHFUSE_MECHANISMS_ARBOR_GPU_TRIAL_H_
#define MECHFUSE_MECHANISMS_ARBOR_GPU_TRIAL_H_

#include <map>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/arbor/catalogue.h"
#include "mechfuse/mechanisms/arbor/live_library.h"

namespace mechfuse::arbor {

// Arrays under the names that lowered graphs use: "v", "celsius", "dt", "ena",
// "cai", "hh.gnabar". Each has one value for every CV, or one for all.
using NamedArrays = std::map<std::string, std::vector<double>>;

struct TrialResult {
  NamedArrays arrays;  // All that a step may write, after one step.
  std::string code;    // The step's machine code, and the shape of its blocks.
  double seconds = 0;  // The least that a step took.
};

// One cell group on the first GPU, with all mechanisms on every CV.
class GpuTrial {
 public:
  static absl::StatusOr<GpuTrial> Create(absl::Span<const Mechanism> mechanisms,
                                         const CatalogueOptions& options);

  // Takes `rounds` steps, each from the initial state. `inputs` must hold "v",
  // which gives the number of CVs. A parameter that it lacks has its default.
  absl::StatusOr<TrialResult> Run(const NamedArrays& inputs, int rounds) const;

 private:
  std::vector<const LiveType*> types_;
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_GPU_TRIAL_H_
