// A lowered graph, with what a host must know to run it. Each string names an
// argument of the graph, unless its comment says otherwise.
#ifndef MECHFUSE_MECHANISMS_LOWERING_MODEL_H_
#define MECHFUSE_MECHANISMS_LOWERING_MODEL_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/mechanisms/lowering/lower.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::lowering {

// A variable that users may read. The flags say when setting it has an effect.
struct ModelVariable {
  std::string name;  // As users spell it: "cadifus.ca[2]".
  std::string data;
  std::string unit;
  // What to tell a user who leaves it NaN, if it has no default.
  std::string missing;
  bool is_cell_number = false;
  bool is_shared = false;  // The simulator's or an ion's, and no mechanism's.
  bool is_reversal = false;
  int region = 0;  // In a branched cell; -1 if it is of the whole tree.

  bool read_by_initialization = false;
  bool read_by_steps = false;
  bool set_by_initialization = false;  // Whatever it was before.
  bool computed = false;  // Always overwritten before anything reads it.
};

// A place at which the code can fail while it runs. A failing instance stores
// the diagnostic's line in its element of `flag`, which is otherwise 0.
struct FailureSite {
  std::string flag;
  Diagnostic diagnostic;
};

// One call of printf. The call sets the instance's element of `flag` to 1, and
// stores the numbers to print in `values`. Only the stand-alone form has these
// arguments.
struct PrintSite {
  std::string mechanism;
  SourceLocation location;
  std::string format;  // With its escapes as written.
  std::string flag;
  std::vector<std::string> values;  // Empty for an argument that is a string.
};

// One call of net_send, net_move or net_event. The call sets `time`, which the
// host reads and then resets to NaN.
struct Outbox {
  enum class Kind { kSend, kMove, kEmit };

  Kind kind = Kind::kSend;
  std::string time;
  std::string flag;  // Of kSend only.
};

// What the host puts in EventPort::request, for each instance.
enum class EventRequest { kNone, kDeliver, kInitializeConnection };

// How events reach a NET_RECEIVE block: one per instance and run of the graph.
struct EventPort {
  std::string mechanism;
  Semantics semantics = Semantics::kNeuron;
  std::string request;
  std::string time;
  std::string flag;
  std::vector<std::string> weights;  // The block may change them.
  bool initializes_connections = false;
  std::vector<Outbox> outboxes;  // In the order of the calls.
};

// Which part of initialisation to run; the host stores it in Model::start_part.
enum class StartPart { kWhole, kValues, kCurrents };

struct FunctionTablePort {
  std::string name;  // As users spell it.
  std::vector<std::string> axes;
  std::string values;
  bool is_used = false;
};

// A variable of which NEURON has one for all instances in a branched cell.
// Ours are one for each, and give NEURON's numbers only under a condition.
struct SharedByInstances {
  std::string mechanism;
  std::string data;
  std::string error;  // The same text in each region.
  // Otherwise it is enough that all are equal after initialisation.
  bool needs_single_instance = false;
};

struct Model {
  Graph graph;
  std::vector<ModelVariable> variables;
  std::vector<std::string> columns;  // States and written concentrations.
  std::vector<FailureSite> failure_sites;
  std::vector<PrintSite> print_sites;
  std::vector<EventPort> event_ports;
  std::vector<FunctionTablePort> function_tables;
  // In the stand-alone form: the arguments that a run changes, and that
  // initialisation does not overwrite before it reads them.
  std::vector<std::string> carried_over;
  // The scalar that holds a StartPart. NEURON delivers the events that are due
  // at t = 0 between INITIAL and the first currents, so the host runs those two
  // parts apart. Empty unless this is the stand-alone form, and a mechanism
  // with NEURON's semantics takes events.
  std::string start_part;
  // The values of the symbols that are fixed for the model, and the cells that
  // its arrays hold side by side: 0 for all of them.
  std::map<std::string, int64_t> sizes;
  int64_t tile_width = 0;
  std::string voltage = "v";
  // In a population's form: what steps and events change. The rest follows from
  // the parameters.
  std::set<std::string> moving;
  std::vector<SharedByInstances> shared_by_instances;
  // Variables that BranchedOptions::kept could make readable.
  std::set<std::string> hidden;
};

// A Population's form is the stand-alone one with instruments (instruments.h).
enum class Form { kHostDriven, kStandAlone, kPopulation };

// Adds the errors and warnings that have a line to `diagnostics`, if given.
absl::StatusOr<Model> LowerModel(
    absl::Span<const Mechanism> mechanisms, const LowerOptions& options,
    Form form, std::vector<Diagnostic>* diagnostics = nullptr);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_MODEL_H_
