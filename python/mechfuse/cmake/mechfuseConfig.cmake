# mechfuse_add_catalogue(<name> SOURCES <file or folder>...
#   [GROUPS <A,B,C>...] [GROUP_LIST <file>] [MATH <mode>] [SEMANTICS <whose>]
#   [TARGET <cpu|cuda>] [NO_BUILT_INS])
#
# Adds the target <name>, which builds <name>-catalogue.so for Arbor in the
# current binary folder, and sets <name>_CATALOGUE to that path. It runs
# MECHFUSE_COMMAND, by default the `mechfuse` on the PATH.
function(mechfuse_add_catalogue name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "NO_BUILT_INS"
    "GROUP_LIST;MATH;SEMANTICS;TARGET" "SOURCES;GROUPS")
  if(ARG_UNPARSED_ARGUMENTS OR NOT ARG_SOURCES)
    message(FATAL_ERROR "usage: mechfuse_add_catalogue(<name> SOURCES <path>... "
      "[GROUPS <A,B>...] [GROUP_LIST <file>] [MATH <mode>] [SEMANTICS <whose>] "
      "[TARGET <cpu|cuda>] [NO_BUILT_INS])")
  endif()
  if(arbor_VERSION AND NOT arbor_VERSION MATCHES "^0\\.1[12]\\.")
    message(FATAL_ERROR
      "mechfuse supports Arbor 0.11 and 0.12, but this is Arbor ${arbor_VERSION}")
  endif()
  if(NOT MECHFUSE_COMMAND)
    find_program(MECHFUSE_COMMAND mechfuse)
  endif()
  if(NOT MECHFUSE_COMMAND)
    message(FATAL_ERROR "There is no `mechfuse` on the PATH. Install the Python "
      "package, or set MECHFUSE_COMMAND.")
  endif()

  set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}-catalogue.so)
  set(arguments -o ${output})
  set(inputs "")
  foreach(source IN LISTS ARG_SOURCES)
    get_filename_component(source ${source} ABSOLUTE)
    list(APPEND arguments ${source})
    if(IS_DIRECTORY ${source})
      file(GLOB source LIST_DIRECTORIES false CONFIGURE_DEPENDS
        ${source}/*.[mM][oO][dD] ${source}/*.inc)
    endif()
    list(APPEND inputs ${source})
  endforeach()
  foreach(group IN LISTS ARG_GROUPS)
    list(APPEND arguments --group ${group})
  endforeach()
  if(ARG_GROUP_LIST)
    get_filename_component(group_list ${ARG_GROUP_LIST} ABSOLUTE)
    list(APPEND arguments --groups ${group_list})
    list(APPEND inputs ${group_list})
  endif()
  foreach(option IN ITEMS MATH SEMANTICS TARGET)
    if(ARG_${option})
      string(TOLOWER --${option} flag)
      list(APPEND arguments ${flag} ${ARG_${option}})
    endif()
  endforeach()
  if(ARG_NO_BUILT_INS)
    list(APPEND arguments --no-built-ins)
  endif()

  add_custom_command(OUTPUT ${output}
    COMMAND ${MECHFUSE_COMMAND} build ${arguments}
    DEPENDS ${inputs}
    COMMENT "Building the Arbor catalogue ${name}"
    VERBATIM)
  add_custom_target(${name} ALL DEPENDS ${output})
  set(${name}_CATALOGUE ${output} PARENT_SCOPE)
endfunction()
