"""Only the tests of this folder import from benchmarks/."""

import sys

from support import ROOT

sys.path.append(str(ROOT / "benchmarks"))
