#include "mechfuse/mechanisms/arbor/host/back_end.h"

#include <cmath>
#include <utility>

namespace mechfuse::arbor {

std::function<void()> CpuBackEnd::Nernst(NernstSites sites) const {
  return [sites = std::move(sites)] {
    const abi::IonState& ion = sites.ion;
    const double* celsius = sites.user.pack->temperature;
    const double valence = *ion.ionic_charge;
    const double slope = kThermalSlope / valence;
    const int* cv = sites.cvs.data();
    for (const int k : sites.indices) {
      const double inside = ion.internal_concentration[k];
      const double outside = ion.external_concentration[k];
      const double kelvin = celsius[*cv++] + 273.15;
      ion.reversal_potential[k] =
          valence == 0   ? 0
          : inside <= 0  ? 1e6
          : outside <= 0 ? -1e6
                         : slope * kelvin * std::log(outside / inside);
    }
  };
}

}  // namespace mechfuse::arbor
