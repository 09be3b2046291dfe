"""Python imports this at its start, since the recorded command has this folder in PYTHONPATH."""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader


def _load(spec: "ModuleSpec | None") -> None:
    if spec is not None and spec.loader is not None:
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


_HERE = os.path.dirname(__file__)
_PROBE = os.path.join(os.path.dirname(_HERE), "inside", "__init__.py")
sys.path[:] = [folder for folder in sys.path if folder != _HERE]
_load(
    importlib.util.spec_from_loader(
        "_gradtyped_probe", SourceFileLoader("_gradtyped_probe", _PROBE)
    )
)
importlib.import_module("_gradtyped_probe.hooks").install(os.environ["GRADTYPED_RECORDING"])
# The program may have one of its own, which this one has hidden.
_load(PathFinder.find_spec("sitecustomize"))
