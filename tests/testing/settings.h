// Where the tests find published mechanisms, which are not in the repository.
#ifndef MECHFUSE_TESTS_TESTING_SETTINGS_H_
#define MECHFUSE_TESTS_TESTING_SETTINGS_H_

#include <filesystem>

#include "gtest/gtest.h"

namespace mechfuse {

// $MECHFUSE_DATA, the folder that holds corpus/ and cases/; empty if unset.
std::filesystem::path DataFolder();

// Skips, and says why, when there is no such folder.
class PublishedDataTest : public testing::Test {
 protected:
  void SetUp() override;
};

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_SETTINGS_H_
