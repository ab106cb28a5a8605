#include "mechfuse/mechanisms/arbor/host/record.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

namespace mechfuse::arbor {
namespace {

struct Notes {
  std::mutex mutex;
  std::map<std::string, int64_t> sites;  // By the names, each after a tab.
  std::set<std::string> reasons;
  trace::GuardTotals guard_failures;
};

Notes& TheNotes() {
  static auto* const notes = new Notes;
  return *notes;
}

void Announce(const std::string& line) {
  const char* setting = std::getenv("MECHFUSE_REPORT");
  if (setting != nullptr && *setting != '\0') {
    std::fprintf(stderr, "mechfuse: %s\n", line.c_str());
  }
}

}  // namespace

void Record(const Grouping& grouping, const std::vector<Member>& members) {
  Notes& notes = TheNotes();
  const std::lock_guard lock(notes.mutex);
  for (const auto& [member_set, runs] : grouping.runs) {
    std::string names;
    std::string list;
    for (const int k : member_set) {
      names.append("\t").append(members[k].type->abi.name);
      list.append(list.empty() ? "" : ",").append(members[k].type->abi.name);
    }
    const int64_t sites = CountOf(runs);
    if (!notes.sites.contains(names)) {
      Announce(list + (member_set.size() > 1 ? " run fused on " : " runs on ") +
               std::to_string(sites) + " CVs of a cell group");
    }
    notes.sites[names] += sites;
  }
  for (const auto& [k, reason] : grouping.reasons) {
    const std::string name = members[k].type->abi.name;
    if (notes.reasons.insert(std::string(name).append("\t").append(reason))
            .second) {
      Announce(std::string(name).append(" runs alone: ").append(reason));
    }
  }
}

trace::GuardTotals& GuardFailures() { return TheNotes().guard_failures; }

std::string RecordAsText(bool clear) {
  Notes& notes = TheNotes();
  const std::lock_guard lock(notes.mutex);
  std::string text;
  for (const auto& [names, sites] : notes.sites) {
    text.append("ran\t").append(std::to_string(sites)).append(names) += '\n';
  }
  for (const std::string& reason : notes.reasons) {
    text.append("alone\t").append(reason) += '\n';
  }
  for (const auto& [line, failures] : notes.guard_failures.Read(clear)) {
    text.append("guard\t")
        .append(std::to_string(failures))
        .append("\t")
        .append(line) += '\n';
  }
  if (clear) {
    notes.sites.clear();
    notes.reasons.clear();
  }
  return text;
}

}  // namespace mechfuse::arbor
