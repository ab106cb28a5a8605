// The containers through which a graph reaches a simulator's arrays.
#ifndef MECHFUSE_MECHANISMS_FUSION_PORTS_H_
#define MECHFUSE_MECHANISMS_FUSION_PORTS_H_

#include <map>
#include <tuple>

#include "mechfuse/mechanisms/fusion/host/kernel.h"
#include "mechfuse/mechanisms/lowering/compartment.h"
#include "mechfuse/mechanisms/lowering/sites.h"

namespace mechfuse::fusion {

class Ports {
 public:
  // Declares the kernels' integers. `may_repeat` says whether several instances
  // can be on one compartment; if not, the kernels can be dense
  // (Kernel::dense_lanes).
  Ports(lowering::Compartment& compartment, bool may_repeat, bool wants_dense);

  Term integer(Integer which) const;
  const lowering::Sites& sites() const { return sites_; }
  bool is_dense() const { return is_dense_; }

  // Each declares its container when first asked for that port.
  Term Scalar(absl::string_view name, const Port& port);
  Term PerInstance(absl::string_view name, const Port& port);
  Term Index(absl::string_view name, const Port& port);
  Term Element(absl::string_view name, const Port& port, Term index,
               DataType type = DataType::kFloat64);
  Term Node() { return Index("node", {Source::kNodeIndex}); }

  void Bind(DataId data, const Port& port) { by_data_[data] = port; }
  // For an array that lowering has declared with one element per instance,
  // whereas the simulator has one per compartment.
  void BindShared(DataId data, const Port& port, Term index);

  const std::map<DataId, Port>& by_data() const { return by_data_; }

 private:
  DataId Declare(Data data, const Port& port);

  lowering::Compartment& compartment_;
  Graph& graph_;
  lowering::Sites sites_;
  bool is_dense_;
  std::map<DataId, Port> by_data_;
  std::map<std::tuple<Source, int, int64_t>, DataId> declared_;
};

}  // namespace mechfuse::fusion

#endif  // MECHFUSE_MECHANISMS_FUSION_PORTS_H_
