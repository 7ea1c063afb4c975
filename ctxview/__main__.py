"""The entry point of `python -m ctxview`."""

import sys

from ctxview.ui.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
