// Arbor keeps a mechanism's weights, parameters, states, random numbers and
// globals in one block, each array padded as its catalogue asks. It restores a
// checkpoint by copying the saved block over the start of this one, unchecked
// and unannounced (adr/0008).
//
// So the padding holds marks, which only a block of our own brings back. When
// they are gone, the values are moved to where they belong. And a mechanism
// declares a random variable that it never uses, since that alone makes another
// catalogue's simulation refuse our longer block.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_CHECKPOINT_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_CHECKPOINT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mechfuse/mechanisms/arbor/host/library.h"

namespace mechfuse::arbor {

// In values. The same on every machine, and no less than any of modcc's.
inline constexpr uint32_t kPadding = 8;

class SavedBlock {
 public:
  // Before the first initialisation of a pack on the CPU.
  SavedBlock(const Type& type, abi::Pack& pack);

  // After each initialisation.
  void KeepUnstoredStates();

  // Takes in a checkpoint from another catalogue, if one has been restored.
  // Throws std::runtime_error unless its layout is certain.
  void Mend() {
    if (mark_ != nullptr && !IsMark(*mark_)) Convert();
  }

  // Between its currents and its states, Arbor draws as many random numbers as
  // the pack has instances. For the idle variable it is shown none.
  void HideInstances() {
    if (hides_) pack_->width = 0;
  }
  void ShowInstances() { pack_->width = width_; }

 private:
  struct Layout {
    size_t stride;
    size_t states;
  };

  static bool IsMark(double value) {
    return __builtin_bit_cast(uint64_t, value) == uint64_t{1} << 63;
  }

  Layout own() const;
  Layout stored() const;  // By an earlier release.
  size_t GlobalsAt(const Layout& layout) const;
  size_t Digest(const Layout& layout, size_t globals_at) const;
  bool Fits(const Layout& layout) const;
  bool IsPaddedAsOurs(const Layout& layout) const;
  std::vector<double> Gather(const Layout& layout) const;
  void Convert();
  void Mark();

  const Type* type_;
  abi::Pack* pack_;
  uint32_t width_;
  bool hides_;
  double* mark_ = nullptr;        // The first unused value.
  double* end_mark_ = nullptr;    // The last of the states' padding, if any.
  size_t digest_ = 0;             // Of the weights, parameters and globals.
  std::vector<double> unstored_;  // The states that `stored()` lacks.
};

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_CHECKPOINT_H_
