#include "mechfuse/runtime/cgroup.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

using Fields = std::vector<std::string>;

// Version 1 writes "no limit" as a number near 2^63.
constexpr double kNoMemoryLimit = 1e18;
constexpr double kMostCpus = 1e6;

Fields LinesOf(const std::filesystem::path& file) {
  return absl::StrSplit(ReadBytes(file).value_or(""), '\n');
}

// Nothing for a missing file or word, and for "max" and -1, which set no limit.
std::optional<double> NumberIn(const std::filesystem::path& file,
                               size_t position = 0) {
  const Fields words = absl::StrSplit(LinesOf(file).front(), ' ');
  double number = 0;
  if (position < words.size() && absl::SimpleAtod(words[position], &number) &&
      number >= 0) {
    return number;
  }
  return std::nullopt;
}

bool Lists(absl::string_view list, absl::string_view item) {
  return absl::StrContains(absl::StrCat(",", list, ","),
                           absl::StrCat(",", item, ","));
}

// The folders of the process's group and of those around it, as far as they are
// mounted, in the hierarchies that may have `controller`.
std::vector<std::filesystem::path> GroupFolders(
    const std::filesystem::path& process, absl::string_view controller) {
  std::optional<std::filesystem::path> in_version_1;
  std::optional<std::filesystem::path> in_version_2;
  for (const std::string& line : LinesOf(process / "cgroup")) {
    // "4:cpu,cpuacct:/group", or "0::/group".
    const Fields fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    if (fields[1].empty()) in_version_2 = fields[2];
    if (Lists(fields[1], controller)) in_version_1 = fields[2];
  }
  const auto& group = in_version_1 ? in_version_1 : in_version_2;
  std::vector<std::filesystem::path> folders;
  for (const std::string& line : LinesOf(process / "mountinfo")) {
    // "37 36 0:33 <group> <folder> ... - <type> <source> <options>".
    const Fields fields = absl::StrSplit(line, ' ');
    std::string top;
    std::string folder;
    if (!group || fields.size() < 10 ||
        fields.end()[-3] != (in_version_1 ? "cgroup" : "cgroup2") ||
        (in_version_1 && !Lists(fields.back(), controller)) ||
        !absl::CUnescape(fields[3], &top) ||
        !absl::CUnescape(fields[4], &folder)) {
      continue;
    }
    const std::filesystem::path below = group->lexically_relative(top);
    if (below.empty() || *below.begin() == "..") continue;
    folders.emplace_back(folder);
    for (const std::filesystem::path& part : below) {
      if (part != ".") folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

double MemoryHeldIn(const std::filesystem::path& folder) {
  for (const std::string& line : LinesOf(folder / "memory.stat")) {
    const Fields fields = absl::StrSplit(line, ' ');
    if (double bytes = 0; (fields[0] == "anon" || fields[0] == "total_rss") &&
                          absl::SimpleAtod(fields.back(), &bytes)) {
      return bytes;
    }
  }
  return 0;
}

}  // namespace

std::optional<int> CgroupCpuLimit(const std::filesystem::path& process) {
  std::optional<int> least;
  for (const std::filesystem::path& folder : GroupFolders(process, "cpu")) {
    std::optional<double> quota = NumberIn(folder / "cpu.max");
    std::optional<double> period = NumberIn(folder / "cpu.max", 1);
    if (!period) {
      quota = NumberIn(folder / "cpu.cfs_quota_us");
      period = NumberIn(folder / "cpu.cfs_period_us");
    }
    if (!quota || !period || *period == 0) continue;
    const auto cpus = static_cast<int>(
        std::clamp(std::ceil(*quota / *period), 1.0, kMostCpus));
    least = std::min(least.value_or(cpus), cpus);
  }
  return least;
}

std::optional<double> CgroupMemoryLeft(const std::filesystem::path& process) {
  std::optional<double> least;
  for (const std::filesystem::path& folder : GroupFolders(process, "memory")) {
    std::optional<double> limit = NumberIn(folder / "memory.max");
    if (!limit) limit = NumberIn(folder / "memory.limit_in_bytes");
    if (!limit || *limit > kNoMemoryLimit) continue;
    const double left = std::max(*limit - MemoryHeldIn(folder), 0.0);
    least = std::min(least.value_or(left), left);
  }
  return least;
}

bool CgroupHasRoomFor(double bytes) {
  // For less than this, asking takes longer than filling the memory.
  constexpr double kWorthAsking = 4e6;
  return bytes < kWorthAsking || bytes <= CgroupMemoryLeft().value_or(bytes);
}

}  // namespace mechfuse
