"""A checker for each search, since two folders of scripts may both have a `model.py`."""

import ast
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from gradtyped.checker.project.file import File
from gradtyped.checker.project.layout import Search
from gradtyped.checker.project.resolver import Resolver
from gradtyped.checker.project.settings import Settings
from gradtyped.checker.source.data import read_data
from gradtyped.checker.source.examples import Examples
from gradtyped.checker.source.loader import UNREADABLE
from gradtyped.checker.source.module import Module
from gradtyped.checker.uses.checker import Checker

Reader = Callable[[Path], str]


class Neighbours:
    """Finds the files that hold a word, and notes those that it gave. None marks their end."""

    def __init__(self, resolver: Resolver, search: Search) -> None:
        self._resolver = resolver
        self._search = search
        self.given: dict[str, dict[Path | None, None]] = {}

    def __call__(self, word: str) -> Iterator[tuple[str, Path]]:
        given = self.given.setdefault(word, {})
        for name, path in self._resolver.files_holding(self._search, word):
            given[path] = None
            yield name, path
        given[None] = None


class Checkers:
    def __init__(
        self,
        resolver: Resolver,
        settings: Settings,
        buffers: Mapping[Path, str],
        observe: bool,
        expressions: Mapping[Path, Sequence[str]],
        folder: Path,
        examples: Mapping[Path, Examples],
    ) -> None:
        self.blocks_before = sys.getallocatedblocks()
        self._examples = examples
        self._folder = folder
        self._resolver = resolver
        self._settings = settings
        self._buffers = buffers
        self._observe = observe
        self._expressions = expressions
        self._by_search: dict[Search, Checker] = {}
        self.neighbours: dict[Search, Neighbours] = {}

    def of(self, search: Search) -> Checker:
        if search not in self._by_search:
            self.neighbours[search] = Neighbours(self._resolver, search)
            self._by_search[search] = Checker(
                self._resolver.imports(search),
                self._settings.stub_folders,
                observe=self._observe,
                buffers=self._buffers,
                versions=self._resolver.environment.version_of,
                neighbours=self.neighbours[search],
                expressions=self._expressions,
                folder=self._folder,
                examples=self._examples,
                targets=self._settings.targets,
            )
        return self._by_search[search]

    def unreadable(self, file: File | None = None) -> list[tuple[Path, BaseException]]:
        found = {}
        for search in [file.search] if file else self._by_search:
            errors = self._by_search[search].loader.unreadable
            if file and errors:
                sought = {name for module in file.used_modules() for name in module.sought}
                errors = {name: error for name, error in errors.items() if name in sought}
            for name, error in errors.items():
                location = self._resolver.imports(search)(name)
                if location is not None and not location.installed:
                    found[location.path] = error
        return [(path, found[path]) for path in sorted(found)]

    @contextmanager
    def replacing(self, path: Path, text: str) -> Iterator[None]:
        """If the block parses a file's new text, its old modules and their users are forgotten."""
        before = {
            checker: {
                module
                for module in checker.loader.modules
                if module.is_project and module.path.resolve() == path and module.text != text
            }
            for checker in self._by_search.values()
        }
        yield
        for checker, modules in before.items():
            _forget_with_users(checker, modules)

    def refresh(self, read: Reader, installed: bool) -> bool:
        """False if that is not enough: a stub has changed, or an import has become readable."""
        if any(_parses(read, path) for path, _ in self.unreadable()):
            return False
        for checker in self._by_search.values():
            modules = (
                module for module in checker.loader.modules if installed or module.is_project
            )
            changed = {module for module in modules if _has_changed(read, module)}
            if any(module.is_stub for module in changed):
                return False
            _forget_with_users(checker, changed)
        return True


def _forget_with_users(checker: Checker, changed: set[Module]) -> None:
    """A stub that calls back into a module, as `Sequential` does, keeps nothing of it."""
    if not changed:
        return
    own = [module for module in checker.loader.modules if not module.is_stub]
    while users := {m for m in own if m not in changed and not m.uses.isdisjoint(changed)}:
        changed |= users
    checker.forget(changed)


def _has_changed(read: Reader, module: Module) -> bool:
    if any(read_data(path).digest != digest for path, digest in module.data.items()):
        return True
    try:
        return read(module.path) != module.text
    except UNREADABLE:
        return True


def _parses(read: Reader, path: Path) -> bool:
    try:
        ast.parse(read(path))
    except UNREADABLE:
        return False
    return True
