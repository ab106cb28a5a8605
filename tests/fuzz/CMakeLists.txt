# libFuzzer programs. Configure a build folder of their own with
#   -DCMAKE_CXX_COMPILER=clang++ -DMECHFUSE_BUILD_FUZZERS=ON
# and run, for example,
#   nmodl_fuzzer -dict=tests/fuzz/nmodl.dict FOUND_FOLDER FOLDER_OF_MOD_FILES
function(mechfuse_fuzzer name layer)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE mechfuse::${layer})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  mechfuse_compile_options(${name}_fuzzer)
endfunction()

mechfuse_fuzzer(graph graph)
mechfuse_fuzzer(nmodl mechanisms)
