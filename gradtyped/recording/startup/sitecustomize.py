"""Python imports this at its start, since the recorded command has this folder in PYTHONPATH."""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

_HERE = os.path.dirname(__file__)
sys.path[:] = [folder for folder in sys.path if folder != _HERE]
# Under another name and without its `__init__`, since the program may use a gradtyped of its own.
_package = importlib.util.module_from_spec(ModuleSpec("_gradtyped", None, is_package=True))
_package.__path__.append(os.path.dirname(os.path.dirname(_HERE)))
sys.modules[_package.__name__] = _package
_hooks = importlib.import_module("_gradtyped.recording.inside.hooks")
_hooks.install(os.environ["GRADTYPED_RECORDING"])
# The program may have one of its own, which this one has hidden.
_spec = PathFinder.find_spec("sitecustomize")
if _spec is not None and _spec.loader is not None:
    _own = sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(_own)
