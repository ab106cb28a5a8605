"""The GPU kit: a folder that checks and times mechfuse on another machine (docs/gpu-kit.md)."""
