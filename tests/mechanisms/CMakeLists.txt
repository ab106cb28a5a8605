mechfuse_tests(mechanisms mechfuse::mechanisms nlohmann_json::nlohmann_json)
