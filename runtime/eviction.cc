#include "mechfuse/runtime/eviction.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "mechfuse/runtime/divide.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {
namespace {

constexpr double kDefaultMegabytes = 1000;
constexpr double kShareToKeep = 0.8;
constexpr time_t kSecondsUntilLitter = time_t{24} * 60 * 60;

// This file has a byte for each block of the entries. Appending, unlike adding
// to a number, needs no lock.
constexpr char kTallyFile[] = "mechfuse-tally";
constexpr uint64_t kBlockBytes = 4096;

// A UUID of version 5 with one of our extensions, and perhaps that of a lock or
// a draft.
constexpr char kNamesOfTheCache[] =
    "????????"
    "-????"
    "-5???"
    "-????"
    "-????????????.@(so|o|cubin|ptx)?(.lock|.+([0-9.]).part)";

off_t BlocksOf(uint64_t bytes) {
  return static_cast<off_t>(DivideRoundingUp(bytes, kBlockBytes));
}

// Returns the blocks that remain.
off_t Evict(const PrivateFolder& folder, const std::string& spared,
            double blocks_to_keep) {
  std::vector<std::tuple<time_t, int64_t, std::string, off_t>> by_use;
  off_t total = 0;
  for (const auto& [name, facts] : folder.List()) {
    if (fnmatch(kNamesOfTheCache, name.c_str(), FNM_EXTMATCH) != 0) continue;
    const auto [seconds, nanoseconds] = facts.st_mtim;
    if (absl::EndsWith(name, ".lock") || absl::EndsWith(name, ".part")) {
      if (time(nullptr) - seconds > kSecondsUntilLitter) folder.Remove(name);
      continue;
    }
    const off_t blocks = BlocksOf(static_cast<uint64_t>(facts.st_size));
    total += blocks;
    if (name != spared) by_use.emplace_back(seconds, nanoseconds, name, blocks);
  }
  std::sort(by_use.begin(), by_use.end());
  for (const auto& [seconds, nanoseconds, name, blocks] : by_use) {
    if (static_cast<double>(total) <= blocks_to_keep) break;
    folder.Remove(name);
    total -= blocks;
  }
  return total;
}

}  // namespace

absl::StatusOr<double> CacheLimit() {
  const std::string setting = Setting("MECHFUSE_CACHE_MB");
  double megabytes = kDefaultMegabytes;
  if (setting.empty() ||
      (absl::SimpleAtod(setting, &megabytes) && megabytes >= 0)) {
    return megabytes * 1e6;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("MECHFUSE_CACHE_MB is '", setting,
                   "', not a number of megabytes such as 500"));
}

void MakeRoomFor(const PrivateFolder& folder, const std::string& entry,
                 size_t bytes, double limit) {
  const double most = limit / kBlockBytes;
  const Descriptor tally =
      folder.OpenFile(kTallyFile, O_WRONLY | O_CREAT | O_APPEND);
  // A new tally knows nothing of the entries that are there.
  const bool is_known =
      lseek(tally.number(), 0, SEEK_END) > 0 &&
      tally.Write(std::string(static_cast<size_t>(BlocksOf(bytes)), '\0'));
  if (is_known &&
      static_cast<double>(lseek(tally.number(), 0, SEEK_END)) <= most) {
    return;
  }
  const off_t blocks = Evict(folder, entry, kShareToKeep * most);
  if (ftruncate(tally.number(), blocks) != 0) folder.Remove(kTallyFile);
}

}  // namespace mechfuse
