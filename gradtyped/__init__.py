"""Gradually typed model definitions for PyTorch.

The public names are listed in `__init__.pyi` and load on first use, so that the mypy
plugin and the command line never import torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
