mechfuse_layer(testing
  SOURCES settings.cc
  PUBLIC mechfuse::graph GTest::gmock)
