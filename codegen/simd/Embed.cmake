# Embeds this folder's headers in the codegen layer, for SimdLibraryText.
# Editing a header makes the next build configure again.

file(GLOB headers CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})

set(entries "")
foreach(header IN LISTS headers)
  cmake_path(GET header FILENAME name)
  file(READ ${header} text)
  string(APPEND entries "{\"${name}\", R\"header(${text})header\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/simd_headers.inc CONTENT "@entries@" @ONLY)

target_sources(mechfuse_codegen PRIVATE simd_library.cc)
target_include_directories(mechfuse_codegen
  PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
