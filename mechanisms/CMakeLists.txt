# Each sub-folder adds its own sources to the one library.
mechfuse_layer(mechanisms
  SOURCES mechanism.cc
  PUBLIC mechfuse::graph mechfuse::runtime mechfuse::transforms)

add_subdirectory(nmodl)
add_subdirectory(lowering)
add_subdirectory(arbor)
add_subdirectory(merge)
add_subdirectory(population)
