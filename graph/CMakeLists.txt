mechfuse_layer(graph
  SOURCES
    accesses.cc
    diagnostic.cc
    expr.cc
    graph.cc
    node.cc
    ops.cc
    value.cc
  PUBLIC
    absl::flat_hash_map absl::flat_hash_set absl::function_ref
    absl::inlined_vector absl::span absl::status absl::statusor
    absl::str_format absl::strings
  PRIVATE Boost::headers)
