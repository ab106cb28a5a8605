# A program of its own, since it replaces operator new.
mechfuse_tests(budgets mechfuse::mechanisms mechfuse::runtime
  mechfuse::transforms)
target_sources(budgets_tests PRIVATE measure.cc)
