"""``python -m cbr_fast.cli``, which is how torchrun starts the command."""

import sys

from cbr_fast.cli import main

sys.exit(main())
