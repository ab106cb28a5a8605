"""The sections of speed.py, and what all benchmarks share."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests"))  # For the package `workloads`.
