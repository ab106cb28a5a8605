#include "mechfuse/mechanisms/population/printout.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace mechfuse {
namespace {

constexpr int64_t kMaxCellsShown = 10;

// `conversion` runs from '%' to its letter. Nothing unless it is a numeric one
// of modest width; a file's format never reaches C's printf.
std::optional<std::string> Convert(absl::string_view conversion, double value) {
  std::string format = absl::StrReplaceAll(conversion, {{"l", ""}});
  int digits = 0;
  for (const char c : format) {
    digits = absl::ascii_isdigit(c) ? digits + 1 : 0;
    if (digits > 3) return std::nullopt;
  }
  if (format.back() == 'd' || format.back() == 'i') {
    format = format.substr(0, format.find_first_of(".di")) + ".0f";
    value = std::trunc(value) + 0.0;
  } else if (absl::string_view("eEfFgG").find(format.back()) ==
             absl::string_view::npos) {
    return std::nullopt;
  }
  std::string text;
  if (!absl::FormatUntyped(&text, absl::UntypedFormatSpec(format),
                           {absl::FormatArg(value)})) {
    return std::nullopt;
  }
  return text;
}

std::string Format(const Engine& engine, const lowering::PrintSite& site,
                   int64_t at_instance) {
  const std::string format = absl::StrReplaceAll(
      site.format, {{"\\n", "\n"}, {"\\t", "\t"}, {"\\\\", "\\"}});
  std::string text;
  size_t argument = 0;
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t end =
        format[at] == '%' ? format.find_first_not_of("-+ #.0123456789l", at + 1)
                          : std::string::npos;
    if (end == std::string::npos) {
      text += format[at];
      continue;
    }
    const std::string conversion = format.substr(at, end + 1 - at);
    at = end;
    if (conversion == "%%") {
      text += '%';
      continue;
    }
    std::optional<std::string> number;
    if (argument < site.values.size() && !site.values[argument].empty()) {
      number = Convert(conversion, engine[site.values[argument]][at_instance]);
    }
    ++argument;
    text += number.value_or(conversion);
  }
  absl::StripAsciiWhitespace(&text);
  return text;
}

}  // namespace

std::string CollectPrintout(Engine& engine) {
  std::string text;
  for (const lowering::PrintSite& site : engine.model().print_sites) {
    const std::string origin =
        absl::StrCat(site.mechanism, ", line ", site.location.line);
    const absl::Span<double> called = engine[site.flag];
    int64_t callers = 0;
    for (int64_t at = 0; at < std::ssize(called); ++at) {
      if (std::exchange(called[at], 0) == 0) continue;
      const int64_t cell = engine.CellAt(engine.buffer(site.flag), at);
      if (cell < engine.size() && ++callers <= kMaxCellsShown) {
        absl::StrAppend(&text, origin, ", cell ", cell, ": ",
                        Format(engine, site, at), "\n");
      }
    }
    if (callers > kMaxCellsShown) {
      absl::StrAppend(&text, origin, ": and ", callers - kMaxCellsShown,
                      " more\n");
    }
  }
  return text;
}

}  // namespace mechfuse
