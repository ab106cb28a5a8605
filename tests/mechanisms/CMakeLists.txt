mechfuse_tests(mechanisms mechfuse::mechanisms nlohmann_json::nlohmann_json)

# The code that runs inside Arbor, built apart with each sanitizer.
file(GLOB host_sources CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/mechanisms/arbor/host/*.cc
  ${PROJECT_SOURCE_DIR}/mechanisms/fusion/host/*.cc
  ${PROJECT_SOURCE_DIR}/graph/output/*.cc
  ${PROJECT_SOURCE_DIR}/graph/trace/*.cc)
foreach(sanitizer IN ITEMS address thread)
  set(name linking_under_${sanitizer}_sanitizer)
  add_executable(${name} arbor/linking_stress.cc ${host_sources})
  target_include_directories(${name} PRIVATE
    ${PROJECT_BINARY_DIR}/include/mechfuse_graph ${PROJECT_BINARY_DIR}/include/mechfuse_codegen
    ${PROJECT_BINARY_DIR}/include/mechfuse_mechanisms)
  mechfuse_compile_options(${name})
  target_compile_options(${name} PRIVATE -O0 -fsanitize=${sanitizer})
  target_link_options(${name} PRIVATE -fsanitize=${sanitizer})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
  # Older sanitizers fail on the wider random addresses of newer kernels.
  add_test(NAME ${name} COMMAND sh -c
    "setarch -R true 2>/dev/null && exec setarch -R \"$0\" || exec \"$0\"" $<TARGET_FILE:${name}>)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT MECHFUSE_TRACE=/dev/null)
endforeach()
