"""`python -m ctxview`."""

import sys

from ctxview.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
