mechfuse_layer(transforms
  PUBLIC mechfuse::graph
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

mechfuse_embed(mechfuse_transforms page_files.inc page/*.html page/*.css page/*.js)
