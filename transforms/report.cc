#include "mechfuse/transforms/report.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/algorithm/container.h"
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

std::string TableOfCounts(const Report& report) {
  std::string text = absl::StrFormat("%-18s %8s %8s\n", "", "before", "after");
  for (const auto& [name, count] : kCounts) {
    absl::StrAppendFormat(&text, "%-18s %8d %8d\n",
                          absl::StrReplaceAll(name, {{"_", " "}}),
                          report.before.*count, report.after.*count);
  }
  return text;
}

using Entries = std::vector<const ReportEntry*>;

bool IsApplied(const ReportEntry* entry) {
  return entry->outcome == Outcome::kApplied;
}

// The entries of each pass that has any, in the order of its first run.
std::vector<Entries> EntriesByPass(const Report& report) {
  std::map<std::string, Entries> entries;
  for (const ReportEntry& entry : report.entries) {
    entries[entry.pass].push_back(&entry);
  }
  std::vector<Entries> ordered;
  for (const PassRun& run : report.runs) {
    if (auto own = entries.extract(run.pass)) {
      ordered.push_back(std::move(own.mapped()));
    }
  }
  return ordered;
}

// "map-fusion: 2 applied, 1 refused".
std::string Tally(const Entries& entries) {
  std::map<Outcome, int> tallies;
  for (const ReportEntry* entry : entries) ++tallies[entry->outcome];
  std::vector<std::string> parts;
  for (const auto& [outcome, tally] : tallies) {
    parts.push_back(absl::StrCat(tally, " ", Name(outcome)));
  }
  return absl::StrCat(entries[0]->pass, ": ", absl::StrJoin(parts, ", "), "\n");
}

// Every change is listed. One example shows a pass's objection, and a few any
// other reason.
size_t ExamplesShown(const ReportEntry& entry) {
  if (IsApplied(&entry)) return SIZE_MAX;
  return entry.outcome == Outcome::kDeclined && entry.reason ? 1 : 3;
}

std::string Listing(const Entries& entries) {
  if (entries.empty()) return "";
  std::map<std::pair<Outcome, std::optional<Reason>>, Entries> kinds;
  for (const ReportEntry* entry : entries) {
    kinds[{entry->outcome, entry->reason}].push_back(entry);
  }
  std::string text = "\n" + Tally(entries);
  for (const auto& [kind, alike] : kinds) {
    const size_t shown = std::min(alike.size(), ExamplesShown(*alike[0]));
    for (size_t i = 0; i < shown; ++i) {
      absl::StrAppend(&text, "  ", Name(kind.first), ": ", alike[i]->message,
                      Citations(alike[i]->locations), "\n");
    }
    if (shown == alike.size()) continue;
    absl::StrAppend(&text, "  and ", alike.size() - shown, " more ",
                    Name(kind.first), " likewise\n");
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
  if (outcome == Outcome::kSkipped) return "skipped";
  return outcome == Outcome::kRefused ? "refused" : "declined";
}

std::string Summary(const Report& report) {
  std::string changes;
  std::string rest;
  for (const Entries& entries : EntriesByPass(report)) {
    (absl::c_any_of(entries, IsApplied) ? changes : rest) += Tally(entries);
  }
  return absl::StrCat(TableOfCounts(report), report.entries.empty() ? "" : "\n",
                      changes, rest);
}

std::string ToString(const Report& report) {
  std::string changes;
  std::string rest;
  for (Entries& entries : EntriesByPass(report)) {
    const auto others = absl::c_stable_partition(entries, IsApplied);
    changes += Listing({entries.begin(), others});
    rest += Listing({others, entries.end()});
  }
  return absl::StrCat(
      TableOfCounts(report), changes,
      rest.empty() ? "" : "\nNot applied (the JSON report lists every plan):\n",
      rest);
}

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
