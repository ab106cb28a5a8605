mechfuse_layer(codegen
  SOURCES
    instruction_set.cc
  PUBLIC mechfuse::graph)

include(simd/Embed.cmake)
