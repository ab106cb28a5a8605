mechfuse_layer(graph
  SOURCES
    accesses.cc
    affine.cc
    arguments.cc
    budget.cc
    builder.cc
    census.cc
    dataflow.cc
    dependence.cc
    diagnostic.cc
    dot.cc
    evaluation.cc
    expr.cc
    expr_parser.cc
    graph.cc
    interpreter.cc
    lexer.cc
    node.cc
    ops.cc
    output_file.cc
    output_kinds.cc
    parser.cc
    printer.cc
    syntax.cc
    trace/recorder.cc
    trace/recording.cc
    trace/span.cc
    trace/trace_file.cc
    validator.cc
    value.cc
    visits.cc
    work_bounds.cc
  PUBLIC
    absl::flat_hash_map absl::flat_hash_set absl::function_ref
    absl::inlined_vector absl::node_hash_map absl::span absl::status absl::statusor
    absl::str_format absl::strings
  PRIVATE $<BUILD_INTERFACE:Boost::headers> Threads::Threads ${CMAKE_DL_LIBS})
