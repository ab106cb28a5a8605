target_sources(mechfuse_mechanisms PRIVATE
  array.cc
  engine.cc
  event_queue.cc
  population.cc
  protocol.cc
  recorder.cc
  variables.cc)
