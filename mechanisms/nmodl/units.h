// Works out constants such as `FARADAY = (faraday) (kilocoulombs)`, the one
// place where NMODL's units have a value.
//
// A unit is an optional number, then names that spaces or '-' multiply; all
// after a '/' divide. A name may have a spelled-out prefix, a plural 's' and a
// one-digit power. As in NEURON, a mole is a pure number.
#ifndef MECHFUSE_MECHANISMS_NMODL_UNITS_H_
#define MECHFUSE_MECHANISMS_NMODL_UNITS_H_

#include <array>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mechfuse::nmodl {

struct Quantity {
  double factor = 1;
  // The powers of metre, kilogram, second, coulomb and kelvin.
  std::array<double, 5> dimension{};
};

class UnitTable {
 public:
  UnitTable();

  static bool IsPredefined(absl::string_view name);

  // `(name) = (definition)`. A fault in it matters only if `name` is used.
  void Define(absl::string_view name, absl::string_view definition);

  absl::StatusOr<Quantity> Evaluate(absl::string_view unit) const;

 private:
  absl::StatusOr<Quantity> Find(absl::string_view name) const;

  absl::flat_hash_map<std::string, absl::StatusOr<Quantity>> units_;
};

}  // namespace mechfuse::nmodl

#endif  // MECHFUSE_MECHANISMS_NMODL_UNITS_H_
