mechfuse_part(population PUBLIC mechfuse_lowering mechfuse::runtime)
