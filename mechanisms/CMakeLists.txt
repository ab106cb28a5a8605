# Each sub-folder adds its own sources to the one library.
mechfuse_layer(mechanisms PUBLIC mechfuse::graph)

add_subdirectory(nmodl)
