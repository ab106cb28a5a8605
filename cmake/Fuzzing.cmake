# Instruments every library for libFuzzer, with both sanitizers.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "MECHFUSE_BUILD_FUZZERS needs -DCMAKE_CXX_COMPILER=clang++ "
                      "(Debian and Ubuntu: apt install clang libclang-rt-dev)")
endif()
add_compile_options(-fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all -gline-tables-only)
add_link_options(-fsanitize=address,undefined)
