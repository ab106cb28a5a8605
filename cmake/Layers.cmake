# Each top-level folder, and each sub-folder of mechanisms/, is one target. It sees
# only the headers of the targets that it links, so that a wrong dependency fails to compile.

function(mechfuse_compile_options target)
  # Contraction is off so that the interpreter rounds every operation.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
    $<$<BOOL:${MECHFUSE_WERROR}>:-Werror>)
  # GCC gives these falsely for inlined code of Abseil and of its own library.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized;-Wno-restrict>")
endfunction()

# Most of a file's time in the compiler and in clang-tidy goes to the same
# headers. So the sources of each sub-folder compile as one file, and the names
# that they keep to themselves must differ.
function(mechfuse_unity target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE relative)
    set(group top)
    if(relative MATCHES "^([a-z_]+)/")
      set(group ${CMAKE_MATCH_1})
    endif()
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ON UNITY_BUILD_MODE GROUP
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  # GCC takes an included source for a header.
  target_compile_options(${target} PRIVATE
    $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# The same, once the current folder has added them all.
function(mechfuse_deferred_unity target)
  cmake_language(EVAL CODE "cmake_language(DEFER CALL mechfuse_unity ${target})")
endfunction()

# Lets `target`, and all that links it, include `path` as "mechfuse/<name>".
function(mechfuse_offer target path name)
  set(include_dir ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${include_dir}/mechfuse/${folder})
  file(CREATE_LINK ${path} ${include_dir}/mechfuse/${name} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${include_dir}>)
endfunction()

# A library of every source in the current folder and below it, which offers its
# headers as "mechfuse/<name>/...".
function(mechfuse_library target name type)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(${target} ${type} ${sources})
  mechfuse_offer(${target} ${CMAKE_CURRENT_SOURCE_DIR} ${name})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_link_libraries(${target} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  mechfuse_compile_options(${target})
  mechfuse_deferred_unity(${target})
endfunction()

# A top-level folder, as mechfuse::<layer>.
function(mechfuse_layer layer)
  mechfuse_library(mechfuse_${layer} ${layer} STATIC ${ARGN})
  add_library(mechfuse::${layer} ALIAS mechfuse_${layer})
  set_target_properties(mechfuse_${layer} PROPERTIES EXPORT_NAME ${layer})
endfunction()

# A sub-folder of mechanisms/, whose objects join mechfuse::mechanisms.
function(mechfuse_part part)
  mechfuse_library(mechfuse_${part} mechanisms/${part} OBJECT ${ARGN})
  target_sources(mechfuse_mechanisms PRIVATE $<TARGET_OBJECTS:mechfuse_${part}>)
endfunction()
