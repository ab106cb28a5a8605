"""`python -m mechfuse`."""

import sys

from mechfuse._cli import main

if __name__ == "__main__":
    sys.exit(main())
