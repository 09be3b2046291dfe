"""What a cached result depends on, besides the interfaces that mypy tracks itself."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import gradtyped_stubs

import gradtyped

_INSTALLED = ("site-packages", "dist-packages")


def is_installed(path: str) -> bool:
    return any(folder in path for folder in _INSTALLED)


def checker_fingerprint(stub_folders: Iterable[Path]) -> str:
    """A hash of the checker and its stubs: a version number alone would leave stale results."""
    package = Path(gradtyped.__file__).parent
    own = package / "checker", package / "types", Path(__file__).parent
    digest = hashlib.sha256()
    for folder in (*own, Path(gradtyped_stubs.__file__).parent, *stub_folders):
        for path in sorted(folder.rglob("*.py*")):
            if path.suffix in (".py", ".pyi"):
                digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


def source_fingerprint(module: str, path: str, checker: str) -> object:
    if not os.path.isfile(path):  # A namespace package.
        return None
    if is_installed(path) and not module.startswith("gradtyped"):
        # Reading thousands of library files would cost more than the rest of a warm run.
        return os.path.getsize(path)
    return hashlib.sha256(checker.encode() + Path(path).read_bytes()).hexdigest()
