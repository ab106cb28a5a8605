mechfuse_layer(graph
  PUBLIC
    absl::flat_hash_map absl::flat_hash_set absl::function_ref
    absl::inlined_vector absl::node_hash_map absl::span absl::status absl::statusor
    absl::str_format absl::strings
  PRIVATE $<BUILD_INTERFACE:Boost::headers> Threads::Threads ${CMAKE_DL_LIBS})
