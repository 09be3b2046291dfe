"""`python -m gradtyped`."""

import sys

from gradtyped.cli.main import main

sys.exit(main())
