target_sources(mechfuse_mechanisms PRIVATE
  current_sums.cc
  declarations.cc
  draft.cc
  eligibility.cc
  file_writer.cc
  guards.cc
  merge.cc
  names.cc
  neighbours.cc
  phrases.cc
  routine.cc
  scalar_code.cc
  stand_ins.cc
  statement_writer.cc
  table_calls.cc)
