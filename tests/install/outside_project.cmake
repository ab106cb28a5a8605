# Installs mechfuse, and builds and runs a copy of the example against it.
function(run)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output
    ECHO_OUTPUT_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
  set(output "${output}" PARENT_SCOPE)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/prefix)
file(COPY ${EXAMPLE}/ DESTINATION ${SCRATCH}/source)

# No public header may need a private one.
file(GLOB_RECURSE headers RELATIVE ${SCRATCH}/prefix/include
  ${SCRATCH}/prefix/include/*.h)
foreach(header IN LISTS headers)
  file(APPEND ${SCRATCH}/source/custom_pass.cc "#include \"${header}\"\n")
endforeach()

run(${CMAKE_COMMAND} -S ${SCRATCH}/source -B ${SCRATCH}/build
  -DCMAKE_PREFIX_PATH=${SCRATCH}/prefix -DCMAKE_CXX_COMPILER=${COMPILER})
run(${CMAKE_COMMAND} --build ${SCRATCH}/build)
set(ENV{MECHFUSE_CACHE_DIR} ${SCRATCH}/cache)
run(${SCRATCH}/build/custom_pass)
foreach(expected "square-without-abs: 1 applied" "a[i] = a[i]*a[i]" "a = 1 4 9")
  string(FIND "${output}" "${expected}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "the example did not print: ${expected}")
  endif()
endforeach()
