# Lets the sources of `target` include `name`, a list of {path, text} for
# each file that matches a pattern. Editing one makes the next build configure
# again.
function(mechfuse_embed target name)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE file_name)
    file(READ ${file} text)
    string(APPEND entries "{\"${file_name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  file(CONFIGURE OUTPUT ${folder}/${name} CONTENT "@entries@" @ONLY)
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
