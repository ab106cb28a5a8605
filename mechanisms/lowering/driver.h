// Every host lowers mechanisms through this driver (adr/0012). A host
//
//   1. calls Start, which declares the ions and each mechanism's variables;
//   2. lowers the entry points that it needs, either one by one with
//      LowerEntryPoint, or in the simulators' order with Phases;
//   3. calls Settle with all that code, and then asks for the Errors.
//
// Hosts differ in the Sites and the Coupling that they give each Instance. For
// examples see lower.cc, arbor/abi_model.cc and merge/draft.cc.
#ifndef MECHFUSE_MECHANISMS_LOWERING_DRIVER_H_
#define MECHFUSE_MECHANISMS_LOWERING_DRIVER_H_

#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/lowering/instance.h"

namespace mechfuse::lowering {

// Who applies the rules for concentrations and reversal potentials.
enum class IonKeeper { kGraph, kHost };

// Fails if a mechanism is not loaded, or two have one name.
absl::Status CheckNames(absl::Span<const Mechanism> mechanisms);

class Driver {
 public:
  // `count` and `iterator` name the range over the compartments.
  Driver(Model& model, LowerOptions options, absl::string_view count = "n",
         absl::string_view iterator = "cell")
      : options_(std::move(options)),
        compartment_(model, options_.per_cell.contains("celsius"), count,
                     iterator),
        everywhere_(compartment_.cells()) {}
  // Not copyable, because its instances point into it.
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  // `mechanisms` are in the order of loading. Each sits at its entry of `sites`
  // or, if there are none, once on every compartment. Both must outlive the
  // driver. An ion with no entry in `styles` gets NEURON's default style.
  absl::Status Start(absl::Span<const Mechanism> mechanisms, IonKeeper keeper,
                     absl::Span<const Sites* const> sites = {},
                     const IonStyles& styles = {});

  // Makes each of the Instance::private_arrays a transient, unless some map of
  // `code` may read it before writing it.
  void Settle(const Block& code);

  // The errors found so far. Adds them and the warnings to `diagnostics`, if
  // given.
  absl::Status Errors(std::vector<Diagnostic>* diagnostics = nullptr);

  Compartment& compartment() { return compartment_; }
  const Compartment& compartment() const { return compartment_; }
  const Ions& ions() const { return *ions_; }
  std::deque<Instance>& instances() { return instances_; }

 private:
  const LowerOptions options_;
  Compartment compartment_;
  const Sites everywhere_;
  std::optional<Ions> ions_;
  std::deque<Instance> instances_;
};

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_DRIVER_H_
