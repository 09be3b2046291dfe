"""A project: what the command line, the language server and the mypy plugin all check through."""

from __future__ import annotations

import copy
import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gradtyped.checker.project import memory, overrides
from gradtyped.checker.project.errors import OtherLanguage, Unreadable, UsageError
from gradtyped.checker.project.mypy_settings import MypySettings, Section, read_mypy_settings
from gradtyped.checker.project.record import RECORD_FILE, Record
from gradtyped.checker.project.resolver import Resolver
from gradtyped.checker.project.selection import configured_paths, select
from gradtyped.checker.project.settings import folders_upward, read_settings, split_entry
from gradtyped.checker.source.examples import Examples, gist
from gradtyped.checker.source.loader import UNREADABLE

if TYPE_CHECKING:
    from gradtyped.checker.project.checkers import Checkers
    from gradtyped.checker.project.file import File
    from gradtyped.checker.project.notebooks import Notebook


class Entry(NamedTuple):
    """An expression that the user names, to be checked in the module at `path`."""

    path: Path
    module: str
    expression: str


class Project:
    """Raises `UsageError` for a path or a setting that cannot be used.

    Settings and relative paths are taken from `folder`, by default the current one. `codes` is the
    command line's `enable_error_code` and `disable_error_code`. `buffers` holds the text of unsaved
    files by resolved path, and `observe` keeps the types that `File.labels` shows. `record`
    stands in for the project's own.
    """

    def __init__(
        self,
        paths: Iterable[Path] = (),
        *,
        folder: Path | None = None,
        python: str | None = None,
        mypy: MypySettings | None = None,
        codes: Section | None = None,
        entries: Iterable[str] = (),
        buffers: dict[Path, str] | None = None,
        observe: bool = False,
        record: Record | None = None,
    ) -> None:
        self.folder = Path(os.path.abspath(folder or Path.cwd()))
        self.mypy = mypy or read_mypy_settings(self.folder)
        beside_mypy = [self.mypy.file.parent] if mypy and self.mypy.file else []
        self.settings = read_settings(self.folder, *beside_mypy)
        self._paths, self._python, self.observes = list(paths), python, observe
        self._buffers = {} if buffers is None else buffers
        # As in mypy, the command line adds to the general section, where enabling wins.
        self._general = {**self.mypy.general}
        for key, names in (codes or {}).items():
            if names:  # Otherwise an editor would not share the command's cache.
                self._general[key] = [*self._general.get(key, ()), *names]
        places = (folder / RECORD_FILE for folder in folders_upward(self.folder))
        home = self.settings.file.parent if self.settings.file else self.folder
        self.record_file = next(filter(Path.is_file, places), home / RECORD_FILE)
        self._record, self._is_record_given = record, record is not None
        self._record_stamp: object = None
        self._start_over()
        self.given_entries = list(dict.fromkeys(map(self._entry, entries)))
        configured = map(self._entry, self.settings.entries)
        self.entries = list(dict.fromkeys((*configured, *self.given_entries)))
        # What `files` has passed over, with the reason.
        self.skipped: dict[Path, str] = {}

    def files(self) -> Iterator[File | Unreadable]:
        for path in self.selected():
            try:
                yield self.open(path)
            except Unreadable as error:
                if not self.passes_over(error):
                    yield error

    def selected(self) -> list[Path]:
        """The files of `paths`, or else the configured ones, or else all in the folder.

        An entry adds its file, except that `paths` narrow down the configured entries too.
        """
        paths = self._paths or [*configured_paths(self.mypy, self.folder, self.resolver.imports())]
        files, self.skipped = select(paths or [Path()], self.folder, self.resolver.walker)
        for path, _, _ in self.given_entries if self._paths else self.entries:
            if not any(self.is_same(path, file) for file in files):
                files.append(path)
                self.skipped.pop(path, None)
        return files

    def passes_over(self, error: Unreadable) -> bool:
        """A notebook in another language is `skipped`, unless it was asked for by name."""
        if isinstance(error.error, OtherLanguage) and error.path not in self._paths:
            self.skipped[error.path] = error.cause
        return error.path in self.skipped

    def open(self, path: Path, *, cells: Sequence[str | None] | None = None) -> File:
        """Raises `Unreadable`. `cells` stand in for a notebook's file."""
        try:
            return self._open(path, *self.source(path, cells))
        except UNREADABLE as error:
            raise Unreadable(path, error) from error

    def source(
        self, path: Path, cells: Sequence[str | None] | None = None
    ) -> tuple[str, Notebook | None]:
        """The code of a Python file or a notebook."""
        if cells is None and path.suffix != ".ipynb":
            return self.read(path), None
        from gradtyped.checker.project import notebooks

        if cells is None:
            cells = notebooks.read_cells(self.resolver.absolute(path).read_bytes())
        notebook = notebooks.join_cells(cells)
        return notebook.text, notebook

    def read(self, path: Path) -> str:
        file = self.resolver.absolute(path)
        text = self._buffers.get(file.resolve()) if self._buffers else None
        return decode_source(file.read_bytes()) if text is None else text

    def edit(self, path: Path, text: str) -> None:
        """Let an editor's text stand in for a file, unless it is `Unreadable`."""
        key = self.resolver.absolute(path).resolve()
        if self._buffers.get(key) == text:
            return
        with self._checkers.replacing(key, text):
            try:
                self._open(path, text)
            except UNREADABLE as error:
                raise Unreadable(path, error) from error
        self._buffers[key] = text
        if key in self.examples:
            self._follow_the_record()

    def draft(self) -> Project:
        """A copy in which edits can be tried. It does not observe."""
        other = copy.copy(self)
        other._buffers, other.observes = dict(self._buffers), False
        vars(other).pop("_checkers", None)
        vars(other).pop("examples", None)
        return other

    def refresh(self, *, installed: bool = True) -> None:
        """Drop what was worked out from files that have changed. Files must be opened again."""
        self.resolver.layout.forget()
        self._follow_the_record()
        if self.resolver.listings.have_changed() or not self._checkers.refresh(
            self.read, installed
        ):
            self._start_over()

    @property
    def record(self) -> Record | None:
        """What `gradtyped record` has written. Raises `UsageError`."""
        if not self._is_record_given:
            status = self.record_file.stat() if self.record_file.is_file() else None
            stamp = status and (status.st_mtime_ns, status.st_size)
            if stamp != self._record_stamp:
                self._record = Record.load(self.record_file) if stamp else None
                self._record_stamp = stamp
        return self._record

    @cached_property
    def examples(self) -> dict[Path, Examples]:
        """What the record says of the code as it is now."""
        return record.examples(self.read) if (record := self.record) else {}

    def _follow_the_record(self) -> None:
        """An edit mostly just moves its entries to other lines, which keeps all results."""
        old = vars(self).pop("examples", {})
        if gist(self.examples) == gist(old):
            old.update(self.examples)
            self.examples = old
        else:
            vars(self).pop("_checkers", None)

    def bound_memory(self, share: int = 1) -> None:
        """Start afresh if the checks so far hold too much for one of `share` processes."""
        if memory.has_outgrown(self._checkers.blocks_before, max(share, 1)):
            del self._checkers
            gc.collect()

    def unreadable_imports(self, file: File | None = None) -> list[Unreadable]:
        """The project's modules that a file, or any check so far, needed and could not parse."""
        return [Unreadable(self.shown(p), error) for p, error in self._checkers.unreadable(file)]

    def settings_of(self, path: Path) -> tuple[list[Section], set[str]]:
        """The sections of mypy's settings that hold for a file, and what is `silenced` in it."""
        if not self.mypy.overrides:
            return [self._general], set()
        file = self.resolver.absolute(path)
        name = overrides.mypy_name(file, self.mypy, [*self.resolver.mypy_path, self.folder])
        return [self._general, *overrides.sections_for(self.mypy, name)], self.silenced(file, name)

    def silenced(self, path: Path, name: str) -> set[str]:
        """The codes that overrides hide in a file, besides those for mypy's `name` of it."""
        return overrides.silenced_by_path(self.mypy, name, self.shown(path))

    def is_same(self, path: Path, other: Path) -> bool:
        return self.resolver.absolute(path).resolve() == self.resolver.absolute(other).resolve()

    def _start_over(self) -> None:
        self.resolver = Resolver(self.folder, self._paths, self.mypy, self._python)
        vars(self).pop("_checkers", None)

    @cached_property
    def _checkers(self) -> Checkers:
        # Here, since mypy with a warm cache needs no checker.
        from gradtyped.checker.project.checkers import Checkers

        expressions: dict[Path, list[str]] = {}
        for path, _, expression in self.entries:
            expressions.setdefault(self.resolver.absolute(path).resolve(), []).append(expression)
        return Checkers(
            self.resolver,
            self.settings,
            self._buffers,
            self.observes,
            expressions,
            self.folder,
            self.examples,
        )

    def _open(self, path: Path, text: str, notebook: Notebook | None = None) -> File:
        from gradtyped.checker.project.file import File
        from gradtyped.checker.project.suppression import Suppression

        file = self.resolver.absolute(path)
        name, search = self.resolver.layout.place(file, text)
        module = self._checkers.of(search).open(name, file, text)
        module.cell_starts = notebook.cell_starts if notebook else ()
        suppression = Suppression(module, *self.settings_of(file))
        return File(path, module, self._checkers, search, suppression, notebook)

    def _entry(self, text: str) -> Entry:
        module, expression = split_entry(text)
        # A file that is named on the command line goes before any other of that name.
        named = (self.resolver.absolute(path) for path in sorted(self._paths))
        beside = (self.resolver.layout.place(path, "")[1] for path in named if path.is_file())
        for search in *beside, None:
            if location := self.resolver.imports(search)(module):
                source = location.path.with_suffix(".py")  # A stub may stand for it in imports.
                if location.installed or not source.is_file():
                    raise UsageError(
                        f"the entry {text!r} names {module}, which is not source of this project: "
                        "name a module of your own that imports it"
                    )
                return Entry(self.shown(source), module, expression)
        raise UsageError(f"the entry {text!r} names the module {module}, which cannot be found")

    def shown(self, path: Path) -> Path:
        file = self.resolver.absolute(path)
        return file.relative_to(self.folder) if file.is_relative_to(self.folder) else file
