mechfuse_tests(mechanisms mechfuse::mechanisms)
