// NET_RECEIVE and the calls that post events. The graph handles one event per
// instance at a time; the queue is the host's (EventPort in model.h).
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_EVENTS_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_EVENTS_H_

#include <optional>

#include "absl/types/span.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

// Emits the delivery of whatever the host has put in the instance's port. The
// block runs between `enter` and `leave`.
void ReceiveEvent(Translator& translator, const nmodl::Block& net_receive,
                  MapBuilder::Emitter enter, MapBuilder::Emitter leave);

// net_send, net_move or net_event.
std::optional<Term> PostEvent(Translator& translator,
                              const nmodl::Expression& call,
                              absl::Span<const Term> arguments);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_EVENTS_H_
