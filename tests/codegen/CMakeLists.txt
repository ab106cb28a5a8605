mechfuse_tests(codegen mechfuse::runtime)
target_sources(codegen_tests PRIVATE backends.cc)

include(simd/Probes.cmake)
