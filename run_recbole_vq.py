"""The `recbole-vq` command, for use from a checkout."""

import sys

from recbole_vq.cli import main

if __name__ == "__main__":
    sys.exit(main())
