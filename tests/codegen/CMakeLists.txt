mechfuse_tests(codegen mechfuse::codegen)
