// Map promotion: a producer with fewer dimensions than its only consumer is
// recomputed at each of the consumer's points, and its array goes.
//
//   map i { t[i] = f(a[i]) }; map i, k { b[i, k] = t[i] }
//     =>  map i, k { s = f(a[i]); b[i, k] = s }
//
// Loop blocking wins most of the repeated work back. Exact.
#include "mechfuse/transforms/common/promotion.h"
#include "mechfuse/transforms/passes.h"

namespace mechfuse {
namespace {

void PromoteMaps(Graph& graph, PassContext& context) {
  PromoteProducers(graph, context,
                   [](const Node& node) { return node.As<Map>() != nullptr; });
}

Work WorkOfMapPromotion(const Census& c, const PassSettings&) {
  return WorkOfPromoting(c, c.maps, c.wide_maps);
}

}  // namespace

Pass MapPromotion() {
  return MakePass("map-promotion", PassKind::kIntrastate,
                  "recomputes a producer of fewer dimensions", PromoteMaps,
                  WorkOfMapPromotion);
}

}  // namespace mechfuse
