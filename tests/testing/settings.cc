#include "mechfuse/testing/settings.h"

#include <cstdlib>

namespace mechfuse {

std::filesystem::path DataFolder() {
  const char* folder = std::getenv("MECHFUSE_DATA");
  return folder == nullptr ? "" : folder;
}

void PublishedDataTest::SetUp() {
  if (DataFolder().empty()) {
    GTEST_SKIP() << "set MECHFUSE_DATA to the folder that holds corpus/";
  }
}

}  // namespace mechfuse
