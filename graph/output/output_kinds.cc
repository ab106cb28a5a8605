#include "mechfuse/graph/output/output_kinds.h"

#include <algorithm>
#include <initializer_list>

namespace mechfuse {
namespace {

bool Mentions(const FileSample& file, std::string_view word) {
  return file.bytes.find(word) != std::string_view::npos;
}

// An editor may have put a byte order mark, blank lines or comments first.
bool HasHeading(const FileSample& file, std::string_view heading) {
  std::string_view text = file.bytes;
  const auto skip_to = [&](size_t place) {
    text.remove_prefix(std::min(place, text.size()));
  };
  if (text.starts_with("\xEF\xBB\xBF")) skip_to(3);
  while (true) {
    skip_to(text.find_first_not_of(" \t\r\n"));
    if (!text.starts_with('#')) return text.starts_with(heading);
    skip_to(text.find_first_of("\r\n"));
  }
}

bool StartsWithOneOf(const FileSample& file,
                     std::initializer_list<std::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(), [&](std::string_view start) {
    return file.bytes.starts_with(start);
  });
}

// Matplotlib signs PNG, SVG, PDF, PostScript and PGF, which tells a plot from a
// photograph or a paper. It does not sign JPEG, TIFF, WebP or gzipped SVG.
bool IsPlot(const FileSample& file) {
  if (StartsWithOneOf(file, {"\x89PNG", "<?xml", "%"})) {
    return Mentions(file, "Matplotlib");
  }
  return StartsWithOneOf(file, {"\xFF\xD8\xFF", "II*", "RIFF", "\x1F\x8B"});
}

bool IsCatalogue(const FileSample& file) {
  return file.bytes.starts_with("\177ELF") && Mentions(file, "get_catalogue");
}

bool IsGroupList(const FileSample& file) {
  return HasHeading(file, "mechfuse groups ");
}

bool IsTrace(const FileSample& file) {
  return HasHeading(file, R"({"traceEvents":[]})") ||
         (HasHeading(file, R"({"traceEvents":[)") &&
          Mentions(file, R"("mechfuse")"));
}

constexpr OutputKind kOtherOutputs[] = {
    {"table", "a table from 'mechfuse run'",
     [](const FileSample& file) {
       return StartsWithOneOf(file, {"t,v,", "t,v\n", "t,v\r"});
     }},
    {"plot", "a plot", &IsPlot},
    {"schedule", "a schedule",
     [](const FileSample& file) {
       return HasHeading(file, "mechfuse schedule ");
     }},
    {"measurements", "the log of a search",
     [](const FileSample& file) {
       return HasHeading(file, R"({"format": "mechfuse measurements )");
     }},
    {"merged", "a file from 'mechfuse merge'", [](const FileSample& file) {
       return HasHeading(file, ": Written by 'mechfuse merge'");
     }}};

}  // namespace

constexpr OutputKind kCatalogueOutput{"catalogue", "a catalogue", &IsCatalogue};
constexpr OutputKind kGroupListOutput{"groups", "a list of groups",
                                      &IsGroupList};
constexpr OutputKind kTraceOutput{"trace", "a trace of mechfuse's", &IsTrace};

const OutputKind* OutputKindNamed(std::string_view name) {
  for (const OutputKind* kind :
       {&kCatalogueOutput, &kGroupListOutput, &kTraceOutput}) {
    if (kind->name == name) return kind;
  }
  for (const OutputKind& kind : kOtherOutputs) {
    if (kind.name == name) return &kind;
  }
  return nullptr;
}

}  // namespace mechfuse
