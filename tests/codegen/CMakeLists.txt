mechfuse_tests(codegen mechfuse::runtime cuda_double_user)
target_sources(codegen_tests PRIVATE backends.cc every_backend.cc)
target_compile_definitions(codegen_tests PRIVATE
  TEST_CACHE_DIR="${CMAKE_CURRENT_BINARY_DIR}/cache"
  EMULATED_AVX512="${CMAKE_CURRENT_SOURCE_DIR}/simd/emulated_avx512.h")

include(simd/Probes.cmake)
