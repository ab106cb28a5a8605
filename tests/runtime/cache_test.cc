// The cache, and the compiler behind it.
#include "mechfuse/runtime/cache.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <fstream>
#include <thread>

#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "mechfuse/runtime/build_lock.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/runtime/subprocess.h"
#include "mechfuse/testing/status.h"
#include "scratch.h"

namespace mechfuse {
namespace {

using std::filesystem::perms;
using testing::HasSubstr;

constexpr char kSource[] = R"(
  extern "C" [[gnu::visibility("default")]] int answer() { return ANSWER; }
  extern "C" int hidden() { return 0; }
)";

class Cache : public ScratchTest {
 protected:
  // Compiles through a script that counts the compilations.
  Cache() {
    const std::filesystem::path script = folder_ / "my c++";
    std::ofstream(script) << R"(#!/bin/sh
      if [ "$1" = --version ]; then echo "version $VERSION"; exit; fi
      printf x >> "$0.count"
      exec c++ "$@")";
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    Set("MECHFUSE_CXX", script);
    Set("TMPDIR", folder_);
  }

  size_t Compilations() const {
    return ReadBytes(folder_ / "my c++.count").value_or("").size();
  }

  std::vector<std::filesystem::path> Entries() const {
    std::vector<std::filesystem::path> entries;
    for (const auto& item : std::filesystem::directory_iterator(cache_)) {
      if (item.path().extension() == ".so") entries.push_back(item.path());
    }
    return entries;
  }

  // Whether the entry `key`, which takes 100 kB, had to be built.
  static bool Misses(const std::string& key) {
    bool is_built = false;
    EXPECT_OK(BuildThroughCache({key}, ".so", [&] {
                is_built = true;
                return std::string(100000, 'x');
              }).status());
    return is_built;
  }

  static int Answer(int answer) {
    const absl::StatusOr<SharedLibrary> library =
        CompileAndLoad(kSource, {"-DANSWER=" + std::to_string(answer)});
    EXPECT_OK(library.status());
    return library.ok() ? library->Find<int()>("answer")() : -1;
  }
};

TEST_F(Cache, IsKeyedOnFlagsAndCompiler) {
  EXPECT_EQ(Answer(1), 1);
  EXPECT_EQ(Answer(1), 1);
  EXPECT_EQ(Compilations(), 1);
  EXPECT_EQ(Answer(2), 2);
  Set("VERSION", "2");
  EXPECT_EQ(Answer(2), 2);
  EXPECT_EQ(Compilations(), 3);
}

TEST_F(Cache, CompilesOnceForManyProcesses) {
  std::vector<pid_t> children;
  for (int i = 0; i < 8; ++i) {
    children.push_back(fork());
    if (children.back() == 0) _exit(Answer(42));
  }
  for (const pid_t child : children) {
    int status = 0;
    waitpid(child, &status, 0);
    EXPECT_EQ(WEXITSTATUS(status), 42);
  }
  EXPECT_EQ(Compilations(), 1);
}

TEST_F(Cache, RebuildsDamagedEntries) {
  ASSERT_EQ(Answer(1), 1);
  const std::filesystem::path entry = Entries().at(0);
  ASSERT_OK_AND_ASSIGN(const std::string sound, ReadBytes(entry));
  std::string flipped = sound;
  flipped[sound.size() / 2] ^= 1;
  for (const std::string& damaged :
       {std::string(), sound.substr(0, 999), flipped}) {
    std::ofstream(entry) << damaged;
    EXPECT_EQ(Answer(1), 1);
  }
  EXPECT_EQ(Answer(1), 1);
  EXPECT_EQ(Compilations(), 4);
}

TEST_F(Cache, IsNotNeeded) {
  Set("MECHFUSE_CACHE_DIR", folder_ / "my c++" / "not a folder");
  EXPECT_EQ(Answer(1), 1);
}

TEST_F(Cache, LeavesNothingBehindOnAFullDisk) {
  const auto build_with_no_room = [&] {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit = {10, 10};
    setrlimit(RLIMIT_FSIZE, &limit);
    const absl::StatusOr<Artifact> artifact =
        BuildThroughCache({"key"}, ".bin", [] { return "some bytes"; });
    return artifact.ok() && artifact->bytes == "some bytes" &&
           !artifact->is_cached;
  };
  EXPECT_EXIT(_exit(build_with_no_room()), testing::ExitedWithCode(1), "");
  EXPECT_TRUE(std::filesystem::is_empty(cache_));
}

TEST_F(Cache, FollowsTheEnvironment) {
  Set("HOME", "/home/me");
  Set("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(CacheFolder(), cache_);
  Set("MECHFUSE_CACHE_DIR", "");
  EXPECT_EQ(CacheFolder(), "/xdg/mechfuse");
  Set("XDG_CACHE_HOME", "");
  EXPECT_EQ(CacheFolder(), "/home/me/.cache/mechfuse");
}

TEST_F(Cache, LibrariesHideTheirNamesAndUnload) {
  const auto mappings = [] {
    return std::vector<std::string>(
               absl::StrSplit(*ReadBytes("/proc/self/maps"), "mechfuse-kernel"))
        .size();
  };
  ASSERT_EQ(Answer(0), 0);
  const size_t before = mappings();
  {
    ASSERT_OK_AND_ASSIGN(const SharedLibrary library,
                         CompileAndLoad(kSource, {"-DANSWER=0"}));
    EXPECT_EQ(library.Find<int()>("hidden"), nullptr);
    const size_t with_one = mappings();
    EXPECT_GT(with_one, before);
    // Linux gives a process some 65,000 mappings, so equal programs share them.
    ASSERT_OK_AND_ASSIGN(const SharedLibrary same,
                         CompileAndLoad(kSource, {"-DANSWER=0"}));
    EXPECT_EQ(mappings(), with_one);
    EXPECT_EQ(Answer(1), 1);
  }
  EXPECT_EQ(mappings(), before);
}

TEST_F(Cache, ALoadedLibraryDoesNotDependOnItsEntry) {
  ASSERT_EQ(Answer(7), 7);
  ASSERT_OK_AND_ASSIGN(const SharedLibrary library,
                       CompileAndLoad(kSource, {"-DANSWER=7"}));
  // As on NFS when another host replaces it: a mapping would give SIGBUS.
  std::filesystem::resize_file(Entries().at(0), 0);
  EXPECT_EQ(library.Find<int()>("answer")(), 7);
}

TEST_F(Cache, RebuildsAnEntryThatThisHostRefuses) {
  const auto get = [](const std::string& made, const std::string& refused) {
    const absl::StatusOr<Artifact> artifact = BuildThroughCache(
        {"key"}, ".so", [&] { return made; },
        [&](const std::string& bytes) {
          return bytes == refused ? absl::UnavailableError("refused")
                                  : absl::OkStatus();
        });
    return artifact.ok() ? artifact->bytes
                         : std::string(artifact.status().message());
  };
  EXPECT_EQ(get("new", ""), "new");
  EXPECT_EQ(get("old", "new"), "old");
  EXPECT_EQ(get("unused", ""), "old");
  EXPECT_EQ(get("old", "old"), "refused");
}

TEST_F(Cache, KeepsNoLibraryThatWillNotLoad) {
  EXPECT_THAT(
      MessageOf(CompileAndLoad(
          kSource, {"-DANSWER=[] { int absent(); return absent(); }()"})),
      testing::AllOf(HasSubstr("cannot load"), HasSubstr("absent")));
  EXPECT_THAT(Entries(), testing::IsEmpty());
}

TEST_F(Cache, IgnoresTheCommentsThatNameFiles) {
  for (const char* comment : {"// mod/na.mod:3\n", "// ./mod/na.mod:3\n"}) {
    EXPECT_OK(CompileAndLoad(std::string(comment) + kSource, {"-DANSWER=1"})
                  .status());
  }
  EXPECT_EQ(Compilations(), 1);
}

TEST_F(Cache, IsPrivateUnderAnyUmask) {
  const mode_t before = umask(0);
  Set("MECHFUSE_CACHE_DIR", cache_ / "deeper");
  EXPECT_TRUE(Misses("a"));
  WriteCacheNote("note", "text");
  umask(before);
  EXPECT_EQ(std::filesystem::status(cache_).permissions(), perms::owner_all);
  for (const auto& item :
       std::filesystem::recursive_directory_iterator(cache_)) {
    EXPECT_EQ(item.status().permissions() & ~perms::owner_all, perms::none)
        << item;
  }
  EXPECT_FALSE(Misses("a"));
}

TEST_F(Cache, UsesNothingThatOthersCouldHaveWritten) {
  const auto open_up = [](const std::filesystem::path& path, perms more) {
    std::filesystem::permissions(path, more,
                                 std::filesystem::perm_options::add);
  };
  ASSERT_TRUE(Misses("a"));
  open_up(Entries().at(0), perms::group_write);
  EXPECT_TRUE(Misses("a"));
  EXPECT_FALSE(Misses("a"));

  // In a folder that all share, each user has a private one.
  open_up(cache_, perms::others_write);
  EXPECT_TRUE(Misses("a"));
  EXPECT_FALSE(Misses("a"));
  open_up(cache_ / ("user-" + std::to_string(geteuid())), perms::group_write);
  EXPECT_TRUE(Misses("a"));
  EXPECT_TRUE(Misses("a"));
}

TEST_F(Cache, UsesNothingThatAnotherUserOwns) {
  ASSERT_TRUE(Misses("a"));
  if (chown(Entries().at(0).c_str(), geteuid() + 1, getegid()) != 0) {
    GTEST_SKIP() << "only the superuser can give a file away";
  }
  EXPECT_TRUE(Misses("a"));
  EXPECT_FALSE(Misses("a"));
  ASSERT_EQ(chown(cache_.c_str(), geteuid() + 1, getegid()), 0);
  EXPECT_TRUE(Misses("a"));
}

TEST_F(Cache, EvictsWhatIsLongestUnusedAndNoFileOfTheUsers) {
  Set("MECHFUSE_CACHE_MB", "1");
  ASSERT_TRUE(Misses("favourite"));
  std::ofstream(cache_ / "thesis.o") << std::string(2000000, 'x');
  for (int k = 0; k < 30; ++k) {
    for (const std::filesystem::path& entry : Entries()) {
      std::filesystem::last_write_time(
          entry,
          std::filesystem::last_write_time(entry) - std::chrono::minutes(1));
    }
    EXPECT_FALSE(Misses("favourite"));
    EXPECT_TRUE(Misses(std::to_string(k)));
    EXPECT_LE(Entries().size(), 10);
  }
  EXPECT_FALSE(Misses("26"));
  EXPECT_TRUE(Misses("0"));
  EXPECT_TRUE(std::filesystem::exists(cache_ / "thesis.o"));

  Set("MECHFUSE_CACHE_MB", "1G");
  EXPECT_THAT(MessageOf(CompileAndLoad(kSource, {})),
              HasSubstr("MECHFUSE_CACHE_MB is '1G'"));
}

TEST_F(Cache, ALockOfAnotherHostEndsOnceItShowsNoSignOfLife) {
  const auto folder = [&] { return *PrivateFolder::Open(cache_); };
  ASSERT_TRUE(folder().Replace("a.lock", "12\nnode-7\n1"));
  BuildLock lock("a");
  const auto take_at = [&](int second) {
    return lock.TryToTake(
        folder(), BuildLock::Clock::time_point(std::chrono::seconds(second)));
  };
  EXPECT_FALSE(take_at(100));
  const std::filesystem::path file = cache_ / "a.lock";
  std::filesystem::last_write_time(
      file, std::filesystem::last_write_time(file) + std::chrono::seconds(1));
  EXPECT_FALSE(take_at(120));
  testing::internal::CaptureStderr();
  EXPECT_FALSE(take_at(125));
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              HasSubstr("waiting for process 12 on node-7"));
  EXPECT_TRUE(take_at(131) || take_at(131));
  EXPECT_FALSE(BuildLock("a").TryToTake(folder()));
}

TEST_F(Cache, CtrlCEndsTheWaitForAnotherBuilder) {
  static std::atomic<int> presses = 0;
  const auto before = std::signal(SIGINT, [](int) { ++presses; });
  const auto wait_behind_ourselves = [] {
    const std::jthread presser([](const std::stop_token& stop) {
      do {
        std::raise(SIGINT);
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
      } while (!stop.stop_requested());
    });
    return BuildThroughCache({"key"}, ".so", [] { return "twice"; }).status();
  };
  EXPECT_TRUE(absl::IsCancelled(
      BuildThroughCache({"key"}, ".so", wait_behind_ourselves).status()));
  std::signal(SIGINT, before);
  EXPECT_GT(presses, 0);
  EXPECT_TRUE(Misses("key"));
}

using HostCompiler = ScratchTest;

TEST_F(HostCompiler, ShowsWhyItFailed) {
  Set("MECHFUSE_CXX", "c++ -DANSWER=nonsense");
  EXPECT_THAT(
      MessageOf(CompileAndLoad(kSource, {})),
      testing::AllOf(HasSubstr("failed with status"), HasSubstr(".cc:2")));
}

TEST_F(HostCompiler, IsHeardWhenTheApplicationIgnoresItsChildren) {
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_OK(CompileAndLoad(kSource, {"-DANSWER=1"}).status());
  EXPECT_THAT(
      MessageOf(CompileAndLoad(kSource, {"-DANSWER=nonsense"})),
      testing::AllOf(HasSubstr("failed with status 1"), HasSubstr(".cc:2")));
  std::signal(SIGCHLD, before);
}

// Whoever forks while the compiler runs inherits its streams in the same way.
TEST_F(HostCompiler, IsNotAwaitedBeyondItsOwnEnd) {
  ASSERT_OK_AND_ASSIGN(
      const Ending ending,
      RunSubprocess({"sh", "-c", "sleep 86400 & printf $!; exit 3"}));
  EXPECT_EQ(ending.status, 3);
  EXPECT_EQ(kill(std::stoi(ending.output), SIGKILL), 0);
}

TEST_F(HostCompiler, MayBeTheDriverForC) {
  Set("MECHFUSE_CXX", "cc");
  EXPECT_OK(CompileAndLoad(kSource, {"-DANSWER=*new int(1)"}).status());
}

TEST_F(HostCompiler, TakesNoFlagThatChangesResults) {
  constexpr char kArithmetic[] = R"(
    extern "C" [[gnu::visibility("default")]] double f(double x) { return x + 1e20 - 1e20 + 0.1; }
  )";
  for (const char* setting : {"c++ -ffast-math", "c++ -Ofast -march=native",
                              "c++ -fsingle-precision-constant"}) {
    Set("MECHFUSE_CXX", setting);
    ASSERT_OK_AND_ASSIGN(const SharedLibrary library,
                         CompileAndLoad(kArithmetic, {"-O2"}));
    EXPECT_EQ(library.Find<double(double)>("f")(1), 0.1);
  }
  const std::filesystem::path wrapper = folder_ / "wrapper";
  std::ofstream(wrapper) << "#!/bin/sh\nexec c++ \"$@\" $LAST";
  std::filesystem::permissions(wrapper, perms::owner_all);
  Set("MECHFUSE_CXX", wrapper);
  Set("LAST", "-ffast-math");
  EXPECT_THAT(MessageOf(CompileAndLoad(kArithmetic, {})),
              HasSubstr("which changes results"));
}

TEST_F(HostCompiler, ALibraryLeavesTheFloatingPointModeAlone) {
  ASSERT_OK(
      CompileAndLoad(
          "#include <cfenv>\nint unused = std::fesetround(FE_UPWARD);", {})
          .status());
  EXPECT_EQ(std::fegetround(), FE_TONEAREST);
}

TEST_F(HostCompiler, SaysWhatToInstall) {
  Set("MECHFUSE_CXX", folder_ / "missing");
  EXPECT_THAT(MessageOf(CompileAndLoad(kSource, {})),
              HasSubstr("MECHFUSE_CXX does not name"));
  Set("MECHFUSE_CXX", "");
  Set("CXX", "");
  Set("PATH", folder_);
  EXPECT_THAT(MessageOf(CompileAndLoad(kSource, {})),
              HasSubstr("apt-get install g++"));
}

}  // namespace
}  // namespace mechfuse
