mechfuse_tests(cuda mechfuse::runtime cuda_double_user)
target_compile_definitions(cuda_tests PRIVATE
  TEST_CACHE_DIR="${CMAKE_CURRENT_BINARY_DIR}/cache")
