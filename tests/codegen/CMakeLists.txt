mechfuse_tests(codegen mechfuse::codegen)

include(simd/Probes.cmake)
