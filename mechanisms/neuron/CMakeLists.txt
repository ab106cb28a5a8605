mechfuse_part(neuron PUBLIC mechfuse_fusion)

# These need NEURON's headers, and are compiled where mechfuse runs.
file(GLOB_RECURSE inside CONFIGURE_DEPENDS inside/*.cc)
set_source_files_properties(${inside} PROPERTIES HEADER_FILE_ONLY ON)
mechfuse_embed(mechfuse_neuron neuron_inside.inc
  inside/*.h inside/*.cc inside/solver/*.h inside/solver/*.cc)
