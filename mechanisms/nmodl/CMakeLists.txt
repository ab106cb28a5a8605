mechfuse_part(nmodl PUBLIC mechfuse::graph)
