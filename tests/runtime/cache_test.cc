// The cache, and the compiler behind it.
#include "mechfuse/runtime/cache.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "gmock/gmock.h"
#include "mechfuse/runtime/host_compiler.h"
#include "mechfuse/testing/status.h"
#include "scratch.h"

namespace mechfuse {
namespace {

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
  const std::filesystem::path entry =
      std::filesystem::directory_iterator(cache_)->path();
  ASSERT_OK_AND_ASSIGN(const std::string sound, ReadBytes(entry));
  std::string flipped = sound;
  flipped[sound.size() / 2] ^= 1;
  for (const std::string& damaged :
       {std::string(), sound.substr(0, 999), flipped}) {
    ASSERT_OK(WriteAtomically(entry, damaged));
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
           artifact->path.empty();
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
  const auto is_mapped = [&] {
    return ReadBytes("/proc/self/maps")->find(cache_) != std::string::npos;
  };
  {
    ASSERT_OK_AND_ASSIGN(const SharedLibrary library,
                         CompileAndLoad(kSource, {"-DANSWER=0"}));
    EXPECT_EQ(library.Find<int()>("hidden"), nullptr);
    EXPECT_TRUE(is_mapped());
  }
  EXPECT_FALSE(is_mapped());
}

using HostCompiler = ScratchTest;

TEST_F(HostCompiler, ShowsWhyItFailed) {
  Set("MECHFUSE_CXX", "c++ -DANSWER=nonsense");
  EXPECT_THAT(
      MessageOf(CompileAndLoad(kSource, {})),
      testing::AllOf(HasSubstr("failed with status"), HasSubstr(".cc:2")));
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
