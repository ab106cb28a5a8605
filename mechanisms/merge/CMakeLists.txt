set(sources
  current_sums.cc
  declarations.cc
  draft.cc
  eligibility.cc
  file_writer.cc
  merge.cc
  names.cc
  phrases.cc
  routine.cc
  scalar_code.cc
  stand_ins.cc
  statement_writer.cc
  table_calls.cc)
target_sources(mechfuse_mechanisms PRIVATE ${sources})
# Most of each file's compile time goes to the same headers, so they compile as one.
set_source_files_properties(${sources} TARGET_DIRECTORY mechfuse_mechanisms
  PROPERTIES UNITY_GROUP merge)
set_target_properties(mechfuse_mechanisms PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_MODE GROUP
  UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
