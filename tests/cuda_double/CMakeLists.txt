# Python's tests build the same files for themselves, in cuda_double.py.
add_library(cuda_double SHARED
  compiler.cc device.cc driver.cc grid.cc launch.cc state.cc)
target_compile_definitions(cuda_double PRIVATE
  CUDA_DOUBLE_CXX="${CMAKE_CXX_COMPILER}"
  CUDA_DOUBLE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(cuda_double PRIVATE ${CMAKE_DL_LIBS})
mechfuse_compile_options(cuda_double)
mechfuse_deferred_unity(cuda_double)

# A program that links this can run CUDA under AddressSanitizer. Only the
# kernels are instrumented.
add_library(cuda_double_user STATIC user.cc)
target_include_directories(cuda_double_user PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(cuda_double_user PRIVATE
  CUDA_DOUBLE_LIBRARY="$<TARGET_FILE:cuda_double>")
target_link_libraries(cuda_double_user PUBLIC cuda_double)
target_link_options(cuda_double_user PUBLIC -fsanitize=address)
mechfuse_compile_options(cuda_double_user)
