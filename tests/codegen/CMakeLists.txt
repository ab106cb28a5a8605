mechfuse_tests(codegen mechfuse::runtime cuda_double_user)
target_sources(codegen_tests PRIVATE backends.cc)
set_source_files_properties(backends.cc PROPERTIES
  COMPILE_DEFINITIONS TEST_CACHE_DIR="${CMAKE_CURRENT_BINARY_DIR}/cache")
set_source_files_properties(vector_test.cc PROPERTIES COMPILE_DEFINITIONS
  EMULATED_AVX512="${CMAKE_CURRENT_SOURCE_DIR}/simd/emulated_avx512.h")

include(simd/Probes.cmake)
