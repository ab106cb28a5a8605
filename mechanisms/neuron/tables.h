// The host's copies of a mechanism's TABLEs.
//
// NEURON fills a table when a variable under its DEPEND has changed, and
// otherwise keeps it, however stale. Each copy is filled at the same moments,
// and the kernels are then checked against NEURON's hooks.
#ifndef MECHFUSE_MECHANISMS_NEURON_TABLES_H_
#define MECHFUSE_MECHANISMS_NEURON_TABLES_H_

#include <atomic>
#include <map>
#include <vector>

#include "mechfuse/mechanisms/neuron/address.h"

namespace mechfuse::nrn {

class Tables {
 public:
  // The table of the step's nth block has two arrays. Its grid holds the first
  // node, the nodes per unit, and a flag that the filling kernel tests and
  // sets.
  static constexpr int GridId(int block) { return 2 * block; }
  static constexpr int RowsId(int block) { return 2 * block + 1; }
  enum Grid { kFirst, kScale, kIsFilled, kGridSize };

  double* Array(int id, int64_t size);

  // `depends` is by block. A lazy table is filled by any call of its block.
  void Aim(double* uses_tables,
           const std::map<int, std::vector<Address>>& depends, bool is_lazy);
  // All that filling reads.
  void AimInputs(std::vector<Address> inputs);

  // Call it whenever NEURON has checked its own tables.
  void NoteNeuronsCheck();
  // Whether the last check still holds. Any thread may ask.
  bool AreCurrent() {
    if (checked_for_.HasChanged()) NoteChange();
    return !needs_check();
  }
  bool needs_check() const {
    return needs_check_.load(std::memory_order_relaxed);
  }
  void Doubt() { needs_check_.store(true, std::memory_order_relaxed); }

  // The model `is_fresh` at the end of an initialisation. A script can make
  // NEURON fill a table unseen, so then any changed input calls for a check.
  bool IsCheckDue(bool is_fresh);
  // False unless NEURON's tables are sure to be those for the present values.
  bool BeginCheck(bool is_fresh);
  // Has all copies filled again.
  void Discard();

 private:
  void NoteChange();
  void DiscardOutdated();

  std::map<int, std::vector<double>> arrays_;
  const double* uses_tables_ = nullptr;
  bool is_lazy_ = false;
  std::map<int, Watch> filled_for_;  // By block.
  // `usetable` and all DEPENDs, at the host's last check and at NEURON's.
  Watch checked_for_;
  Watch offered_;
  Watch inputs_;
  std::atomic<bool> needs_check_ = true;
  int checks_ = 0;  // Since the last initialisation.
};

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_TABLES_H_
