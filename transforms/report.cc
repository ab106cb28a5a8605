#include "mechfuse/transforms/report.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace mechfuse {
namespace {

using Json = nlohmann::ordered_json;

constexpr auto kCounts =
    std::to_array<std::pair<const char*, int64_t Counts::*>>({
        {"states", &Counts::states},
        {"launches", &Counts::launches},
        {"transient_arrays", &Counts::transient_arrays},
        {"loads", &Counts::loads},
        {"stores", &Counts::stores},
        {"operations", &Counts::operations},
        {"divisions", &Counts::divisions},
        {"functions", &Counts::functions},
    });

std::string Citations(const std::vector<SourceLocation>& locations) {
  std::vector<std::string> places;
  for (const SourceLocation& location : locations) {
    std::string place = absl::StrCat(location.file, ":", location.line);
    if (std::find(places.begin(), places.end(), place) == places.end()) {
      places.push_back(std::move(place));
    }
  }
  if (places.empty()) return "";
  return absl::StrCat(" [", absl::StrJoin(places, ", "), "]");
}

// The counts, then each pass that has entries, in the order of its first run.
std::string Write(const Report& report, bool with_entries) {
  std::string text = absl::StrFormat("%-18s %8s %8s\n", "", "before", "after");
  for (const auto& [name, count] : kCounts) {
    absl::StrAppendFormat(&text, "%-18s %8d %8d\n",
                          absl::StrReplaceAll(name, {{"_", " "}}),
                          report.before.*count, report.after.*count);
  }
  std::vector<std::string> passes;
  for (const PassRun& run : report.runs) {
    if (std::find(passes.begin(), passes.end(), run.pass) == passes.end()) {
      passes.push_back(run.pass);
    }
  }
  absl::string_view gap = "\n";
  for (const std::string& pass : passes) {
    std::vector<std::string> tallies;
    std::string lines;
    for (const Outcome outcome :
         {Outcome::kApplied, Outcome::kRefused, Outcome::kDeclined}) {
      int tally = 0;
      for (const ReportEntry& entry : report.entries) {
        if (entry.pass != pass || entry.outcome != outcome) continue;
        ++tally;
        absl::StrAppend(&lines, "  ", Name(outcome), ": ", entry.message,
                        Citations(entry.locations), "\n");
      }
      if (tally > 0) tallies.push_back(absl::StrCat(tally, " ", Name(outcome)));
    }
    if (tallies.empty()) continue;
    absl::StrAppend(&text, gap, pass, ": ", absl::StrJoin(tallies, ", "), "\n",
                    with_entries ? lines : "");
    if (!with_entries) gap = "";
  }
  return text;
}

Json ToJson(const Counts& counts) {
  Json json;
  for (const auto& [name, count] : kCounts) json[name] = counts.*count;
  return json;
}

}  // namespace

absl::string_view Name(Outcome outcome) {
  if (outcome == Outcome::kApplied) return "applied";
  return outcome == Outcome::kRefused ? "refused" : "declined";
}

std::string Summary(const Report& report) { return Write(report, false); }

std::string ToString(const Report& report) { return Write(report, true); }

std::string ToJson(const Report& report) {
  Json decisions = Json::array();
  for (const ReportEntry& entry : report.entries) {
    Json locations = Json::array();
    for (const SourceLocation& location : entry.locations) {
      locations.push_back({{"file", location.file}, {"line", location.line}});
    }
    decisions.push_back(
        {{"pass", entry.pass},
         {"outcome", std::string(Name(entry.outcome))},
         {"reason",
          entry.reason ? Json(std::string(Name(*entry.reason))) : Json()},
         {"message", entry.message},
         {"locations", std::move(locations)}});
  }
  const Json json = {{"before", ToJson(report.before)},
                     {"after", ToJson(report.after)},
                     {"decisions", std::move(decisions)}};
  return json.dump(2, ' ', /*ensure_ascii=*/true,
                   Json::error_handler_t::replace);
}

}  // namespace mechfuse
