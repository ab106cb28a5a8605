#include "mechfuse/mechanisms/population/recorder.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/mechanisms/lowering/instruments.h"
#include "mechfuse/mechanisms/population/protocol.h"

namespace mechfuse {
namespace {

namespace instrument = lowering::instrument;

// Starting a copy from a GPU takes as long as moving some thousands of values.
constexpr int64_t kValuesPerCopy = 8192;

}  // namespace

absl::StatusOr<Recorder> Recorder::Create(const RecordOptions& options,
                                          int64_t steps, Engine& engine,
                                          Probes probes) {
  if (steps < 0 || steps > kMaxSymbolValue) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the number of steps must be from 0 to 2^40, not ", steps));
  }
  if (options.every < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the steps between recorded rows must be at least 1, not ",
                     options.every));
  }
  const int64_t size = engine.size();
  Recorder recorder(options, engine, std::move(probes));
  Recording& recording = recorder.recording_;
  recording.cells = size;
  if (options.cells) {
    recording.cells = static_cast<int64_t>(options.cells->size());
    for (const int64_t cell : *options.cells) {
      if (cell >= 0 && cell < size) continue;
      return absl::InvalidArgumentError(
          absl::StrCat("cannot record cell ", cell, " of ", size, " cells"));
    }
  }
  if (recorder.probes_.empty()) return recorder;

  const int64_t rows = steps / options.every + (options.include_start ? 1 : 0);
  double per_row = 1;
  for (const std::vector<Probe>& list : recorder.probes_) {
    per_row +=
        static_cast<double>(recording.cells) * static_cast<double>(list.size());
  }
  MF_RETURN_IF_ERROR(
      CheckFitsInMemory(static_cast<double>(rows) * per_row,
                        absl::StrCat("recording ", rows, " rows")));
  MF_ASSIGN_OR_RETURN(recording.times, Array::Filled(rows, 0));
  for (const std::vector<Probe>& list : recorder.probes_) {
    MF_ASSIGN_OR_RETURN(
        recording.values.emplace_back(),
        Array::Filled(rows * recording.cells * std::ssize(list), 0));
  }
  return recorder;
}

absl::StatusOr<int64_t> Recorder::Start(int64_t steps, double time) {
  if (options_->include_start) AddRow(time);
  const lowering::Model& model = engine_->model();
  const bool is_tiled = model.tile_width > 0;
  std::vector<double> nodes;
  if (probes_.size() == 1 && recording_.cells > 0 &&
      absl::c_all_of(probes_[0], [&](const Probe& probe) {
        return probe.data == model.voltage;
      })) {
    for (const Probe& probe : probes_[0]) {
      nodes.push_back(static_cast<double>(probe.row));
    }
  }
  // The graph counts in tiles, or else in cells.
  const int64_t unit = is_tiled ? model.tile_width : 1;
  int64_t first = 0;
  int64_t count = 0;
  if (!nodes.empty()) {
    first = options_->cells ? *absl::c_min_element(*options_->cells) / unit : 0;
    const int64_t last = options_->cells
                             ? *absl::c_max_element(*options_->cells)
                             : engine_->size() - 1;
    count = last / unit + 1 - first;
  }
  first_traced_ = first * unit;
  traced_ = count * unit;
  const int64_t every = std::min(options_->every, lowering::kMaxStepsPerCall);
  const int64_t rows =
      StepsInABuffer((steps + every - 1) / every, traced_ * std::ssize(nodes));
  engine_->SetSymbol(instrument::kFirstRecorded, first);
  MF_RETURN_IF_ERROR(PlaceSlots(*engine_, instrument::kTrace, nodes));
  MF_RETURN_IF_ERROR(engine_->Reserve(
      instrument::kTrace,
      {rows, std::ssize(nodes), is_tiled ? count : 1, is_tiled ? unit : count},
      0));
  steps = std::min(steps, rows * every);
  if (traced_ > 0) {
    MF_RETURN_IF_ERROR(engine_->Reserve(instrument::kTraceRow, {steps}, 0));
  }
  return steps;
}

int64_t Recorder::StepsToNextStop() const {
  if (probes_.empty() || traced_ > 0) {
    return std::numeric_limits<int64_t>::max();
  }
  return options_->every - recording_.steps % options_->every;
}

void Recorder::BeforeCall(int64_t steps) {
  if (traced_ == 0) return;
  std::vector<double> rows(steps);
  double next = 0;
  for (int64_t step = 0; step < steps; ++step) {
    rows[step] =
        (recording_.steps + step + 1) % options_->every == 0 ? next++ : -1;
  }
  // A GPU need not be sent the same rows again.
  if (engine_->Locate(instrument::kTraceRow).first(steps) == rows) return;
  absl::c_copy(rows, (*engine_)[instrument::kTraceRow].begin());
}

void Recorder::AfterCall(absl::Span<const double> ends) {
  const int64_t before =
      std::exchange(recording_.steps, recording_.steps + std::ssize(ends));
  const int64_t every = options_->every;
  if (traced_ == 0) {
    if (recording_.steps % every == 0) AddRow(ends.back());
    return;
  }
  const int64_t length = traced_ * std::ssize(probes_[0]);
  absl::Span<const double> trace =
      engine_->Locate(instrument::kTrace)
          .first((recording_.steps / every - before / every) * length);
  if (!trace.empty()) engine_->Refresh(trace);
  for (int64_t step = every - 1 - before % every; !trace.empty();
       step += every) {
    AddTracedRow(ends[step], trace.first(length));
    trace.remove_prefix(length);
  }
}

void Recorder::AddTracedRow(double time, absl::Span<const double> row) {
  double* out = recording_.values[0].data() +
                recording_.rows * recording_.cells * std::ssize(probes_[0]);
  recording_.times[recording_.rows++] = time;
  for (; !row.empty(); row.remove_prefix(traced_)) {
    for (int64_t c = 0; c < recording_.cells; ++c) {
      *out++ = row[CellOf(c) - first_traced_];
    }
  }
}

void Recorder::AddRow(double time) {
  if (probes_.empty()) return;
  const int64_t row = recording_.rows++;
  recording_.times[row] = time;
  for (size_t k = 0; k < probes_.size(); ++k) {
    double* out = recording_.values[k].data() +
                  row * recording_.cells * std::ssize(probes_[k]);
    for (const Probe& probe : probes_[k]) {
      const Buffer& buffer = engine_->buffer(probe.data);
      const absl::Span<const double> source = engine_->Locate(probe.data);
      const bool takes_few =
          recording_.cells * kValuesPerCopy < std::ssize(source);
      if (!takes_few) engine_->Refresh(source);
      if (!options_->cells && !takes_few && !buffer.shape.empty()) {
        engine_->ForEachCell(buffer, probe.row, [&](int64_t cell, int64_t at) {
          out[cell] = source[at];
        });
      } else {
        for (int64_t c = 0; c < recording_.cells; ++c) {
          const int64_t at = engine_->Offset(buffer, probe.row, CellOf(c));
          if (takes_few) engine_->Refresh(source.subspan(at, 1));
          out[c] = source[at];
        }
      }
      out += recording_.cells;
    }
  }
}

}  // namespace mechfuse
