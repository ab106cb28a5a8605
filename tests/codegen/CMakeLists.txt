mechfuse_tests(codegen mechfuse::runtime cuda_double_user)
target_sources(codegen_tests PRIVATE backends.cc)
set_source_files_properties(backends.cc PROPERTIES
  COMPILE_DEFINITIONS TEST_CACHE_DIR="${CMAKE_CURRENT_BINARY_DIR}/cache")

include(simd/Probes.cmake)
