mechfuse_tests(transforms mechfuse::transforms mechfuse::runtime)
