"""Checks a whole package without an edit to it."""

import ast
import sys
import warnings
from collections.abc import Iterable, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType, ModuleType
from typing import Self

from gradtyped.runtime.instrument import Instrumenter


class _CheckingLoader(SourceFileLoader):
    def __init__(self, fullname: str, path: str, instrumenter: Instrumenter) -> None:
        super().__init__(fullname, path)
        self.instrumenter = instrumenter

    def get_code(self, fullname: str) -> CodeType:
        """Bypass `__pycache__`, which must never hand checked code to an ordinary import."""
        tree = ast.parse(self.get_data(self.path), self.path)
        return compile(self.instrumenter.visit(tree), self.path, "exec", dont_inherit=True)


class ImportHook(MetaPathFinder):
    """What `install_import_hook` returns. As a context manager, it uninstalls itself at the end."""

    def __init__(self, packages: tuple[str, ...], instrumenter: Instrumenter) -> None:
        self.instrumenter = instrumenter
        self.packages = packages

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not any(f"{fullname}.".startswith(f"{package}.") for package in self.packages):
            return None
        # Ask the other finders, so that editable installs and pytest's test modules still work.
        finders = (finder for finder in sys.meta_path if not isinstance(finder, ImportHook))
        spec = next(
            filter(None, (each.find_spec(fullname, path, target) for each in finders)), None
        )
        if spec is not None and type(spec.loader) is SourceFileLoader:
            spec.loader = _CheckingLoader(fullname, spec.loader.path, self.instrumenter)
        return spec

    def uninstall(self) -> None:
        """Stop checking new imports. Modules already imported stay checked."""
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.uninstall()


def install_import_hook(
    packages: str | Iterable[str], *, all_hints: bool = False, only: str | None = None
) -> ImportHook:
    """Check the tensor types in these packages, as they are imported from now on.

    With `all_hints`, the other hints are checked too, as under `checked`. `only` names the one
    function, dataclass or `Class.method` to check.

    It skips what is under a decorator named like `jit`, `script` or `overload`. The hook has an
    `uninstall()` method and is a context manager. It neither reads nor writes `__pycache__`.
    """
    names = (packages,) if isinstance(packages, str) else tuple(packages)
    for name in names:
        if not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(
                f"{name!r} is not a name to import: write it as in `import my_package`"
            )
        spec = getattr(sys.modules.get(name), "__spec__", None)
        # A package may install the hook from its own `__init__.py`.
        if name in sys.modules and not (
            getattr(spec, "_initializing", False)
            or isinstance(getattr(spec, "loader", None), _CheckingLoader)
        ):
            message = f"{name} is already imported, and stays unchecked: install the hook first"
            warnings.warn(message, stacklevel=2)
    instrumenter = Instrumenter()
    instrumenter.all_hints, instrumenter.only = all_hints, only
    hook = ImportHook(names, instrumenter)
    sys.meta_path.insert(0, hook)
    return hook
