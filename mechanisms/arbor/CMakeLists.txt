target_sources(mechfuse_mechanisms PRIVATE
  abi_coupling.cc
  abi_model.cc
  build.cc
  build_gpu.cc
  catalogue_files.cc
  contents.cc
  description.cc
  gpu_source.cc
  gpu_trial.cc
  group_list.cc
  interpreted_unit.cc
  live_catalogue.cc
  live_gpu_library.cc
  live_library.cc
  loaded_unit.cc
  member_hooks.cc
  ports.cc
  syntax_queries.cc
  texts.cc
  traits.cc
  unit_graphs.cc
  host/back_end.cc
  host/batches.cc
  host/built_library.cc
  host/cell_group.cc
  host/checkpoint.cc
  host/gpu/gpu_device.cc
  host/gpu/gpu_hooks.cc
  host/gpu/gpu_launch.cc
  host/gpu/gpu_plan.cc
  host/gpu/gpu_rounds.cc
  host/gpu/gpu_tracing.cc
  host/gpu/gpu_built_library.cc
  host/grouping.cc
  host/hooks.cc
  host/job.cc
  host/library.cc
  host/neuron_checks.cc
  host/neuron_rules.cc
  host/record.cc
  host/registry.cc
  host/reversals.cc
  host/route.cc
  host/staging.cc
  host/version.cc)

mechfuse_embed(mechfuse_mechanisms arbor_host.inc host/*.h host/*.cc
  host/gpu/*.h host/gpu/*.cc ${PROJECT_SOURCE_DIR}/runtime/cuda/driver_api.h
  ${PROJECT_SOURCE_DIR}/runtime/cuda/gpu_timeline.*
  ${PROJECT_SOURCE_DIR}/graph/output_file.* ${PROJECT_SOURCE_DIR}/graph/output_kinds.*
  ${PROJECT_SOURCE_DIR}/graph/trace/*.h ${PROJECT_SOURCE_DIR}/graph/trace/*.cc)
mechfuse_embed(mechfuse_mechanisms arbor_builtin.inc builtin/*.mod)
