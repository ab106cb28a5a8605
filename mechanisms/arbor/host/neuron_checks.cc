#include "mechfuse/mechanisms/arbor/host/neuron_checks.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>

namespace mechfuse::arbor {
namespace {

// Arbor averages even a uniform value over each CV, which moves its last bits.
constexpr double kAveragingWobble = 1e-11;

bool Differ(double a, double b) {
  return std::isnan(a) != std::isnan(b) ||
         std::abs(a - b) >
             kAveragingWobble * std::min(std::abs(a), std::abs(b));
}

std::string InDigits(double value) {
  char text[32];
  std::snprintf(text, sizeof text, "%.13g", value);
  return text;
}

}  // namespace

void SharingCheck::Add(const Member& member, const BackEnd& back_end) {
  const auto& [type, pack] = member;
  if (!type->neuron || pack->width < 2) return;
  for (const SharedValue& value : type->neuron->shared) {
    const double* array =
        (value.is_parameter ? pack->parameters : pack->state_vars)[value.index];
    // A PARAMETER that the file assigns to starts as the global of its name.
    const double* start = array;
    for (uint32_t k = 0; !value.is_parameter && k < type->abi.n_globals; ++k) {
      if (std::string(type->abi.globals[k].name) ==
          type->abi.state_vars[value.index].name) {
        start = pack->globals + k;
      }
    }
    watches_.push_back(
        {&value, array, pack->width, back_end.Read(start, 1).front()});
  }
}

void SharingCheck::Require(int checks, const BackEnd& back_end) {
  const bool is_start = (checks & SharedValue::kEqualAtStart) != 0;
  for (Watch& watch : watches_) {
    const int due = checks & watch.value->checks;
    if (due == 0 && !is_start) continue;
    const std::vector<double> values = back_end.Read(watch.array, watch.count);
    const bool is_kept =
        (due & (SharedValue::kKeptByInitial | SharedValue::kKeptBySteps)) != 0;
    const double wanted = is_kept ? watch.last : values.front();
    for (const double value : values) {
      if (due == 0 || !Differ(value, wanted)) continue;
      throw std::runtime_error(watch.value->refusal);
    }
    watch.last = values.front();
  }
}

void WriterOrderCheck::Add(const Member& member, const BackEnd& back_end) {
  const auto& [type, pack] = member;
  for (size_t k = 0; type->neuron && k < type->neuron->ions.size(); ++k) {
    const IonTraits& traits = type->neuron->ions[k];
    const abi::IonState& ion = pack->ion_states[k];
    for (const bool inside : {true, false}) {
      Read read{
          type, inside ? &traits.reads_inside_at : &traits.reads_outside_at,
          type->abi.ions[k].name + std::string(inside ? "i" : "o"),
          inside ? ion.internal_concentration : ion.external_concentration};
      if (read.location->empty()) continue;
      read.indices = back_end.Read(ion.index, pack->width);
      read.seen = back_end.Read(read.array, read.indices.back() + 1);
      reads_.push_back(std::move(read));
    }
  }
}

void WriterOrderCheck::Require(const std::vector<Member>& members,
                               const BackEnd& back_end) const {
  for (const Read& read : reads_) {
    for (const Member& writer : members) {
      const auto& [type, pack] = writer;
      if (type->neuron && type->neuron->file < read.reader->neuron->file) {
        continue;
      }
      for (uint32_t k = 0; pack->width > 0 && k < type->abi.n_ions; ++k) {
        const abi::Ion& use = type->abi.ions[k];
        const abi::IonState& ion = pack->ion_states[k];
        if (ion.internal_concentration == read.array
                ? use.write_int_concentration
                : ion.external_concentration == read.array &&
                      use.write_ext_concentration) {
          RequireUnchanged(read, writer, ion, back_end);
        }
      }
    }
  }
}

void WriterOrderCheck::RequireUnchanged(const Read& read, const Member& writer,
                                        const abi::IonState& ion,
                                        const BackEnd& back_end) {
  const std::vector<double> now = back_end.Read(read.array, read.seen.size());
  for (const int k : back_end.Read(ion.index, writer.pack->width)) {
    if (!std::binary_search(read.indices.begin(), read.indices.end(), k) ||
        !Differ(now[k], read.seen[k])) {
      continue;
    }
    throw std::runtime_error(
        *read.location + ": error: in NEURON this INITIAL sees the '" +
        read.name + "' that '" + writer.type->abi.name +
        "' has set, but Arbor shows it the model's initial concentration, " +
        InDigits(read.seen[k]) + "; make that " + InDigits(now[k]) +
        " mM, with decor.set_ion");
  }
}

}  // namespace mechfuse::arbor
