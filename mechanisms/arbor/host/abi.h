// The memory layout of Arbor's mechanism ABI 0.7, which Arbor 0.11 and 0.12
// share. tests/python/test_arbor_abi.py compares it with the installed header.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_ABI_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_ABI_H_

#include <cstdint>

namespace mechfuse::arbor::abi {

// What Arbor compares on loading. It is the same for incompatible releases.
inline constexpr uint64_t kVersion = 0;

enum class Kind : uint32_t {
  kPoint = 1,
  kDensity = 2,
  kReversalPotential = 3,
  kJunction = 4,
  kVoltage = 5,
};

enum class Backend : uint32_t { kCpu = 1, kGpu = 2 };

struct IonState {
  double* current_density;
  double* reversal_potential;
  double* internal_concentration;
  double* external_concentration;
  double* diffusive_concentration;
  double* ionic_charge;
  int* index;
};

struct Event {
  uint32_t mech_index;
  float weight;
};

struct EventStream {
  const Event* begin;
  const Event* end;
};

// One mechanism's arrays in one cell group: Arbor's `arb_mechanism_ppack`.
struct Pack {
  uint32_t width;
  int n_detectors;
  int* vec_ci;
  double dt;
  double* vec_v;
  double* vec_i;
  double* vec_g;
  double* temperature;
  double* diam_um;
  double* area_um2;
  double* time_since_spike;
  int* node_index;
  int* peer_index;
  int* multiplicity;
  double* weight;
  uint32_t mechanism_id;
  // Arbor's `events`, which it zeroes once and never reads or saves.
  void* link[2];
  uint32_t constraint_counts[4];
  int* constraints[4];
  double** parameters;
  double** state_vars;
  double* globals;
  IonState* ion_states;
  double* const* random_numbers;
};

using Method = void(Pack*);

struct Interface {
  Backend backend;
  uint32_t partition_width;
  uint32_t alignment;
  Method* init_mechanism;
  Method* compute_currents;
  void (*apply_events)(Pack*, EventStream*);
  Method* advance_state;
  Method* write_ions;
  Method* post_event;
};

struct Field {
  const char* name;
  const char* unit;
  double default_value;
  double range_low;
  double range_high;
};

struct Ion {
  const char* name;
  bool write_int_concentration;
  bool write_ext_concentration;
  bool read_int_concentration;
  bool read_ext_concentration;
  bool use_diff_concentration;
  bool write_rev_potential;
  bool read_rev_potential;
  bool read_valence;
  bool verify_valence;
  int expected_valence;
};

struct RandomVariable {
  const char* name;
  uint32_t index;
};

struct Type {
  uint64_t abi_version;
  const char* fingerprint;
  const char* name;
  Kind kind = Kind::kDensity;
  bool is_linear;
  bool has_post_events;
  const Field* globals;
  uint32_t n_globals;
  const Field* state_vars;
  uint32_t n_state_vars;
  const Field* parameters;
  uint32_t n_parameters;
  const Ion* ions;
  uint32_t n_ions;
  const RandomVariable* random_variables;
  uint32_t n_random_variables;
};

// `get_catalogue` returns an array of these.
struct Entry {
  Type (*type)();
  Interface* (*i_cpu)();
  Interface* (*i_gpu)();
};

}  // namespace mechfuse::arbor::abi

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_ABI_H_
