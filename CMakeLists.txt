cmake_minimum_required(VERSION 3.22)
project(mechfuse VERSION 0.1.0 LANGUAGES CXX)

option(MECHFUSE_BUILD_TESTS "Build the C++ tests" OFF)
option(MECHFUSE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(graph)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(mechanisms)

if(MECHFUSE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
