mechfuse_part(arbor PUBLIC mechfuse_lowering mechfuse::runtime)

mechfuse_embed(mechfuse_arbor arbor_host.inc host/*.h host/*.cc
  host/gpu/*.h host/gpu/*.cc ${PROJECT_SOURCE_DIR}/runtime/cuda/driver_api.h
  ${PROJECT_SOURCE_DIR}/runtime/cuda/gpu_timeline.*
  ${PROJECT_SOURCE_DIR}/graph/output/output_file.* ${PROJECT_SOURCE_DIR}/graph/output/output_kinds.*
  ${PROJECT_SOURCE_DIR}/graph/trace/*.h ${PROJECT_SOURCE_DIR}/graph/trace/*.cc)
mechfuse_embed(mechfuse_arbor arbor_builtin.inc builtin/*.mod)
