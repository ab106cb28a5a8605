// A lowered graph, with what a host must know to drive it. All names are those
// of the graph's arguments, unless noted.
#ifndef MECHFUSE_MECHANISMS_LOWERING_MODEL_H_
#define MECHFUSE_MECHANISMS_LOWERING_MODEL_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "mechfuse/graph/graph.h"
#include "mechfuse/mechanisms/lowering/lower.h"
#include "mechfuse/mechanisms/mechanism.h"

namespace mechfuse::lowering {

// A value that users may read and, within these limits, set.
struct ModelVariable {
  std::string name;  // As users spell it: "cadifus.ca[2]".
  std::string data;
  std::string unit;
  // What to tell a user who leaves it NaN, if it has no default.
  std::string missing;
  bool is_cell_number = false;
  bool is_shared = false;  // The simulator's or an ion's, and no mechanism's.
  bool is_reversal = false;

  bool read_by_initialization = false;
  bool read_by_steps = false;
  bool set_by_initialization = false;  // Whatever it was before.
  bool computed = false;  // Always overwritten before anything reads it.
};

// An instance that fails at run time leaves the site's line in its element of
// `flag`, which is otherwise 0.
struct FailureSite {
  std::string flag;
  Diagnostic diagnostic;
};

// One call of printf. Making it sets the instance's element of `flag` to 1, and
// of `values` to the numbers passed. They are arguments of the stand-alone form
// only.
struct PrintSite {
  std::string mechanism;
  SourceLocation location;
  std::string format;  // With its escapes as written.
  std::string flag;
  std::vector<std::string> values;  // Empty for an argument that is a string.
};

// One call of net_send, net_move or net_event. Making it sets `time`, which the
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

// What the host puts in Model::start_part before it initialises.
enum class StartPart { kWhole, kValues, kCurrents };

struct FunctionTablePort {
  std::string name;  // As users spell it.
  std::vector<std::string> axes;
  std::string values;
  bool is_used = false;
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
  // In the stand-alone form, if a NEURON mechanism takes events: a scalar with
  // which the host stops initialisation before the currents, to deliver the
  // events that are due at t = 0, and then takes it up again.
  std::string start_part;
};

enum class Form { kHostDriven, kStandAlone };

// Adds the errors and warnings that have a line to `diagnostics`, if given.
absl::StatusOr<Model> LowerModel(
    absl::Span<const Mechanism> mechanisms, const LowerOptions& options,
    Form form, std::vector<Diagnostic>* diagnostics = nullptr);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_MODEL_H_
