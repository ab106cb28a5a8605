#include "mechfuse/mechanisms/population/recorder.h"

#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "mechfuse/graph/status_macros.h"

namespace mechfuse {

absl::StatusOr<Recorder> Recorder::Create(
    const RecordOptions& options, int64_t steps, const Engine& engine,
    std::vector<absl::Span<const double>> sources) {
  if (options.every < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("the steps between recorded rows must be at least 1, not ",
                     options.every));
  }
  const int64_t size = engine.size();
  Recorder recorder(options, engine, std::move(sources));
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
  if (recorder.sources_.empty()) return recorder;

  const int64_t rows = steps / options.every + (options.include_start ? 1 : 0);
  const double per_row = 1 + static_cast<double>(recording.cells) *
                                 static_cast<double>(recorder.sources_.size());
  MF_RETURN_IF_ERROR(
      CheckFitsInMemory(static_cast<double>(rows) * per_row,
                        absl::StrCat("recording ", rows, " rows")));
  MF_ASSIGN_OR_RETURN(recording.times, Array::Filled(rows, 0));
  for (size_t k = 0; k < recorder.sources_.size(); ++k) {
    MF_ASSIGN_OR_RETURN(recording.values.emplace_back(),
                        Array::Filled(rows * recording.cells, 0));
  }
  return recorder;
}

int64_t Recorder::StepsToNextRow() const {
  if (sources_.empty()) return std::numeric_limits<int64_t>::max();
  return options_->every - recording_.steps % options_->every;
}

void Recorder::Advance(int64_t steps, double time) {
  recording_.steps += steps;
  if (recording_.steps % options_->every == 0) AddRow(time);
}

// Starting a copy from a GPU takes as long as moving some thousands of values.
void Recorder::Refresh(absl::Span<const double> source) const {
  constexpr size_t kValuesPerCopy = 8192;
  if (!options_->cells ||
      options_->cells->size() * kValuesPerCopy >= source.size()) {
    return engine_->Refresh(source);
  }
  for (const int64_t cell : *options_->cells) {
    engine_->Refresh(source.subspan(cell, 1));
  }
}

void Recorder::AddRow(double time) {
  if (sources_.empty()) return;
  const int64_t row = recording_.rows++;
  recording_.times[row] = time;
  for (size_t k = 0; k < sources_.size(); ++k) {
    Refresh(sources_[k]);
    double* out = recording_.values[k].data() + row * recording_.cells;
    const bool has_one_value = sources_[k].size() == 1;
    for (int64_t c = 0; c < recording_.cells; ++c) {
      const int64_t cell = options_->cells ? (*options_->cells)[c] : c;
      out[c] = sources_[k][has_one_value ? 0 : cell];
    }
  }
}

}  // namespace mechfuse
