mechfuse_layer(testing
  SOURCES sample.cc settings.cc
  PUBLIC mechfuse::graph GTest::gmock)
