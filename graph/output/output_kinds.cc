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

// python/mechfuse/_figure.py names mechfuse as the creator of a plot. A paper
// that embeds the plot holds that name too, but does not begin as a plot does.
bool IsPlot(const FileSample& file) {
  constexpr std::string_view kCreator = "mechfuse, with Matplotlib";
  constexpr size_t kHeaderBytes = 1024;
  // These bytes are Matplotlib's own. A PDF names its creator near its end.
  if (file.bytes.starts_with("%PDF-1.4\n%\xAC\xDC \xAB\xBA\n")) {
    return Mentions(file, kCreator);
  }
  // PNG, SVG, PostScript, JPEG and TIFF.
  return StartsWithOneOf(file,
                         {"\x89PNG", "<?xml", "%!PS", "\xFF\xD8\xFF", "II*"}) &&
         Mentions({file.name, file.bytes.substr(0, kHeaderBytes)}, kCreator);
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
    {"plot", "a plot that mechfuse has signed", &IsPlot},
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
