target_sources(mechfuse_mechanisms PRIVATE
  ast.cc
  builtins.cc
  module.cc)
