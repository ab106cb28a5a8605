# Enables C++, and refuses a system or a compiler that cannot build mechfuse.

if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  message(FATAL_ERROR
    "mechfuse builds only on Linux, and this is ${CMAKE_SYSTEM_NAME}. Use a "
    "Linux container or virtual machine; on Windows, use WSL.")
endif()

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
if(NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR
    "mechfuse builds only for 64-bit processors, and ${CMAKE_CXX_COMPILER} "
    "makes 32-bit code. Use a 64-bit system and compiler.")
endif()
