find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  message(FATAL_ERROR
    "mechfuse needs Python 3.10 or later, with its headers. On Debian or "
    "Ubuntu:\n  sudo apt-get install python3-dev\n")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
  OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(pybind11 3.0 QUIET CONFIG HINTS "${pybind11_hint}")
if(NOT pybind11_FOUND)
  message(FATAL_ERROR
    "mechfuse needs pybind11 3.0 or later:\n"
    "  ${Python_EXECUTABLE} -m pip install pybind11\n")
endif()

# The dlpack.h of Debian 12 is older than DLPack 1.0. Apache TVM's wheel has a
# recent one, and nothing else of that package is used.
execute_process(COMMAND ${Python_EXECUTABLE} -c
    "from importlib.util import find_spec; print(*find_spec('tvm_ffi').submodule_search_locations)"
  OUTPUT_VARIABLE tvm_ffi_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT EXISTS "${tvm_ffi_folder}/include/dlpack/dlpack.h")
  message(FATAL_ERROR
    "mechfuse needs dlpack.h:\n  ${Python_EXECUTABLE} -m pip install apache-tvm-ffi\n")
endif()

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cc)
pybind11_add_module(mechfuse_python NO_EXTRAS ${bindings})
target_include_directories(mechfuse_python SYSTEM PRIVATE "${tvm_ffi_folder}/include")
target_link_libraries(mechfuse_python PRIVATE
  mechfuse::mechanisms mechfuse::runtime mechfuse::transforms Threads::Threads)
target_compile_definitions(mechfuse_python PRIVATE
  MECHFUSE_VERSION="${PROJECT_VERSION}")
mechfuse_compile_options(mechfuse_python)
mechfuse_unity(mechfuse_python)
# Keeps our symbols from meeting those of other extension modules.
target_link_options(mechfuse_python PRIVATE LINKER:--exclude-libs,ALL)

# The installed module needs only the C and C++ libraries. A shared Abseil goes
# into the package, since Debian's static one cannot be linked into a module.
# DT_RPATH, unlike DT_RUNPATH, also serves Abseil's libraries to find each other.
set_target_properties(mechfuse_python PROPERTIES INSTALL_RPATH $ORIGIN/_libraries)
target_link_options(mechfuse_python PRIVATE LINKER:--disable-new-dtags)
install(TARGETS mechfuse_python
  LIBRARY DESTINATION mechfuse COMPONENT python EXCLUDE_FROM_ALL)
install(CODE "set(module [[$<TARGET_FILE:mechfuse_python>]])"
  COMPONENT python EXCLUDE_FROM_ALL)
install(SCRIPT ${PROJECT_SOURCE_DIR}/cmake/CarryAbseil.cmake
  COMPONENT python EXCLUDE_FROM_ALL)

# The build tree is importable too, with PYTHONPATH=<build>/python.
set(package_dir ${CMAKE_CURRENT_BINARY_DIR}/mechfuse)
set_target_properties(mechfuse_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package_dir})
file(MAKE_DIRECTORY ${package_dir})
file(GLOB entries CONFIGURE_DEPENDS mechfuse/*.py* mechfuse/py.typed mechfuse/_cli mechfuse/_dace mechfuse/_neuron mechfuse/_tuning mechfuse/cmake)
foreach(entry IN LISTS entries)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK ${entry} ${package_dir}/${name} SYMBOLIC)
endforeach()
