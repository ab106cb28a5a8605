# Users link one library, which holds the objects of every sub-folder.
add_library(mechfuse_mechanisms STATIC)
add_library(mechfuse::mechanisms ALIAS mechfuse_mechanisms)
set_target_properties(mechfuse_mechanisms PROPERTIES EXPORT_NAME mechanisms LINKER_LANGUAGE CXX)
mechfuse_offer(mechfuse_mechanisms ${CMAKE_CURRENT_SOURCE_DIR} mechanisms)
target_link_libraries(mechfuse_mechanisms
  PUBLIC mechfuse::graph mechfuse::runtime mechfuse::transforms)

add_subdirectory(nmodl)
add_subdirectory(lowering)
add_subdirectory(fusion)
add_subdirectory(arbor)
add_subdirectory(neuron)
add_subdirectory(merge)
add_subdirectory(population)
