// Assertions on absl::Status and absl::StatusOr.
#ifndef MECHFUSE_TESTS_TESTING_STATUS_H_
#define MECHFUSE_TESTS_TESTING_STATUS_H_

#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "mechfuse/graph/status_macros.h"

#define ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())
#define EXPECT_OK(status) EXPECT_EQ(status, absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, expression)     \
  auto MF_JOIN(mf_result_, __LINE__) = (expression); \
  ASSERT_OK(MF_JOIN(mf_result_, __LINE__).status()); \
  target = *std::move(MF_JOIN(mf_result_, __LINE__))

namespace mechfuse {

// The error's message; empty for a success.
inline std::string MessageOf(const absl::Status& status) {
  return std::string(status.message());
}
template <typename T>
std::string MessageOf(const absl::StatusOr<T>& result) {
  return MessageOf(result.status());
}

}  // namespace mechfuse

#endif  // MECHFUSE_TESTS_TESTING_STATUS_H_
