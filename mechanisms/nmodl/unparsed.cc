#include "mechfuse/mechanisms/nmodl/unparsed.h"

#include <algorithm>

#include "mechfuse/mechanisms/nmodl/lexer.h"

namespace mechfuse::nmodl {

void Unparsed::Add(absl::string_view text) {
  ++pieces;
  absl::string_view previous;
  while (!text.empty()) {
    const absl::string_view word = text.substr(0, WordLength(text));
    text.remove_prefix(std::max<size_t>(word.size(), 1));
    if (word.empty()) continue;
    words.emplace(word);
    if (previous == "define") macros.emplace(word);
    previous = word;
  }
}

}  // namespace mechfuse::nmodl
