# `cmake --install` gives the libraries as mechfuse::graph, mechfuse::transforms
# and so on, for find_package(mechfuse). docs/cpp.md lists the names in these
# headers, and says which are kept.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(public_headers
  graph/accesses.h
  graph/arguments.h
  graph/budget.h
  graph/builder.h
  graph/census.h
  graph/diagnostic.h
  graph/dot.h
  graph/expr.h
  graph/graph.h
  graph/interpreter.h
  graph/node.h
  graph/ops.h
  graph/parser.h
  graph/printer.h
  graph/status_macros.h
  graph/term.h
  graph/trace/guard_counts.h
  graph/trace/span.h
  graph/trace/summary.h
  graph/validator.h
  graph/value.h
  graph/work_bounds.h
  transforms/auto_optimize.h
  transforms/cost_model.h
  transforms/decision.h
  transforms/pass.h
  transforms/policy.h
  transforms/report.h
  transforms/runner.h
  transforms/schedule.h
  codegen/instruction_set.h
  runtime/program.h
  runtime/trace.h
  mechanisms/arbor/catalogue.h
  mechanisms/lowering/lower.h
  mechanisms/mechanism.h
  mechanisms/merge/merge.h
  mechanisms/population/array.h
  mechanisms/population/population.h)
foreach(header IN LISTS public_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${header}
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/mechfuse/${folder})
endforeach()

install(
  TARGETS mechfuse_graph mechfuse_transforms mechfuse_codegen mechfuse_runtime
          mechfuse_mechanisms
  EXPORT mechfuse_targets
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/mechfuse)
install(EXPORT mechfuse_targets
  NAMESPACE mechfuse:: FILE mechfuseTargets.cmake DESTINATION ${config_dir})
write_basic_package_version_file(mechfuseConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion)
install(
  FILES cmake/mechfuseConfig.cmake
        ${PROJECT_BINARY_DIR}/mechfuseConfigVersion.cmake
  DESTINATION ${config_dir})
install(FILES python/mechfuse/cmake/mechfuseConfig.cmake
  DESTINATION ${config_dir} RENAME mechfuseCatalogue.cmake)
