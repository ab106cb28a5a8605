target_sources(mechfuse_mechanisms PRIVATE
  array.cc
  device_mirror.cc
  engine.cc
  event_queue.cc
  population.cc
  printout.cc
  protocol.cc
  recorder.cc
  variables.cc)
