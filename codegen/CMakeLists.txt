mechfuse_layer(codegen
  PUBLIC mechfuse::graph)

mechfuse_embed(mechfuse_codegen simd_headers.inc simd/*.h)
