"""Finds a module by name: users' stubs first, then the built-in ones, then real source."""

import ast
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

import gradtyped_stubs

from gradtyped.checker.source.module import Module, Provenance

BUILT_IN_STUBS = Path(gradtyped_stubs.__file__).parent

# Packages that rules and stubs describe, or that hold no tensor code.
NEVER_READ = frozenset(
    {"torch", "einops", "jaxtyping", "beartype", "numpy", "typing_extensions", "gradtyped_stubs"}
)
# What reading and parsing a file can raise. The last two mean that it nests too deeply.
UNREADABLE = (OSError, SyntaxError, ValueError, RecursionError, MemoryError)
# An installed package is read if one of its first files has models or shape annotations.
FILES_SAMPLED = 200
_SIGNS = b"nn.Module", b"jaxtyping", b"gradtyped"
# Or if torch is more to it than one backend or integration among many.
_IMPORTS_TORCH = re.compile(rb"^(?:import|from) torch\b", re.MULTILINE)
_SHARE_OF_IMPORTERS = 0.1


class Location(NamedTuple):
    path: Path
    installed: bool


Finder = Callable[[str], Location | None]
# From a distribution's name, such as "torch", to the release that the project has installed.
Versions = Callable[[str], tuple[int, ...] | None]
# The project's files that hold a word, with their module names.
Neighbours = Callable[[str], Iterable[tuple[str, Path]]]


class Loader:
    def __init__(
        self,
        find: Finder,
        stub_folders: Sequence[Path] = (),
        buffers: Mapping[Path, str] | None = None,
        versions: Versions | None = None,
        neighbours: Neighbours | None = None,
        folder: Path | None = None,
    ) -> None:
        # The project's folder, the highest one that its scripts are taken to be started in.
        self.folder = folder
        self._buffers = {} if buffers is None else buffers
        self._find = find
        self._versions = versions
        self._neighbours = neighbours
        self._exports: dict[str, bytes | None] = {}
        self._stubbed: dict[str, bool] = {}
        self._overlays: dict[str, Module | None] = {}
        # The imported modules that are there but cannot be read or parsed, with the cause.
        self.unreadable: dict[str, BaseException] = {}
        self._stub_folders = [*stub_folders, BUILT_IN_STUBS]
        self._by_name: dict[str, Module | None] = {}
        self._by_path: dict[tuple[Path, str, Provenance], Module] = {}
        self._read_packages = {"gradtyped": True}

    def load(self, name: str) -> Module | None:
        """The module, or None if it is missing, unreadable or not worth reading."""
        if name not in self._by_name:
            try:
                self._by_name[name] = self._load(name)
            except UNREADABLE as error:
                self._by_name[name], self.unreadable[name] = None, error.with_traceback(None)
        return self._by_name[name]

    def version_of(self, package: str) -> tuple[int, ...] | None:
        """The release in the project's environment, such as (2, 8, 0), or None if unknown."""
        return self._versions(package) if self._versions else None

    def open(self, name: str, path: Path, text: str | None = None) -> Module:
        """A module to check. `text` stands in for the file, as an editor's buffer does."""
        return self._read(name, path, Provenance.PROJECT, text)

    def users_of(self, module: Module, name: str, most: int) -> list[Module] | None:
        """The module, and the project's others that use its class. None if there are more."""
        found = [module]
        for other_name, path in self._neighbours(name) if self._neighbours else ():
            if path == module.path:
                continue
            if path.suffix != ".py" or len(found) > most:
                return None
            try:
                other = self._read(other_name, path, Provenance.PROJECT)
            except UNREADABLE:
                return None
            bound = other.bindings.by_name.get(name, ())
            has_its_own = any(isinstance(statement, ast.ClassDef) for statement in bound)
            if not has_its_own and name in other.index.whole.words:
                found.append(other)
        return found

    def is_offered(self, module: Module, name: str) -> bool:
        """Whether its `__all__` has the name, or a package above it imports that."""
        holders = self._neighbours(name) if self._neighbours else ()
        packages = (held for held in holders if held[1].stem == "__init__")
        above = (package for package, path in packages if path.parent in module.path.parents)
        is_imported = any(name in p.bindings.by_name for p in filter(None, map(self.load, above)))
        return is_imported or ("__all__" in module.text and bool(module.exports(name)))

    def holding(self, text: str) -> list[str]:
        """The names of the project's modules whose files hold this text."""
        return [name for name, _ in self._neighbours(text)] if self._neighbours else []

    def may_export(self, module: str, name: str) -> bool:
        """Whether `import *` can give the name. A library's stars can reach thousands of files,
        so this reads a file's bytes and parses nothing."""
        if module not in self._exports:
            is_described = module.partition(".")[0] in ("gradtyped", *NEVER_READ)
            location = None if is_described else self._find(module)
            self._exports[module] = exports_of(location.path) if location else None
        return (exports := self._exports[module]) is None or name.encode() in exports

    def overlay(self, module: Module, name: str) -> Module | None:
        """The stub that replaces this name in a library's module, if there is one."""
        overlay = None if module.is_stub else self._overlay_of(module.name.partition(".")[0])
        if overlay is None or name.startswith("_") or name not in overlay.defined_names:
            return None
        if module.is_project and self._is_another_release(overlay):
            return None
        # The package itself would only lead there, through imports that take long to follow.
        is_replaced = module.name.startswith(overlay.setting("__replaces_in__"))
        return overlay if is_replaced or ("." not in module.name and module.is_lazy) else None

    def _is_another_release(self, overlay: Module) -> bool:
        """Whether the project's own copy of a library says that it is."""
        top = self.load(overlay.name)
        stated = top.bindings.only("__version__") if top and "__version__" in top.text else None
        version = getattr(getattr(stated, "value", None), "value", None)
        described = map(str, overlay.setting("__major_versions__"))
        return isinstance(version, str) and version.partition(".")[0] not in described

    def overlay_ahead(self, path: str, name: str) -> tuple[Module, str] | None:
        """The same, with the name there, for a module that is missing or need not be parsed."""
        package = path.partition(".")[0]
        overlay = None if self._by_name.get(path) else self._overlay_of(package)
        if overlay is None or name.startswith("_") or self._has_stub(path):
            return None
        if self._find(package) is None and self._find(path) is None:
            stand_in = _stand_in(overlay, path, name) or name
            return (overlay, stand_in) if stand_in in overlay.defined_names else None
        if name not in overlay.defined_names or not path.startswith(
            overlay.setting("__replaces_in__")
        ):
            return None
        location = self._find(path)
        is_replaced = location and location.installed and self._is_read(package)
        return (overlay, name) if is_replaced else None

    def _has_stub(self, name: str) -> bool:
        if name not in self._stubbed:
            self._stubbed[name] = find_in(self._stub_folders, name, (".pyi",)) is not None
        return self._stubbed[name]

    def _overlay_of(self, package: str) -> Module | None:
        if package not in self._overlays:
            path = find_in([BUILT_IN_STUBS / "overlays"], package, (".pyi",))
            self._overlays[package] = self._read(package, path, Provenance.STUB) if path else None
        return self._overlays[package]

    @property
    def modules(self) -> list[Module]:
        return list(self._by_path.values())

    def forget(self, stale: Set[Module]) -> None:
        self._by_path = {key: m for key, m in self._by_path.items() if m not in stale}
        self._exports, self._stubbed = {}, {}
        self._by_name = {name: m for name, m in self._by_name.items() if m not in stale}
        for module in self.modules:
            module.uses -= stale

    def _load(self, name: str) -> Module | None:
        stub = find_in(self._stub_folders, name, (".pyi",))
        package = name.partition(".")[0]
        is_shadowed = self._is_shadowed(package)
        if stub is not None and not (is_shadowed and stub.is_relative_to(BUILT_IN_STUBS)):
            is_void = stub.is_relative_to(BUILT_IN_STUBS) and self._is_undescribed(package)
            return None if is_void else self._read(name, stub, Provenance.STUB)
        find = _find_own if package == "gradtyped" else self._find
        location = None if package in NEVER_READ else find(name)
        if location is None or (location.installed and not self._is_read(package)):
            return None
        if self._has_only_stubs(package) and not is_shadowed:
            return None
        provenance = Provenance.INSTALLED if location.installed else Provenance.PROJECT
        return self._read(name, location.path, provenance)

    def _has_only_stubs(self, package: str) -> bool:
        overlay = self._overlay_of(package)
        return overlay is not None and overlay.setting("__replaces_in__") == ()

    def _is_shadowed(self, package: str) -> bool:
        """Whether a module of the project has a library's name, as `datasets.py` often does."""
        location = self._find(package) if self._has_only_stubs(package) else None
        return location is not None and not location.installed

    def _is_undescribed(self, package: str) -> bool:
        """Whether a package with an overlay may be another than the one that it describes."""
        overlay = self._overlay_of(package)
        if overlay is None or self._find(package) is None:
            return overlay is not None and "__only_if_installed__" in overlay.defined_names
        return not self._is_read(package)

    def _is_read(self, package: str) -> bool:
        if package not in self._read_packages:
            self._read_packages[package] = self._is_worth_reading(package)
        return self._read_packages[package]

    def _is_worth_reading(self, package: str) -> bool:
        if (overlay := self._overlay_of(package)) is not None:
            # Its overlay may not describe a release from another series.
            is_renamed = "__distribution__" in overlay.defined_names
            version = self.version_of(
                overlay.setting("__distribution__") if is_renamed else package
            )
            return version is None or version[0] in overlay.setting("__major_versions__")
        root = None if package in sys.stdlib_module_names else self._find(package)
        return root is not None and has_tensor_code(root.path)

    def _read(
        self, name: str, path: Path, provenance: Provenance, text: str | None = None
    ) -> Module:
        key = path.resolve(), name, provenance
        text = self._buffers.get(key[0]) if text is None else text
        known = self._by_path.get(key)
        if known is None or text not in (None, known.text):
            text = decode_source(path.read_bytes()) if text is None else text
            known = self._by_path[key] = Module(name, path, text, provenance)
            overlay = None if known.is_stub else self._overlay_of(name.partition(".")[0])
            known.has_presets = overlay is not None and "__has_presets__" in overlay.defined_names
        return known


def _stand_in(overlay: Module, path: str, name: str) -> str | None:
    """What an overlay has in place of a name whose source is not installed."""
    table = overlay.setting("__stand_ins__") if "__stand_ins__" in overlay.defined_names else {}
    return next((own for form, own in table.items() if re.fullmatch(form, f"{path}.{name}")), None)


def has_tensor_code(root: Path, read: set[Path] | None = None) -> bool:
    """Whether an installed module builds on torch, or the first files of its package do.

    `read` gains those files and their folders.
    """
    inside = root.parent.rglob("*.py") if root.stem == "__init__" else ()
    importers = 0
    for count, path in enumerate(
        itertools.chain([root], itertools.islice(inside, FILES_SAMPLED)), 1
    ):
        if read is not None:
            read.update((path, path.parent))
        text = path.read_bytes()
        importers += _IMPORTS_TORCH.search(text) is not None
        if any(sign in text for sign in _SIGNS) or importers > count * _SHARE_OF_IMPORTERS:
            return True
    return False


def exports_of(path: Path) -> bytes | None:
    """The part of a file that holds all the names that `import *` takes from it, if any does."""
    try:
        source = path.read_bytes()
    except OSError:
        return None
    _, marker, listed = source.partition(b"\n__all__ = [")
    if marker and source.count(b"__all__") == 1:
        return listed
    return None if b"import *" in source else source


def find_in(folders: Iterable[Path], name: str, suffixes: Sequence[str]) -> Path | None:
    parts = name.split(".")
    for folder in folders:
        base = folder.joinpath(*parts)
        for suffix in suffixes:
            for candidate in base / f"__init__{suffix}", base.parent / f"{parts[-1]}{suffix}":
                if candidate.is_file():
                    return candidate
    return None


def search_path_finder(project: Sequence[Path], installed: Sequence[Path]) -> Finder:
    """Find modules as mypy does, in the project's folders and then the installed ones."""

    def find(name: str) -> Location | None:
        for folders in project, installed:
            if (path := find_in(folders, name, (".pyi", ".py"))) is not None:
                return Location(path, installed=folders is installed)
        return None

    return find


# The stubs describe this very copy of the package, wherever another may lie.
_find_own = search_path_finder([], [Path(__file__).parents[3]])
