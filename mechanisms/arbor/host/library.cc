#include "mechfuse/mechanisms/arbor/host/library.h"

#include <cstdio>
#include <map>
#include <tuple>

namespace mechfuse::arbor {

namespace {

trace::Kind NewTraceKind(Hook hook, const Group& group, std::string detail) {
  constexpr const char* kNames[kHooks] = {"init", "events",   "post-event",
                                          "ions", "currents", "states"};
  std::string name = kNames[hook];
  std::vector<std::string> members;
  for (const Type* type : group) {
    name.append(members.empty() ? " " : ", ").append(type->abi.name);
    members.emplace_back(type->abi.name);
  }
  return {trace::kKernel, name, members, std::move(detail)};
}

}  // namespace

// Each of many thousand cell groups asks for the same few.
trace::Kind TraceKindOf(Hook hook, const Group& group, std::string detail) {
  thread_local std::map<std::tuple<Hook, Group, std::string>, trace::Kind,
                        std::less<>>
      kinds;
  const auto found = kinds.find(std::tie(hook, group, detail));
  if (found != kinds.end()) return found->second;
  return kinds
      .emplace(std::tuple(hook, group, detail),
               NewTraceKind(hook, group, detail))
      .first->second;
}

void Library::NoticeTarget(const std::string& target) {
  if (tuned_for_.empty() || tuned_for_ == target) return;
  if (has_noticed_.exchange(true)) return;
  std::fprintf(stderr,
               "mechfuse: warning: the catalogue's schedule was tuned for "
               "another target (%s, and Arbor runs it on %s); results are "
               "right, but it may be slower than none: tune again\n",
               tuned_for_.c_str(), target.c_str());
}

}  // namespace mechfuse::arbor
