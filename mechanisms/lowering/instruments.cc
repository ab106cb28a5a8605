#include "mechfuse/mechanisms/lowering/instruments.h"

#include <limits>
#include <utility>

#include "mechfuse/graph/arguments.h"
#include "mechfuse/mechanisms/lowering/algebra.h"
#include "mechfuse/mechanisms/lowering/assembly.h"

namespace mechfuse::lowering {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

}  // namespace

Instruments::Instruments(Graph& graph, CellRanges cells)
    : graph_(graph), cells_(cells) {
  ExprPool& exprs = graph.exprs();
  const ExprId zero = exprs.Int(0);
  const ExprId one = exprs.Int(1);
  steps_ = {graph.Iterator("step"), zero, AddSize("steps")};
  graph.LimitSymbol(exprs[steps_.end].symbol(), 0, kMaxStepsPerCall + 1);
  const auto add = [&](const char* name, ExprList shape, double value) {
    return graph.AddData(
        {.name = name, .shape = std::move(shape), .default_value = value});
  };

  current_slots_ = AddSlots(instrument::kCurrent, true);
  current_ = AddRows(instrument::kCurrent, current_slots_.range.end, 0);
  voltage_slots_ = AddSlots(instrument::kVoltage, true);
  voltage_ = AddRows(instrument::kVoltage, voltage_slots_.range.end, 0);
  is_clamped_ = AddRows(instrument::kIsClamped, voltage_slots_.range.end, 0);
  shared_slots_ = AddSlots(instrument::kSharedWave);
  shared_wave_ =
      add(instrument::kSharedWave,
          {AddSize("wave.shared.steps"), shared_slots_.range.end}, 0);
  own_slots_ = AddSlots(instrument::kOwnWave);
  own_wave_ = AddRows(instrument::kOwnWave, AddSize("wave.own.rows"), 0);

  trace_slots_ = AddSlots(instrument::kTrace);
  const ExprId recorded = AddSize("trace.count");
  trace_ = add(
      instrument::kTrace,
      {AddSize("trace.rows"), trace_slots_.range.end,
       cells.tiles ? recorded : one, cells.tiles ? cells.lanes.end : recorded},
      0);
  first_recorded_ = AddSize(instrument::kFirstRecorded);
  graph.LimitSymbol(exprs[first_recorded_].symbol(), 0, kMaxSymbolValue);
  trace_row_ = add(instrument::kTraceRow, {AddSize("trace.steps")}, -1);

  spike_slots_ = AddSlots(instrument::kSpikes);
  threshold_ = AddRows(instrument::kThreshold, one, 0);
  is_above_ = AddRows(instrument::kIsAbove, one, 1);
  spikes_ = AddRows(instrument::kSpikes, AddSize("spike.words"), 0);
  failed_at_ = AddRows(instrument::kFailedAt, one, kInfinity);
  first_failure_ = add(instrument::kFirstFailure, {}, kInfinity);
}

ExprId Instruments::AddSize(const std::string& name) {
  return AddArgumentSymbol(graph_, name).id();
}

// A single compartment's one slot can then stay in a register.
Instruments::Slots Instruments::AddSlots(const std::string& name,
                                         bool is_fixed_if_single) {
  const ExprId count = is_fixed_if_single && !cells_.tiles
                           ? graph_.exprs().Int(1)
                           : AddSize(name + ".slots");
  return {{graph_.Iterator("slot"), graph_.exprs().Int(0), count},
          graph_.AddData({.name = instrument::NodesOf(name),
                          .shape = {count},
                          .default_value = 0})};
}

DataId Instruments::AddRows(const std::string& name, ExprId rows,
                            double default_value) {
  const ExprId tiles = cells_.tiles ? cells_.tiles->end : graph_.exprs().Int(1);
  return graph_.AddData({.name = name,
                         .shape = {tiles, rows, cells_.lanes.end},
                         .default_value = default_value});
}

Memlet Instruments::At(DataId rows, Term row) const {
  ExprPool& exprs = graph_.exprs();
  return {rows,
          {cells_.tiles ? exprs.Symbol(cells_.tiles->iterator) : exprs.Int(0),
           row.id(), exprs.Symbol(cells_.lanes.iterator)}};
}

Block Instruments::MapOverCells(
    absl::string_view name, absl::FunctionRef<void(MapBuilder&)> emit) const {
  MapBuilder builder(graph_, "membrane");
  emit(builder);
  Block code = std::move(builder).Finish(cells_.lanes, name);
  if (cells_.tiles && !code.empty()) {
    std::vector<Range>& ranges = code[0].As<State>()->body[0].As<Map>()->ranges;
    ranges.insert(ranges.begin(), *cells_.tiles);
  }
  return code;
}

void Instruments::ForEach(MapBuilder& builder, const Slots& slots,
                          absl::FunctionRef<void(Term, Term)> emit) const {
  if (graph_.exprs().AsConstant(slots.range.end)) return emit(Zero(), Zero());
  // A single compartment has at most one slot.
  if (!cells_.tiles) {
    return builder.If(Greater(Wrap(slots.range.end), 0),
                      [&] { emit(Zero(), Zero()); });
  }
  builder.For(slots.range, [&] {
    const ExprId slot = graph_.exprs().Symbol(slots.range.iterator);
    emit(Wrap(slot),
         Cast(DataType::kInt64, builder.Load({slots.nodes, {slot}})));
  });
}

void Instruments::ForEachCurrent(MapBuilder& builder, Inject emit) const {
  ForEach(builder, current_slots_, [&](Term slot, Term node) {
    emit(node, builder.Load(At(current_, slot)));
  });
  ForEach(builder, shared_slots_, [&](Term slot, Term node) {
    emit(node, builder.Load({shared_wave_, {step().id(), slot.id()}}));
  });
  ForEach(builder, own_slots_, [&](Term slot, Term node) {
    emit(node, builder.Load(
                   At(own_wave_, step() * Wrap(own_slots_.range.end) + slot)));
  });
}

void Instruments::ForEachVoltageClamp(MapBuilder& builder, Hold emit) const {
  ForEach(builder, voltage_slots_, [&](Term slot, Term node) {
    emit(node, Unequal(builder.Load(At(is_clamped_, slot)), 0),
         builder.Load(At(voltage_, slot)));
  });
}

void Instruments::Record(MapBuilder& builder, VoltageAt v) const {
  const Range& counted = cells_.tiles ? *cells_.tiles : cells_.lanes;
  const Term place =
      Wrap(graph_.exprs().Symbol(counted.iterator)) - Wrap(first_recorded_);
  const Term count = Wrap(graph_.data(trace_).shape[cells_.tiles ? 2 : 3]);
  ForEach(builder, trace_slots_, [&](Term slot, Term node) {
    const Term row = builder.Load({trace_row_, {step().id()}});
    builder.If(And(AtLeast(row, 0),
                   And(AtLeast(place, 0), Call(Op::kLt, place, count))),
               [&] {
                 const ExprId lane =
                     graph_.exprs().Symbol(cells_.lanes.iterator);
                 builder.Set({trace_,
                              {Cast(DataType::kInt64, row).id(), slot.id(),
                               cells_.tiles ? place.id() : Zero().id(),
                               cells_.tiles ? lane : place.id()}},
                             builder.Load(v(node)));
               });
  });
}

void Instruments::DetectSpike(MapBuilder& builder, Term step,
                              VoltageAt v) const {
  ForEach(builder, spike_slots_, [&](Term, Term node) {
    const Term is_above = Call(Op::kGt, builder.Load(v(node)),
                               builder.Load(At(threshold_, Zero())));
    const Memlet was_above = At(is_above_, Zero());
    builder.If(And(is_above, Equal(builder.Load(was_above), 0)), [&] {
      const Term width = step.Like(kStepsPerSpikeWord);
      const Memlet word = At(spikes_, Call(Op::kFloorDiv, step, width));
      const Term bit =
          Call(Op::kLeftShift, step.Like(1), Call(Op::kMod, step, width));
      builder.Set(word, builder.Load(word) + Cast(DataType::kFloat64, bit));
    });
    builder.Set(was_above, AsNumber(is_above));
  });
}

void Instruments::CheckFinite(MapBuilder& builder, Term t, Term value) const {
  const Memlet time = At(failed_at_, Zero());
  builder.Set(time, Select(Less(Abs(value), kInfinity), builder.Load(time),
                           Call(Op::kMin, builder.Load(time), t)));
}

Block Instruments::FindFirstFailure() const {
  return MapOverCells("failures", [&](MapBuilder& builder) {
    builder.Append({StoreNode({.target = {first_failure_},
                               .value = graph_.Load(At(failed_at_, Zero())),
                               .accumulates = true,
                               .reduction = Op::kMinimum})});
  });
}

void Instruments::CheckFlag(MapBuilder& builder, Term t, const Memlet& flag,
                            const Memlet& cause, const Memlet& v) const {
  const Memlet time = At(failed_at_, Zero());
  builder.If(
      And(Unequal(builder.Load(flag), 0), Equal(builder.Load(time), kInfinity)),
      [&] {
        builder.SetAll({{time, t},
                        {cause, builder.Load(flag)},
                        {v, builder.Real(kNotANumber)}});
      });
}

}  // namespace mechfuse::lowering
