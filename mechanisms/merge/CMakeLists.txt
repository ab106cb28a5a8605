mechfuse_part(merge PUBLIC mechfuse_lowering)
