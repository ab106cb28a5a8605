// Many single compartments with the same mechanisms, simulated with a fixed
// step and no simulator.
//
//   MF_ASSIGN_OR_RETURN(auto cells, Population::Create(mechanisms, options));
//   MF_RETURN_IF_ERROR(cells->Set("hh.gnabar", conductances));
//   MF_RETURN_IF_ERROR(cells->AddCurrentClamp({.start = 5, .levels = {0.3}}));
//   MF_ASSIGN_OR_RETURN(const Recording trace, cells->Run(4000, {{"v"}}));
#ifndef MECHFUSE_MECHANISMS_POPULATION_POPULATION_H_
#define MECHFUSE_MECHANISMS_POPULATION_POPULATION_H_

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/mechanisms/lowering/lower.h"
#include "mechfuse/mechanisms/mechanism.h"
#include "mechfuse/mechanisms/population/array.h"
#include "mechfuse/transforms/report.h"
#include "mechfuse/transforms/schedule.h"

namespace mechfuse {

enum class Backend { kInterpreter, kUnoptimized, kOptimized };

struct PopulationOptions {
  int64_t size = 1;
  double celsius = 6.3;
  double dt = 0.025;    // ms
  double v_init = -65;  // mV
  // These three can be set per cell later, under the same names.
  double cm = 1;       // uF/cm2
  double diam = 10;    // um; only mechanisms read it.
  double area = 1000;  // um2; scales stimuli and point processes.
  uint32_t seed = 0;   // Of white noise and of random calls.
  LowerOptions lowering;

  Backend backend = Backend::kOptimized;
  std::string math = "fast";    // A math mode, by its name.
  std::string instruction_set;  // By its name; empty for the default.
  int threads = 0;              // 0 for the default.
  // With CUDA the state stays on the GPU, and the host fetches what is viewed
  // or recorded.
  Target target = Target::kCpu;
  std::vector<std::string> nvrtc_folders;  // As in CompileOptions.
  Schedule schedule;
  // A cell whose solver fails then gets a v of NaN, and the others go on. The
  // run fails only if that happens to all.
  bool isolates_failures = false;
};

// Acts in the steps whose midpoint is in [start, start + duration), as NEURON's
// IClamp does.
struct Clamp {
  double start = 0;
  double duration = std::numeric_limits<double>::infinity();
  std::vector<double> levels;  // nA or mV; one for all cells, or one for each.
  // If given, one for each cell in place of `start` or `duration`.
  std::vector<double> starts;
  std::vector<double> durations;
  int64_t node = 0;  // Of a branched cell.
};

// A current, of which sample k acts in the steps whose midpoint is in
// [start + k*dt, start + (k + 1)*dt).
struct Waveform {
  double start = 0;
  double dt = 0;
  int64_t columns = 1;          // One for all cells, or one for each.
  std::vector<double> samples;  // In nA; row-major.
  int64_t node = 0;
};

// The end of a step in which v rose above the threshold.
struct Spike {
  int64_t cell = 0;
  double time = 0;
};

// A cell whose v is no longer finite, or whose solver did not converge.
struct CellFailure {
  int64_t cell = 0;
  double time = 0;  // The end of the step in which it happened.
  std::string cause;
};

// What NEURON calls a NetCon, with the times at which its events arrive.
struct Connection {
  std::string mechanism;
  int64_t cell = 0;
  std::vector<double> weights;  // NET_RECEIVE's arguments; the rest are 0.
  std::vector<double> times;
};

// A call of net_event.
struct EmittedEvent {
  std::string mechanism;
  int64_t cell = 0;
  double time = 0;
};

struct RecordOptions {
  std::vector<std::string> variables;
  int64_t every = 1;                          // Steps between rows.
  std::optional<std::vector<int64_t>> cells;  // By default all.
  bool include_start = true;                  // A row before the first step.
};

struct Recording {
  int64_t steps = 0;  // Fewer than asked for only if the run was stopped.
  // With no variables there are no rows. After a stop, the arrays are longer
  // than `rows` needs.
  int64_t rows = 0;
  int64_t cells = 0;
  Array times;
  std::vector<Array> values;  // Per variable; row-major, rows by cells.
  std::vector<Spike> spikes;  // Of all cells; each cell's are in order.
};

// Lets other threads stop a run, and watch its progress.
struct RunControl {
  std::atomic<bool> stop = false;  // Ends the run soon, between two steps.
  std::atomic<int64_t> steps_done = 0;
};

struct VariableInfo {
  std::string name;  // "v", "cai", "hh.m", "cadifus.ca[2]".
  std::string unit;
  bool per_cell = true;  // Otherwise one value serves all cells.
  bool settable = true;  // False if a value set here could have no effect.
};

// For one thread at a time.
class Population {
 public:
  static absl::StatusOr<std::unique_ptr<Population>> Create(
      absl::Span<const Mechanism> mechanisms,
      const PopulationOptions& options = {});
  ~Population();

  const PopulationOptions& options() const;
  int64_t size() const { return options().size; }
  double time() const;
  bool initialized() const;

  // The graph that runs, and the optimiser's report if that ran.
  const Graph& graph() const;
  const std::optional<Report>& report() const;

  const std::vector<VariableInfo>& variables() const;
  // "t", "v", "i", every state, and both concentrations of each ion that has
  // one written.
  const std::vector<std::string>& columns() const;
  // An unknown name is an absl::NotFoundError that suggests a known one.
  absl::StatusOr<VariableInfo> Describe(absl::string_view name) const;

  // The values themselves: size() of them, or one if not per cell. They stay at
  // this address for as long as the population lives, unless one value becomes
  // one for each cell. On a GPU, each run then copies them in and out once.
  absl::StatusOr<absl::Span<double>> View(absl::string_view name);

  // Takes one value for all cells or one for each. The first time that cells
  // differ in `celsius` or in a GLOBAL, the graph is compiled anew. Refuses,
  // with the reason, a value that would be ignored. Before Initialize, `v` and
  // a concentration set their initial values, and a state is held until INITIAL
  // has run.
  absl::Status Set(absl::string_view name, absl::Span<const double> values);
  absl::Status Set(absl::string_view name, double value) {
    return Set(name, absl::MakeConstSpan(&value, 1));
  }

  // Likewise for just these cells, with a value for each.
  absl::Status SetCells(absl::string_view name, absl::Span<const int64_t> cells,
                        absl::Span<const double> values);

  // Gives a FUNCTION_TABLE its values, row-major over one increasing axis per
  // argument. With no axes, it takes a single value and is constant.
  absl::Status SetFunctionTable(absl::string_view name,
                                absl::Span<const std::vector<double>> axes,
                                absl::Span<const double> values);

  // Currents add up. Of overlapping voltage clamps, the last added acts.
  absl::Status AddCurrentClamp(Clamp clamp);
  absl::Status AddVoltageClamp(Clamp clamp);
  absl::Status AddWaveform(Waveform waveform);
  // Removes the waveforms too.
  void ClearClamps();

  // Later runs report spikes. Takes one threshold, in mV, or one for each cell.
  absl::Status DetectSpikes(absl::Span<const double> thresholds);

  // Once initialised, refuses times that have passed.
  absl::Status Connect(Connection connection);
  // Adds all or none. Once initialised, this is much faster than a call for
  // each.
  absl::Status ConnectAll(std::vector<Connection> connections);
  // Removes all connections, and their events that have not arrived.
  void ClearConnections();
  // The calls of net_event since Initialize.
  const std::vector<EmittedEvent>& emitted_events() const;

  // The output of printf since the last TakePrintout. Each printf gives one
  // line for each of up to ten cells, with the values of its last call there.
  std::string TakePrintout();

  // As NEURON's finitialize: t = 0, v = `v_init`, and the INITIAL blocks.
  // Parameters, clamps and connections stay.
  absl::Status Initialize(RunControl* control = nullptr);

  // Initialises first, if that has not been done. A solver that fails to
  // converge is an error that names the mechanism, its line and the cell.
  absl::StatusOr<Recording> Run(int64_t steps, const RecordOptions& record = {},
                                RunControl* control = nullptr);

  // The cells in which a variable is NaN or infinite.
  absl::StatusOr<std::vector<int64_t>> CellsNotFinite(absl::string_view name);
  // Those since Initialize, by cell.
  absl::StatusOr<std::vector<CellFailure>> Failures();
  // Whether a voltage clamp acted in the last step.
  bool is_clamped() const;

  // All that has changed since Create: values, the clock, clamps, connections
  // and pending events. RestoreState gives it to a population of the same
  // release, mechanisms and options, which must be discarded if that fails.
  absl::StatusOr<std::string> SaveState();
  absl::Status RestoreState(absl::string_view saved);

  // Internal: what branched cells have too, for the Python package.
  class Simulation& simulation();

 private:
  struct Parts;

  explicit Population(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_MECHANISMS_POPULATION_POPULATION_H_
