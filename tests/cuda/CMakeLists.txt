mechfuse_tests(cuda mechfuse::runtime mechfuse::transforms cuda_double_user)
target_sources(cuda_tests PRIVATE random_batches.cc)
target_compile_definitions(cuda_tests PRIVATE
  TEST_CACHE_DIR="${CMAKE_CURRENT_BINARY_DIR}/cache")
