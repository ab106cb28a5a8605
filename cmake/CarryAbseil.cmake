# Runs at installation: copies the Abseil libraries that `module` loads into the
# Python package. A wheel cannot hold links, so each is one file, under the name
# by which it is loaded.
file(GET_RUNTIME_DEPENDENCIES MODULES ${module}
  RESOLVED_DEPENDENCIES_VAR libraries
  PRE_INCLUDE_REGEXES "^libabsl" PRE_EXCLUDE_REGEXES ".")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  file(REAL_PATH ${library} file)
  file(INSTALL ${file} RENAME ${name} MESSAGE_NEVER
    DESTINATION ${CMAKE_INSTALL_PREFIX}/mechfuse/_libraries)
endforeach()
