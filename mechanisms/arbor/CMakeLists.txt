mechfuse_part(arbor PUBLIC mechfuse_fusion)

mechfuse_embed(mechfuse_arbor arbor_host.inc host/*.h host/*.cc host/gpu/*.h host/gpu/*.cc)
mechfuse_embed(mechfuse_arbor arbor_builtin.inc builtin/*.mod)
