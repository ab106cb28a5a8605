#include "mechfuse/mechanisms/arbor/host/checkpoint.h"

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace mechfuse::arbor {
namespace {

// Arbor draws each variable's numbers for this many steps at once.
constexpr size_t kArraysPerNoise = 4;

size_t RoundUp(size_t width, size_t padding) {
  return (width + padding - 1) / padding * padding;
}

}  // namespace

SavedBlock::SavedBlock(const Type& type, abi::Pack& pack)
    : type_(&type),
      pack_(&pack),
      width_(pack.width),
      hides_(type.has_idle_noise &&
             type.abi.kind != abi::Kind::kReversalPotential) {
  const size_t stride = own().stride;
  const size_t used = (1 + type.abi.n_parameters + own().states) * stride;
  const size_t size =
      used + kArraysPerNoise * type.abi.n_random_variables * stride;
  // A host that lays the arrays out otherwise has none of Arbor's checkpoints.
  if (width_ == 0 ||
      reinterpret_cast<uintptr_t>(pack.globals) !=
          reinterpret_cast<uintptr_t>(pack.weight) + size * sizeof(double)) {
    return;
  }
  double* const unstored =
      pack.weight + (1 + type.abi.n_parameters + stored().states) * stride;
  if (width_ < stride) {
    mark_ = pack.weight + width_;
    end_mark_ = unstored - 1;
  } else if (type.has_idle_noise || stored().states < own().states) {
    mark_ = unstored;
  }
  digest_ = Digest(own(), size);
  Mark();
}

SavedBlock::Layout SavedBlock::own() const {
  return {RoundUp(width_, kPadding), type_->abi.n_state_vars};
}

SavedBlock::Layout SavedBlock::stored() const {
  return {own().stride, static_cast<size_t>(type_->stored_state_count)};
}

void SavedBlock::KeepUnstoredStates() {
  unstored_.clear();
  for (size_t k = stored().states; mark_ != nullptr && k < own().states; ++k) {
    unstored_.insert(unstored_.end(), pack_->state_vars[k],
                     pack_->state_vars[k] + width_);
  }
}

// In another catalogue's block, which has no idle variable.
size_t SavedBlock::GlobalsAt(const Layout& layout) const {
  const abi::Type& type = type_->abi;
  const size_t noises = type_->has_idle_noise ? 0 : type.n_random_variables;
  return (1 + type.n_parameters + layout.states + kArraysPerNoise * noises) *
         layout.stride;
}

size_t SavedBlock::Digest(const Layout& layout, size_t globals_at) const {
  const auto hash = [&](size_t first, size_t count) {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(pack_->weight + first),
         count * sizeof(double)});
  };
  size_t digest = hash(globals_at, type_->abi.n_globals);
  for (size_t k = 0; k <= type_->abi.n_parameters; ++k) {
    digest = 31 * digest + hash(k * layout.stride, width_);
  }
  return digest;
}

// Whether such a block ends where the restored one did, and pads its weights.
bool SavedBlock::Fits(const Layout& layout) const {
  const double* block = pack_->weight;
  const double* end = block + GlobalsAt(layout) + type_->abi.n_globals;
  return (end_mark_ == nullptr || IsMark(*end_mark_) == (end <= end_mark_)) &&
         std::all_of(block + width_, block + layout.stride,
                     [](double weight) { return weight == 0; });
}

bool SavedBlock::IsPaddedAsOurs(const Layout& layout) const {
  for (size_t k = 0; k < type_->abi.n_parameters; ++k) {
    const double* array = pack_->parameters[k];
    if (std::any_of(array + width_, array + own().stride, [&](double value) {
          return value != type_->abi.parameters[k].default_value;
        })) {
      return false;
    }
  }
  return Fits(layout);
}

// The parameters, states and globals, without padding.
std::vector<double> SavedBlock::Gather(const Layout& layout) const {
  std::vector<double> values;
  for (size_t k = 1; k <= type_->abi.n_parameters + layout.states; ++k) {
    const double* array = pack_->weight + k * layout.stride;
    values.insert(values.end(), array, array + width_);
  }
  for (size_t k = layout.states; k < stored().states; ++k) {
    values.insert(values.end(), width_, type_->abi.state_vars[k].default_value);
  }
  values.insert(values.end(), unstored_.begin(), unstored_.end());
  const double* globals = pack_->weight + GlobalsAt(layout);
  values.insert(values.end(), globals, globals + type_->abi.n_globals);
  return values;
}

void SavedBlock::Convert() {
  const abi::Type& type = type_->abi;
  std::vector<std::vector<double>> readings;
  // Arbor restores some random numbers a second time, at their places here,
  // which spoils a block that has them elsewhere.
  const bool has_noise = type.n_random_variables > 0 && !type_->has_idle_noise;
  for (size_t padding = 1; padding <= kPadding && !type_->neuron && !has_noise;
       padding *= 2) {
    const Layout modcc{RoundUp(width_, padding),
                       static_cast<size_t>(type_->modcc_state_count)};
    if (Fits(modcc) && Digest(modcc, GlobalsAt(modcc)) == digest_) {
      readings.push_back(Gather(modcc));
    }
  }
  if (readings.empty() && IsPaddedAsOurs(stored())) {
    readings.push_back(Gather(stored()));
  }
  if (readings.empty() ||
      std::count(readings.begin(), readings.end(), readings.front()) !=
          std::ssize(readings)) {
    throw std::runtime_error(
        std::string("mechfuse: the restored checkpoint is from another "
                    "catalogue, and its values of '") +
        type.name +
        "' cannot be told apart for certain; restore it into the same model, "
        "with the catalogue that wrote it");
  }

  const double* next = readings.front().data();
  const auto place = [&](const abi::Field& field, double* array) {
    std::fill(std::copy_n(next, width_, array), array + own().stride,
              field.default_value);
    next += width_;
  };
  std::fill(pack_->weight + width_, pack_->weight + own().stride, 0);
  for (size_t k = 0; k < type.n_parameters; ++k) {
    place(type.parameters[k], pack_->parameters[k]);
  }
  for (size_t k = 0; k < type.n_state_vars; ++k) {
    place(type.state_vars[k], pack_->state_vars[k]);
  }
  std::copy_n(next, type.n_globals, pack_->globals);
  Mark();
}

// A negative zero survives JSON, and harms no catalogue that takes it as is.
void SavedBlock::Mark() {
  for (double* mark : {mark_, end_mark_}) {
    if (mark != nullptr) *mark = -0.0;
  }
}

}  // namespace mechfuse::arbor
