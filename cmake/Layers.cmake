# Each top-level folder is one library, and sees only the headers of the
# libraries that it links, so that a wrong dependency fails to compile.

function(mechfuse_compile_options target)
  # Contraction is off so that the interpreter rounds every operation.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
    $<$<BOOL:${MECHFUSE_WERROR}>:-Werror>)
  # GCC gives these falsely for inlined code of Abseil and of its own library.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")
endfunction()

# Most of a file's compile time goes to these, and to any that are given.
function(mechfuse_precompile target)
  if(MECHFUSE_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <cmath> <deque> <filesystem> <functional> <map> <optional>
      <set> <string> <variant> <vector> <absl/algorithm/container.h>
      <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h>
      <absl/container/inlined_vector.h> <absl/status/statusor.h>
      <absl/strings/str_cat.h> <absl/strings/str_join.h> ${ARGN})
  endif()
endfunction()

# Offers the current folder's headers as "mechfuse/<layer>/...".
function(mechfuse_layer layer)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;PUBLIC;PRIVATE")
  set(include_dir ${PROJECT_BINARY_DIR}/include/${layer})
  file(MAKE_DIRECTORY ${include_dir}/mechfuse)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_dir}/mechfuse/${layer}
       SYMBOLIC)

  add_library(mechfuse_${layer} STATIC ${ARG_SOURCES})
  add_library(mechfuse::${layer} ALIAS mechfuse_${layer})
  target_include_directories(mechfuse_${layer}
    PUBLIC $<BUILD_INTERFACE:${include_dir}>)
  set_target_properties(mechfuse_${layer} PROPERTIES EXPORT_NAME ${layer})
  target_compile_features(mechfuse_${layer} PUBLIC cxx_std_20)
  target_link_libraries(mechfuse_${layer}
    PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  mechfuse_compile_options(mechfuse_${layer})
  mechfuse_precompile(mechfuse_${layer})
endfunction()
