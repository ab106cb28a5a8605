#include "mechfuse/transforms/page/page.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "mechfuse/graph/printer.h"
#include "mechfuse/transforms/page/drawing.h"

namespace mechfuse {
namespace {

using Json = nlohmann::ordered_json;

constexpr uintmax_t kMaxQuotedFile = uintmax_t{16} << 20;
constexpr size_t kMaxQuote = 200;

// Stray bytes become U+FFFD, and nothing can end the script element or start a
// comment in it.
std::string Record(const Json& json) {
  const std::string text =
      json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
  return absl::StrCat(
      R"(<script type="application/json">)",
      absl::StrReplaceAll(text, {{"</", "<\\/"}, {"<!", "<\\u0021"}}),
      "</script>\n");
}

// A graph may cite any file, and a page may be passed on; so only sources.
std::string ReadSource(const std::filesystem::path& path) {
  const std::string type = absl::AsciiStrToLower(path.extension().string());
  if (type != ".mod" && type != ".inc" && type != ".sdfg") return "";
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error || size > kMaxQuotedFile) return "";
  std::string text(size, '\0');
  std::ifstream file(path, std::ios::binary);
  return file.read(text.data(), std::ssize(text)) ? text : "";
}

}  // namespace

std::string Page::Head() {
  const absl::flat_hash_map<absl::string_view, absl::string_view> files = {
#include "page_files.inc"
  };
  return absl::StrCat(
      kMark, absl::StrReplaceAll(
                 files.at("transforms/page/viewer.html"),
                 {{"/* styles */", files.at("transforms/page/viewer.css")},
                  {"/* scripts */",
                   absl::StrCat(files.at("transforms/page/difference.js"),
                                files.at("transforms/page/listing.js"),
                                files.at("transforms/page/viewer.js"))}}));
}

std::string Page::Step(absl::string_view name, absl::string_view summary,
                       absl::Span<const ReportEntry> entries,
                       const Graph* changed) {
  Json step = {{"pass", std::string(name)}, {"summary", std::string(summary)}};
  Json& decisions = step["decisions"] = Json::array();
  for (const ReportEntry& entry : entries) {
    std::vector<size_t> places;
    for (const SourceLocation& place : entry.locations) {
      places.push_back(Number(absl::StrCat(place.file, ":", place.line)));
      places.push_back(Number(Quote(place)));
    }
    decisions.push_back({Number(Name(entry.outcome)),
                         Number(entry.reason ? Name(*entry.reason) : ""),
                         Number(entry.message), places});
  }
  if (changed != nullptr) {
    step["graph"] = changed->name();
    step["target"] = std::string(Name(changed->target()));
    step["counts"] = Json::parse(ToJson({.after = Count(*changed)}))["after"];
    step["text"] = Numbers(ToString(*changed));
    step["drawing"] = Numbers(ToSvg(*changed));
  }
  step["lines"] = std::exchange(new_lines_, {});
  return Record(step);
}

std::string Page::Success(const absl::StatusOr<std::string>& code) {
  Json end = {{"end", "success"}};
  if (code.ok()) {
    end["code"] = *code;
  } else {
    end["message"] = std::string(code.status().message());
  }
  return Record(end);
}

std::string Page::Failure(const absl::Status& status) {
  return Record(
      {{"end", "failure"}, {"message", std::string(status.message())}});
}

std::vector<size_t> Page::Numbers(absl::string_view text) {
  std::vector<size_t> numbers;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
    numbers.push_back(Number(line));
  }
  return numbers;
}

size_t Page::Number(absl::string_view line) {
  const auto [entry, is_new] = numbers_.try_emplace(line, numbers_.size());
  if (is_new) new_lines_.emplace_back(line);
  return entry->second;
}

std::string Page::Quote(const SourceLocation& location) {
  const auto [file, is_new] = files_.try_emplace(location.file);
  if (is_new) file->second = ReadSource(location.file);
  const std::string line = SourceLine(file->second, location.line);
  return std::string(absl::StripAsciiWhitespace(line).substr(0, kMaxQuote));
}

}  // namespace mechfuse
