mechfuse_layer(codegen
  SOURCES
    block_emitter.cc
    code_writer.cc
    cpu.cc
    cuda.cc
    cuda_prelude.cc
    cuda_sums.cc
    effort.cc
    embedded_files.cc
    identifiers.cc
    initialization.cc
    instruction_set.cc
    kernel_signature.cc
    moderate_arguments.cc
    parts.cc
    scalar_syntax.cc
    schedule.cc
    simd_library.cc
    source_file.cc
    varying_locals.cc
    vector_emitter.cc
    vector_plan.cc
    vector_syntax.cc
    vector_values.cc
    work_bounds.cc
  PUBLIC mechfuse::graph)

mechfuse_embed(mechfuse_codegen simd_headers.inc simd/*.h)
