// Copies chosen variables into the rows of a Recording.
#ifndef MECHFUSE_MECHANISMS_POPULATION_RECORDER_H_
#define MECHFUSE_MECHANISMS_POPULATION_RECORDER_H_

#include <cstdint>
#include <vector>

#include "mechfuse/mechanisms/population/engine.h"
#include "mechfuse/mechanisms/population/population.h"

namespace mechfuse {

class Recorder {
 public:
  // Allocates for a run of `steps` steps. `sources` hold the variables' values.
  static absl::StatusOr<Recorder> Create(
      const RecordOptions& options, int64_t steps, const Engine& engine,
      std::vector<absl::Span<const double>> sources);

  // The most steps that may pass before the next call of Advance.
  int64_t StepsToNextRow() const;
  // Notes that `steps` more were taken, and adds a row if one is due.
  void Advance(int64_t steps, double time);
  void AddRow(double time);

  int64_t steps() const { return recording_.steps; }
  Recording Finish() && { return std::move(recording_); }

 private:
  Recorder(const RecordOptions& options, const Engine& engine,
           std::vector<absl::Span<const double>> sources)
      : options_(&options), engine_(&engine), sources_(std::move(sources)) {}

  void Refresh(absl::Span<const double> source) const;

  const RecordOptions* options_;
  const Engine* engine_;
  std::vector<absl::Span<const double>> sources_;
  Recording recording_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_RECORDER_H_
