#include "mechfuse/runtime/cache.h"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <chrono>
#include <iostream>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "mechfuse/graph/status_macros.h"
#include "mechfuse/graph/trace/span.h"
#include "mechfuse/runtime/build_lock.h"
#include "mechfuse/runtime/ctrl_c.h"
#include "mechfuse/runtime/eviction.h"
#include "mechfuse/runtime/files.h"
#include "mechfuse/runtime/private_folder.h"

namespace mechfuse {
namespace {

constexpr std::chrono::milliseconds kShortestPause(10);
constexpr std::chrono::milliseconds kLongestPause(200);
constexpr size_t kDigestSize = 36;

// 122 bits of SHA-1, as text.
std::string Digest(absl::string_view bytes) {
  const boost::uuids::name_generator_sha1 hash(boost::uuids::ns::oid());
  return boost::uuids::to_string(hash(bytes.data(), bytes.size()));
}

std::string KeyOf(const std::vector<std::string>& inputs) {
  std::string joined;
  for (const std::string& input : inputs) {
    absl::StrAppend(&joined, input.size(), ":", input);
  }
  return Digest(joined);
}

// Covers the entry's name too, so that one entry cannot pass for another.
std::string Checksum(const std::string& name, absl::string_view bytes) {
  return Digest(absl::StrCat(name, bytes));
}

// Each use opens it anew: it may have been deleted, and opening makes NFS look
// again for the files that were missing.
std::optional<PrivateFolder> OpenCache() {
  const std::filesystem::path path = CacheFolder();
  if (path.empty()) return std::nullopt;
  absl::StatusOr<PrivateFolder> folder = PrivateFolder::Open(path);
  if (folder.ok()) return *std::move(folder);
  static std::atomic<bool> has_warned = false;
  if (absl::IsPermissionDenied(folder.status()) && !has_warned.exchange(true)) {
    std::cerr << absl::StrCat(
        "mechfuse: warning: the cache is not used, as ",
        folder.status().message(),
        "; set MECHFUSE_CACHE_DIR to a folder of your own\n");
  }
  return std::nullopt;
}

std::optional<std::string> ReadEntry(const PrivateFolder& folder,
                                     const std::string& name) {
  const Descriptor file = folder.OpenFile(name, O_RDONLY);
  std::string bytes = file.Read().value_or("");
  if (bytes.size() < kDigestSize) return std::nullopt;
  const std::string checksum = bytes.substr(bytes.size() - kDigestSize);
  bytes.resize(bytes.size() - kDigestSize);
  if (checksum != Checksum(name, bytes)) return std::nullopt;
  futimens(file.number(), nullptr);  // For eviction.
  return bytes;
}

bool WriteEntry(const std::string& name, const std::string& bytes,
                double limit) {
  const std::optional<PrivateFolder> folder = OpenCache();
  const std::string entry = bytes + Checksum(name, bytes);
  if (!folder || !folder->Replace(name, entry)) return false;
  MakeRoomFor(*folder, name, entry.size(), limit);
  return true;
}

}  // namespace

std::filesystem::path CacheFolder() {
  for (const auto& [variable, suffix] : {std::pair("MECHFUSE_CACHE_DIR", ""),
                                         {"XDG_CACHE_HOME", "/mechfuse"},
                                         {"HOME", "/.cache/mechfuse"}}) {
    if (const std::string root = Setting(variable); !root.empty()) {
      return root + suffix;
    }
  }
  return {};
}

absl::StatusOr<Artifact> BuildThroughCache(
    const std::vector<std::string>& inputs, absl::string_view extension,
    absl::FunctionRef<absl::StatusOr<std::string>()> build,
    absl::FunctionRef<absl::Status(const std::string&)> accept) {
  MF_ASSIGN_OR_RETURN(const double limit, CacheLimit());
  const std::string name = absl::StrCat(KeyOf(inputs), extension);
  const CtrlCWatch ctrl_c;
  BuildLock lock(name);
  std::optional<std::string> refused;
  std::chrono::milliseconds pause = kShortestPause;
  // Looks once more after taking the lock, as its last holder may have just
  // written the entry.
  for (bool may_build = false;;) {
    std::optional<PrivateFolder> folder = OpenCache();
    if (!folder) break;
    std::optional<std::string> entry = ReadEntry(*folder, name);
    if (entry && entry != refused) {
      if (accept(*entry).ok()) {
        const trace::Scope hit(
            trace::Kind("cache", absl::StrCat("hit ", extension)));
        return Artifact{*std::move(entry), /*is_cached=*/true};
      }
      refused = std::move(entry);
    }
    if (may_build) break;
    MF_RETURN_IF_ERROR(ctrl_c.status());
    may_build = lock.TryToTake(*std::move(folder));
    if (may_build) continue;
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 9 / 8, kLongestPause);
  }
  const trace::Scope traced(
      trace::Kind("compile", absl::StrCat("make ", extension)));
  MF_ASSIGN_OR_RETURN(std::string bytes, build());
  MF_RETURN_IF_ERROR(accept(bytes));
  const bool is_cached = WriteEntry(name, bytes, limit);
  return Artifact{std::move(bytes), is_cached};
}

std::optional<std::string> ReadCacheNote(const std::string& name) {
  const std::optional<PrivateFolder> folder = OpenCache();
  return folder ? folder->OpenFile(name, O_RDONLY).Read() : std::nullopt;
}

void WriteCacheNote(const std::string& name, absl::string_view text) {
  const std::optional<PrivateFolder> folder = OpenCache();
  if (folder && folder->OpenFile(name, O_RDONLY).Read() != std::string(text)) {
    folder->Replace(name, text);
  }
}

std::string WithoutCommentLines(absl::string_view source) {
  std::string code;
  for (const absl::string_view line : absl::StrSplit(source, '\n')) {
    const bool is_comment =
        absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "//");
    absl::StrAppend(&code, is_comment ? "" : line, "\n");
  }
  return code;
}

}  // namespace mechfuse
