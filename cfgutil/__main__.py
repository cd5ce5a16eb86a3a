"""`python -m cfgutil`."""

import sys

from cfgutil._cli import main

if __name__ == "__main__":
    sys.exit(main())
