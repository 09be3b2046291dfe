"""Running the checker on the modules of a mypy build."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from mypy.errors import Errors
from mypy.nodes import MypyFile

from gradtyped.checker.api import Checker
from gradtyped.checker.diagnostics import Code, Diagnostic
from gradtyped.checker.modules.loader import UNREADABLE, Location, search_path_finder
from gradtyped_mypy.fingerprints import is_installed
from gradtyped_mypy.reporting import report


class BuildChecker:
    def __init__(
        self, modules: Mapping[str, MypyFile], errors: Errors, stub_folders: Sequence[Path]
    ) -> None:
        self._modules = modules
        self._errors = errors
        self._shadows = {
            Path(real): Path(shadow) for real, shadow in errors.options.shadow_file or ()
        }
        # mypy leaves out a package without `py.typed`, which may have shape annotations even so.
        self._find_installed = search_path_finder(
            [], [Path(p) for p in sys.path if is_installed(p)]
        )
        self._checker = Checker(self._find, stub_folders)

    def check(self, file: MypyFile) -> set[str]:
        """Report a module's diagnostics, and return the modules that they depend on."""
        path = self._source(file)
        if not path.is_file():  # A namespace package, or `mypy -c`.
            return set()
        try:
            module = self._checker.open(file.fullname, path)
        except UNREADABLE as error:
            message = f"tensors in this file were not checked: Python cannot parse it: {error}"
            report(self._errors, Diagnostic(1, 0, 1, 0, "note", message, Code.UNCHECKED))
            return set()
        check_untyped = self._errors.options.check_untyped_defs
        for diagnostic in self._checker.check(module, check_untyped=check_untyped):
            report(self._errors, diagnostic)
        return {used.name for used in module.all_uses() if not used.is_stub}

    def _source(self, file: MypyFile) -> Path:
        return self._shadows.get(Path(file.path), Path(file.path))

    def _find(self, name: str) -> Location | None:
        file = self._modules.get(name)
        if file is None:
            return self._find_installed(name)
        path = self._source(file)
        return Location(path, is_installed(file.path)) if path.is_file() else None
