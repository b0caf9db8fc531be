"""`python -m recbole_vq`, the form that `torchrun` launches."""

import sys

from recbole_vq.cli import main

sys.exit(main())
