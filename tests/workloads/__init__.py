"""Models and inputs that both the tests and the benchmarks run."""
