# Enables C++, and says what to install when there is no fit compiler.

set(mechfuse_compiler_advice
  "mechfuse needs a C++20 compiler, such as GCC 11 or later. On Debian or "
  "Ubuntu:\n  sudo apt-get install g++\n")

if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(mechfuse_any_compiler NAMES c++ g++ clang++ icpx NO_CACHE)
  if(NOT mechfuse_any_compiler)
    message(FATAL_ERROR ${mechfuse_compiler_advice})
  endif()
endif()

enable_language(CXX)
if((CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
   OR NOT cxx_std_20 IN_LIST CMAKE_CXX_COMPILE_FEATURES)
  message(FATAL_ERROR ${mechfuse_compiler_advice})
endif()
