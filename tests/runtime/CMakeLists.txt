mechfuse_tests(runtime mechfuse::runtime)
