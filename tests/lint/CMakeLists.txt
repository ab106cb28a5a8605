# Sources that this build does not compile, or not by themselves. The targets
# are never built; they give clang-tidy each source's flags.
function(mechfuse_lint_only name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS;INCLUDES")
  list(TRANSFORM ARG_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/)
  add_library(${name}_for_linting OBJECT EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_link_libraries(${name}_for_linting PRIVATE ${ARG_LINKS})
  target_include_directories(${name}_for_linting PRIVATE ${ARG_INCLUDES})
endfunction()

mechfuse_lint_only(custom_pass SOURCES examples/custom_pass/custom_pass.cc
  LINKS mechfuse::transforms mechfuse::runtime)
mechfuse_lint_only(fuzzers SOURCES tests/fuzz/graph_fuzzer.cc tests/fuzz/nmodl_fuzzer.cc
  LINKS mechfuse::mechanisms)
mechfuse_lint_only(stress SOURCES tests/mechanisms/arbor/linking_stress.cc
  LINKS mechfuse::mechanisms)
mechfuse_lint_only(stand_in SOURCES tests/stand_in/stand_in.cc
  INCLUDES ${PROJECT_SOURCE_DIR}/mechanisms/arbor/host ${PROJECT_SOURCE_DIR}/runtime/cuda)
mechfuse_lint_only(benchmarks SOURCES benchmarks/vector_math.cc benchmarks/suite/machine.cc
  LINKS mechfuse::codegen)

# The wheels of Arbor and NEURON have their headers. They need not be installed yet.
if(MECHFUSE_BUILD_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter)
  mechfuse_lint_only(abi_driver SOURCES benchmarks/suite/abi_driver.cc)
  target_include_directories(abi_driver_for_linting SYSTEM PRIVATE
    ${Python_SITEARCH}/arbor/include)

  file(GLOB solver CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
    ${PROJECT_SOURCE_DIR}/mechanisms/neuron/inside/solver/*.cc)
  mechfuse_lint_only(bridge SOURCES mechanisms/neuron/inside/bridge.cc LINKS mechfuse::mechanisms)
  mechfuse_lint_only(solver SOURCES ${solver} LINKS mechfuse::mechanisms)
  mechfuse_unity(solver_for_linting)
  foreach(target IN ITEMS bridge_for_linting solver_for_linting)
    target_include_directories(${target} SYSTEM PRIVATE ${Python_SITEARCH}/neuron/.data/include)
    target_compile_options(${target} PRIVATE -fno-access-control)
  endforeach()
endif()
