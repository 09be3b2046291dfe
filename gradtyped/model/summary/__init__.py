"""`gt.summary`: a model's layers as a table."""

import importlib
import random

# On its first import rich draws a number, which would shift a seeded program's stream.
_state = random.getstate()
importlib.import_module("rich.style")
random.setstate(_state)
