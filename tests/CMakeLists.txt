mechfuse_require(GTest "libgtest-dev libgmock-dev" CONFIG)
include(GoogleTest)
# For the files that bundle tests, which lie in the build folder.
configure_file(.clang-tidy .clang-tidy COPYONLY)

# One test program per folder, built from all of the folder's *_test.cc.
function(mechfuse_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE
    ${ARGN} mechfuse::testing GTest::gmock_main)
  mechfuse_compile_options(${name}_tests)
  mechfuse_deferred_unity(${name}_tests)
  # The libraries are optimised; optimising test bodies only slows the build.
  target_compile_options(${name}_tests PRIVATE -O0)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(testing)
add_subdirectory(cuda_double)
add_subdirectory(install)
add_subdirectory(lint)
add_subdirectory(graph)
add_subdirectory(transforms)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(cuda)
add_subdirectory(gpu)
add_subdirectory(mechanisms)
add_subdirectory(budgets)
