add_test(NAME Install.BuildsAndRunsAnOutsideProject
  COMMAND ${CMAKE_COMMAND}
    -DBUILD=${PROJECT_BINARY_DIR}
    -DEXAMPLE=${PROJECT_SOURCE_DIR}/examples/custom_pass
    -DCOMPILER=${CMAKE_CXX_COMPILER}
    -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch
    -P ${CMAKE_CURRENT_SOURCE_DIR}/outside_project.cmake)

add_test(NAME Install.TheManualListsEveryInstalledName
  COMMAND ${CMAKE_COMMAND}
    -DBUILD=${PROJECT_BINARY_DIR}
    -DMANUAL=${PROJECT_SOURCE_DIR}/docs/cpp.md
    -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/names
    -P ${CMAKE_CURRENT_SOURCE_DIR}/listed_names.cmake)
# Both write the build folder's install manifest.
set_tests_properties(Install.BuildsAndRunsAnOutsideProject
  Install.TheManualListsEveryInstalledName PROPERTIES RESOURCE_LOCK install)
