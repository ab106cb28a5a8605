// What a population does to its cells, and notes of them, inside the time loop:
// clamps, waveforms, the recording of v, spikes and failures. One call of the
// graph can then take many steps.
//
// Each array with a value for each cell has the shape [tiles, rows, width]. A
// cell is a lane of a tile. Single compartments make up one tile.
#ifndef MECHFUSE_MECHANISMS_LOWERING_INSTRUMENTS_H_
#define MECHFUSE_MECHANISMS_LOWERING_INSTRUMENTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mechfuse/mechanisms/lowering/map_builder.h"
#include "mechfuse/mechanisms/lowering/model.h"

namespace mechfuse::lowering {

inline constexpr int64_t kMaxStepsPerCall = 16384;
inline constexpr int64_t kStepsPerSpikeWord = 32;

// The instruments' arguments. Where `x` has slots, `x.node` has the node of
// each.
namespace instrument {

// [tiles, slots, width], in nA and in mV.
inline constexpr char kCurrent[] = "clamp.current";
inline constexpr char kVoltage[] = "clamp.voltage";
// Beside kVoltage: 1 where it acts, or else 0. To mark the others with NaN
// would fail fast mode's guard at every step.
inline constexpr char kIsClamped[] = "clamp.voltage.is_on";
// In nA: [steps, slots], and [tiles, steps*slots, width].
inline constexpr char kSharedWave[] = "wave.shared";
inline constexpr char kOwnWave[] = "wave.own";
// [rows, slots, tiles, lanes], for the cells from the symbol kFirstRecorded on.
// That counts tiles, or single compartments.
inline constexpr char kTrace[] = "trace";
inline constexpr char kFirstRecorded[] = "trace.first";
// [steps]: the row to fill after each step of the call, or -1.
inline constexpr char kTraceRow[] = "trace.row";
// [tiles, 1, width] each, with one slot or none.
inline constexpr char kThreshold[] = "spike.threshold";
inline constexpr char kIsAbove[] = "spike.is_above";
// [tiles, words, width]. A bit stands for a spike at the start of a step.
inline constexpr char kSpikes[] = "spike.bits";
// [tiles, 1, width]: when the cell failed, or infinity.
inline constexpr char kFailedAt[] = "failure.time";
// The least of those, which spares a GPU the copying of all.
inline constexpr char kFirstFailure[] = "failure.first";

inline std::string NodesOf(const std::string& name) { return name + ".node"; }
// Holds the line of a flag (FailureSite) if that made its cell fail.
inline std::string CauseIn(const std::string& flag) { return flag + ".cause"; }

}  // namespace instrument

// The ranges over a population's cells.
struct CellRanges {
  std::optional<Range> tiles;  // None for single compartments.
  Range lanes;
};

class Instruments {
 public:
  // The element of `v` at a node.
  using VoltageAt = absl::FunctionRef<Memlet(Term node)>;

  Instruments(Graph& graph, CellRanges cells);

  // The range of a call's steps.
  const Range& steps() const { return steps_; }
  Term step() const { return Wrap(graph_.exprs().Symbol(steps_.iterator)); }

  DataId AddRows(const std::string& name, ExprId rows, double default_value);
  Memlet At(DataId rows, Term row) const;
  // A state with a map over the cells.
  Block MapOverCells(absl::string_view name,
                     absl::FunctionRef<void(MapBuilder&)> emit) const;

  // Each calls `emit` with a node and the nA or mV that act there in this step.
  using Inject = absl::FunctionRef<void(Term node, Term amount)>;
  using Hold = absl::FunctionRef<void(Term node, Term is_on, Term mv)>;
  void ForEachCurrent(MapBuilder& builder, Inject emit) const;
  void ForEachVoltageClamp(MapBuilder& builder, Hold emit) const;

  // For the end of a step.
  void Record(MapBuilder& builder, VoltageAt v) const;

  // These are for the start of a step, at time `t`. A comparison at its end
  // would keep fast mode from all that leads to v.
  void DetectSpike(MapBuilder& builder, Term step, VoltageAt v) const;
  void CheckFinite(MapBuilder& builder, Term t, Term value) const;
  // Notes the line in `cause`, and makes `v` NaN.
  void CheckFlag(MapBuilder& builder, Term t, const Memlet& flag,
                 const Memlet& cause, const Memlet& v) const;
  // For the end of Phase::kObserve.
  Block FindFirstFailure() const;

 private:
  struct Slots {
    Range range;
    DataId nodes;
  };

  Term Wrap(ExprId id) const { return {graph_.exprs(), id}; }
  Term Zero() const { return Wrap(graph_.exprs().Int(0)); }
  ExprId AddSize(const std::string& name);
  Slots AddSlots(const std::string& name, bool is_fixed_if_single = false);
  void ForEach(MapBuilder& builder, const Slots& slots,
               absl::FunctionRef<void(Term slot, Term node)> emit) const;

  Graph& graph_;
  const CellRanges cells_;
  Range steps_;
  Slots current_slots_, voltage_slots_, shared_slots_, own_slots_, trace_slots_,
      spike_slots_;
  DataId current_, voltage_, is_clamped_, shared_wave_, own_wave_, trace_,
      trace_row_;
  DataId threshold_, is_above_, spikes_, failed_at_, first_failure_;
  ExprId first_recorded_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_INSTRUMENTS_H_
