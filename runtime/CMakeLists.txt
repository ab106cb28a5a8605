mechfuse_layer(runtime
  SOURCES
    build_id.cc
    cache.cc
    cuda/call.cc
    cuda/control_flow.cc
    cuda/device.cc
    cuda/gpu_timeline.cc
    cuda/launch.cc
    cuda/module.cc
    cuda/release.cc
    files.cc
    host_compiler.cc
    in_parallel.cc
    instruction_setting.cc
    kernel_kinds.cc
    nvrtc.cc
    prepared_call.cc
    program.cc
    shared_library.cc
    thread_pool.cc
    timing.cc
    trace.cc
  PUBLIC mechfuse::codegen
  PRIVATE $<BUILD_INTERFACE:Boost::headers> Threads::Threads ${CMAKE_DL_LIBS})
