# Finds the libraries, and says what to install when one is missing.

macro(mechfuse_require package debian_package)
  find_package(${package} QUIET ${ARGN})
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR
      "mechfuse needs ${package}, which was not found. On Debian or Ubuntu:\n"
      "  sudo apt-get install ${debian_package}\n")
  endif()
endmacro()

find_package(Threads REQUIRED)
mechfuse_require(absl libabsl-dev CONFIG)
mechfuse_require(Boost libboost-graph-dev CONFIG)
mechfuse_require(nlohmann_json nlohmann-json3-dev CONFIG)
