"""Checks and timings on a GPU. They are tests, which the GPU kit runs (docs/gpu-kit.md)."""
