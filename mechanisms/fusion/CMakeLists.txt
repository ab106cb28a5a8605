mechfuse_part(fusion PUBLIC mechfuse_lowering mechfuse::runtime)

set(carried
  codegen/cpu_detection.h codegen/cuda/tuning.h
  graph/output/output_file.* graph/output/output_kinds.* graph/trace/*.h graph/trace/*.cc
  runtime/cuda/driver_api.h runtime/cuda/gpu.* runtime/cuda/gpu_timeline.*)
list(TRANSFORM carried PREPEND ${PROJECT_SOURCE_DIR}/)
mechfuse_embed(mechfuse_fusion fusion_host.inc host/*.h host/*.cc ${carried})
