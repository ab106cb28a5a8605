mechfuse_tests(graph mechfuse::graph)
