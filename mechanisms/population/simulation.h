// The clock of a population, and all that happens by it: events, clamps,
// recording, spikes and failures. It serves single compartments and branched
// cells alike, and knows variables only as the engine's arguments.
#ifndef MECHFUSE_MECHANISMS_POPULATION_SIMULATION_H_
#define MECHFUSE_MECHANISMS_POPULATION_SIMULATION_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "mechfuse/mechanisms/population/engine.h"
#include "mechfuse/mechanisms/population/event_queue.h"
#include "mechfuse/mechanisms/population/protocol.h"
#include "mechfuse/mechanisms/population/recorder.h"

namespace mechfuse {

class Simulation {
 public:
  static absl::StatusOr<std::unique_ptr<Simulation>> Create(
      lowering::Model model, const PopulationOptions& options);
  // Not copyable, because its parts point at its engine.
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;

  Engine& engine() { return engine_; }
  Protocol& protocol() { return protocol_; }
  EventQueue& events() { return events_; }
  double time() const { return clock_.time; }
  bool initialized() const { return initialized_; }

  absl::Status Connect(std::vector<Connection> connections);
  absl::Status DetectSpikes(absl::Span<const double> thresholds, int64_t node);

  absl::Status Initialize(const RunControl& control);
  // Fails if the last run has, and there has been no initialisation since.
  absl::Status CheckIsSound() const;
  // It must have been initialised.
  absl::StatusOr<Recording> Run(int64_t steps, Recorder recorder,
                                RunControl& control);
  absl::StatusOr<std::vector<CellFailure>> Failures();

  // A moment of the run: all that steps and events change, the clock and the
  // events. Parameters, what INITIAL derives from them, and clamps are no part
  // of it.
  absl::StatusOr<std::string> SaveMoment();
  // Changes nothing if the moment is not that of a population like this one.
  absl::Status RestoreMoment(absl::string_view saved);

  // Saves or restores everything.
  absl::Status Transfer(Archive& archive);

 private:
  // The simulators' two ways to tell the time, which round differently.
  struct Clock {
    double dt;
    double time = 0;  // NEURON's, which grows by two half steps.
    int64_t steps = 0;

    double Midpoint() const { return time + 0.5 * dt; }
    void Tick() {
      time = Midpoint() + 0.5 * dt;
      ++steps;
    }
    Deadline BeforeStep() const {
      return {Midpoint(), static_cast<double>(steps + 1) * dt};
    }
    Deadline AfterStep() const { return {time, 0}; }
  };

  Simulation(Engine engine, double dt)
      : engine_(std::move(engine)), clock_{dt} {}

  absl::Status RunPhase(Phase phase, int64_t steps = 0);
  absl::Status RunInitialization(const RunControl& control);
  absl::StatusOr<int64_t> ReserveBuffers(int64_t steps, Recorder& recorder);
  absl::Status Simulate(int64_t steps, Recorder& recorder, RunControl& control);
  absl::Status Advance(int64_t limit, Recorder& recorder);
  absl::Status Observe(Recording& recording);
  void CollectSpikes(absl::Span<const double> starts, Recording& recording);
  void Fill(const std::string& data, double value);

  Engine engine_;
  Protocol protocol_{engine_};
  EventQueue events_{engine_};
  Clock clock_;
  bool detects_spikes_ = false;
  int64_t steps_per_call_ = 8;
  bool initialized_ = false;
  absl::Status failure_;  // Of the run since the last initialisation.
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_SIMULATION_H_
