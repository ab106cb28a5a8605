# The tests of compiled graphs once more, on whichever driver the environment
# names. The program has no sanitizer and no path of the build tree, so that the
# GPU kit can carry it. tests/python/test_cuda_graphs.py runs it.
add_executable(gpu_tests
  one_backend.cc
  random_test.cc
  ../codegen/agreement_test.cc
  ../codegen/backends.cc
  ../codegen/grid_test.cc
  ../cuda/random_batches.cc)
target_include_directories(gpu_tests PRIVATE ..)
target_link_libraries(gpu_tests PRIVATE
  mechfuse::runtime mechfuse::transforms mechfuse::testing GTest::gmock_main)
mechfuse_compile_options(gpu_tests)
mechfuse_deferred_unity(gpu_tests)
target_compile_options(gpu_tests PRIVATE -O0)
