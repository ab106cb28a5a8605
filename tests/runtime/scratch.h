// A fixture with a folder and an empty cache of its own.
#ifndef MECHFUSE_TESTS_RUNTIME_SCRATCH_H_
#define MECHFUSE_TESTS_RUNTIME_SCRATCH_H_

#include <cstdlib>
#include <filesystem>
#include <map>
#include <string>

#include "gtest/gtest.h"
#include "mechfuse/runtime/files.h"

namespace mechfuse {

class ScratchTest : public testing::Test {
 protected:
  ScratchTest() {
    std::filesystem::create_directory(folder_);
    Set("MECHFUSE_CACHE_DIR", cache_);
  }
  ~ScratchTest() override {
    for (const auto& [name, value] : saved_) {
      value.empty() ? unsetenv(name.c_str())
                    : setenv(name.c_str(), value.c_str(), 1);
    }
  }

  // Sets an environment variable until the test ends.
  void Set(const std::string& name, const std::string& value) {
    saved_.emplace(name, Setting(name.c_str()));
    setenv(name.c_str(), value.c_str(), 1);
  }

  const TemporaryFolder root_ = *TemporaryFolder::Create();
  const std::filesystem::path folder_ = root_.path() / "it's a $folder";
  const std::filesystem::path cache_ = folder_ / "my cache";

 private:
  std::map<std::string, std::string> saved_;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_RUNTIME_SCRATCH_H_
