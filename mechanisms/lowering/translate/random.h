// Random numbers. Each is a hash of the seed, the mechanism's name, the cell
// and the count of its draws so far, so they vectorise, and depend neither on
// the other mechanisms nor on how work is divided.
#ifndef MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_RANDOM_H_
#define MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_RANDOM_H_

#include <optional>

#include "absl/types/span.h"
#include "mechfuse/mechanisms/lowering/translate/translator.h"

namespace mechfuse::lowering {

Term DrawNormal(Translator& translator);

// scop_random, normrand, exprand, poisrand or set_seed.
std::optional<Term> CallRandom(Translator& translator,
                               const nmodl::Expression& call,
                               absl::Span<const Term> arguments);

// Starts the instance's sequence again, if the mechanism draws any numbers.
void RestartRandom(Instance& instance, MapBuilder& builder);

}  // namespace mechfuse::lowering

#endif  // MECHFUSE_MECHANISMS_LOWERING_TRANSLATE_RANDOM_H_
