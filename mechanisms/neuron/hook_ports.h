// Settles how one hook reaches what NEURON's instances share: GLOBALs, a file's
// LOCALs, the targets of POINTERs, and the ions of synapses on one node.
//
// NEURON runs the instances one after the other, and a kernel runs them side by
// side. That is the same only if none sees what another has written. For
// example, a GLOBAL `minf` that a hook sets and then reads gets a scratch
// array, whose last element the host stores. A hook that only reads it gets the
// one value. A hook that may read it and then set it is refused.
#ifndef MECHFUSE_MECHANISMS_NEURON_HOOK_PORTS_H_
#define MECHFUSE_MECHANISMS_NEURON_HOOK_PORTS_H_

#include <map>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "mechfuse/mechanisms/fusion/host/kernel.h"
#include "mechfuse/mechanisms/lowering/flow.h"
#include "mechfuse/mechanisms/lowering/model.h"
#include "mechfuse/mechanisms/lowering/sites.h"
#include "mechfuse/mechanisms/neuron/step_source.h"

namespace mechfuse::nrn {

class HookPorts {
 public:
  // `ports` have Source::kGlobal and Source::kPointer for such variables,
  // whatever the hook does with them.
  HookPorts(lowering::Model model, Block body,
            std::map<DataId, fusion::Port> ports);

  // `carried` is what any of the hooks may read before it writes it.
  absl::Status Adapt(absl::Span<const Ingredient> members,
                     const lowering::DataSet& carried,
                     const lowering::Sites& sites);

  const lowering::Model& model() const { return model_; }
  const Block& body() const { return body_; }
  const std::map<DataId, fusion::Port>& ports() const { return ports_; }

 private:
  absl::Status AdaptShared(DataId data, const StepSource& source,
                           bool is_carried);
  void AdaptPointer(DataId data);
  bool IsOnlyAddedTo(DataId data) const;
  absl::Status RefuseSharedIons() const;
  absl::Status RefuseUnbound() const;

  lowering::Model model_;
  Block body_;
  std::map<DataId, fusion::Port> ports_;
  lowering::Flow flow_;  // Of one instance.
};

void MakeTransient(Graph& graph, DataId data);

}  // namespace mechfuse::nrn

#endif  // MECHFUSE_MECHANISMS_NEURON_HOOK_PORTS_H_
