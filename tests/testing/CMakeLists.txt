mechfuse_layer(testing
  PUBLIC mechfuse::graph GTest::gmock)
