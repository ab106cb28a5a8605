#include "mechfuse/mechanisms/neuron/inside/solver/capacitance.h"

#include <cstdint>

#include "mechfuse/mechanisms/neuron/inside/solver/lanes.h"

namespace mechfuse::nrn {
namespace {

constexpr int kCmColumn = 0;
constexpr int kICapColumn = 1;
// From uF/cm2 times mV/ms to mA/cm2.
constexpr double kCapacitanceUnit = 1e-3;

}  // namespace

void AddCapacitanceSlopes(const NrnThread& thread, const Memb_list& list,
                          double* d) {
  const double* const cm = Columns(CAP, list)[kCmColumn];
  const int* const nodes = list.nodeindices;
  const double factor = kCapacitanceUnit * thread.cj;
  const int count = list.nodecount;
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) d[nodes[i]] += factor * cm[i];
}

void SetCapacitiveCurrents(const NrnThread& thread, const Memb_list& list,
                           const double* change) {
  const Columns columns(CAP, list);
  const double* const cm = columns[kCmColumn];
  double* const i_cap = columns[kICapColumn];
  const int* const nodes = list.nodeindices;
  const double factor = kCapacitanceUnit * thread.cj;
  ForLanes(0, list.nodecount, [=]<typename T>(int64_t i, T) {
    Store(i_cap + i, factor * Load<T>(cm + i) * Gather<T>(change, nodes + i));
  });
}

void MultiplyByCapacitance(const NrnThread& thread, const Memb_list& list,
                           double* rhs) {
  const double* const cm = Columns(CAP, list)[kCmColumn];
  const int* const nodes = list.nodeindices;
  const double factor = kCapacitanceUnit * thread.cj;
  const int count = list.nodecount;
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) rhs[nodes[i]] *= factor * cm[i];
}

void DivideByCapacitance(const Memb_list& list, double* rhs,
                         double* membrane_currents) {
  const Columns columns(CAP, list);
  const double* const cm = columns[kCmColumn];
  double* const i_cap = columns[kICapColumn];
  const int* const nodes = list.nodeindices;
  ForLanes(0, list.nodecount, [=]<typename T>(int64_t i, T) {
    const T current = Gather<T>(rhs, nodes + i);
    Store(i_cap + i, current);
    ToLanes(current / (kCapacitanceUnit * Load<T>(cm + i)),
            [=](int k, double slope) { rhs[nodes[i + k]] = slope; });
  });
  if (membrane_currents == nullptr) return;
  for (int i = 0; i < list.nodecount; ++i) {
    membrane_currents[nodes[i]] += i_cap[i];
  }
}

}  // namespace mechfuse::nrn
