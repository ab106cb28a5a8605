mechfuse_layer(runtime
  PUBLIC mechfuse::codegen
  PRIVATE mechfuse::transforms $<BUILD_INTERFACE:Boost::headers> Threads::Threads ${CMAKE_DL_LIBS})
