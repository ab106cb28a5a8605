// What has run in this process: which groups, on how many CVs, and why a
// mechanism ran alone. If MECHFUSE_REPORT is set, each is also printed when it
// first occurs.
#ifndef MECHFUSE_MECHANISMS_ARBOR_HOST_RECORD_H_
#define MECHFUSE_MECHANISMS_ARBOR_HOST_RECORD_H_

#include <string>

#include "mechfuse/mechanisms/arbor/host/grouping.h"

namespace mechfuse::arbor {

void Record(const Grouping& grouping, const std::vector<Member>& members);

trace::GuardTotals& GuardFailures();

// Lines of tab-separated fields: "ran", the CVs, and the names; "alone", a
// name, and the reason; or "guard", its failures, and its line.
std::string RecordAsText(bool clear);

}  // namespace mechfuse::arbor

#endif  // MECHFUSE_MECHANISMS_ARBOR_HOST_RECORD_H_
