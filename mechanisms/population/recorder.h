// Fills the rows of a Recording. If it has nothing but v, the graph writes many
// rows in each call (instruments.h). Otherwise each row ends a call.
#ifndef MECHFUSE_MECHANISMS_POPULATION_RECORDER_H_
#define MECHFUSE_MECHANISMS_POPULATION_RECORDER_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/population/engine.h"
#include "mechfuse/mechanisms/population/population.h"

namespace mechfuse {

// One row of an argument: a variable at one site.
struct Probe {
  std::string data;
  int64_t row = 0;
};
// Each list of probes fills one array, with the axes [time, probe, cell].
using Probes = std::vector<std::vector<Probe>>;

class Recorder {
 public:
  // Allocates for a run of `steps` steps. The names in `options` play no part.
  static absl::StatusOr<Recorder> Create(const RecordOptions& options,
                                         int64_t steps, Engine& engine,
                                         Probes probes);

  // Adds the first row, and makes room for calls of up to `steps` steps.
  // Returns how many steps a call may take, which can be fewer.
  absl::StatusOr<int64_t> Start(int64_t steps, double time);
  // The most steps that the next call may take.
  int64_t StepsToNextStop() const;
  // These go around a call. `ends` has the time at the end of each of its
  // steps.
  void BeforeCall(int64_t steps);
  void AfterCall(absl::Span<const double> ends);

  int64_t steps() const { return recording_.steps; }
  Recording& recording() { return recording_; }

 private:
  Recorder(const RecordOptions& options, Engine& engine, Probes probes)
      : options_(&options), engine_(&engine), probes_(std::move(probes)) {}

  int64_t CellOf(int64_t column) const {
    return options_->cells ? (*options_->cells)[column] : column;
  }
  void AddRow(double time);
  void AddTracedRow(double time, absl::Span<const double> row);

  const RecordOptions* options_;
  Engine* engine_;
  Probes probes_;
  Recording recording_;
  // The cells that the graph traces, which span the recorded ones.
  int64_t first_traced_ = 0;
  int64_t traced_ = 0;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_RECORDER_H_
