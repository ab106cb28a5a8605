mechfuse_layer(runtime
  SOURCES
    cache.cc
    files.cc
    host_compiler.cc
    nvrtc.cc
    prepared_call.cc
    program.cc
    shared_library.cc
    thread_pool.cc
  PUBLIC mechfuse::codegen
  PRIVATE $<BUILD_INTERFACE:Boost::headers> Threads::Threads ${CMAKE_DL_LIBS})
