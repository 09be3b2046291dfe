"""A parsed module."""

from __future__ import annotations

import ast
import enum
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gradtyped.checker.source.bindings import Bindings, Exports, listed_exports
from gradtyped.checker.source.parsing import parse
from gradtyped.checker.source.syntax import Index

TRUE_PRECISIONS = 64, "64", "64-true", "16-true", "bf16-true"


class Provenance(enum.Enum):
    PROJECT = enum.auto()
    INSTALLED = enum.auto()
    STUB = enum.auto()  # Describes other code; an error in it belongs to its caller.


class Module:
    def __init__(self, name: str, path: Path, text: str, provenance: Provenance) -> None:
        self.name = name
        self.path = path
        self.text = text
        self.provenance = provenance
        self.is_stub = provenance is Provenance.STUB
        self.is_project = provenance is Provenance.PROJECT
        self.is_overlay = self.is_stub and path.parent.name == "overlays"
        # Whether it is part of a library of ready-made models, which its overlay says.
        self.has_presets = False
        self._parsed = parse(path, text, (name, provenance))
        self.tree = self._parsed.tree
        self.members: dict[str, object] = {}
        # The texts that its checks have looked for all over the project.
        self.asked_users: set[str] = set()
        # The modules that names here, and the calls of runs that began here, have led to. A helper
        # does not use the classes that it is handed, or else all its callers would use each other.
        self.uses: set[Module] = set()
        # The imports that were looked for and not loaded.
        self.sought: set[str] = set()
        # The digest of each data file that its checks have read, or have looked for.
        self.data: dict[Path, str] = {}
        # The members that depend on options or on a data file, and their values by default.
        self.configured: set[str] = set()
        self.by_default: dict[str, object] | None = None
        # For a notebook, the line of `text` at which each of its cells starts.
        self.cell_starts: Sequence[int] = ()

    def cell_and_line(self, line: int) -> tuple[int | None, int]:
        """Where the user sees this line of `text`. Only a notebook has cells; both count from 1."""
        cell = bisect_right(self.cell_starts, line)
        return (cell, line - self.cell_starts[cell - 1] + 1) if cell else (None, line)

    def place(self, line: int) -> str:
        """A line of this module, as a message names it."""
        cell, line = self.cell_and_line(line)
        return f"line {line}" if cell is None else f"line {line} of cell {cell}"

    @cached_property
    def bindings(self) -> Bindings:
        return self._parsed.bindings

    def exports(self, name: str) -> bool | None:
        """Whether `import *` takes the name, if it is here. None if `__all__` may grow by it."""
        if self._exports is None:
            return not name.startswith("_")
        # A decorator that registers a definition often adds it to `__all__`.
        statements = self.bindings.by_name.get(name, ())
        is_decorated = any(getattr(statement, "decorator_list", None) for statement in statements)
        is_open = is_decorated or not self._exports.is_complete
        return name in self._exports.names or (None if is_open else False)

    @cached_property
    def _exports(self) -> Exports | None:
        return listed_exports(self.tree) if "__all__" in self.text else None

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def index(self) -> Index:
        return self._parsed.index

    @cached_property
    def rebound_globals(self) -> frozenset[str]:
        """Names that a function can change at any time."""
        # A module that is only passed through, as a package's exports are, needs no index.
        if self.is_stub or not ("global" in self.text or "exec" in self.text):
            return frozenset()
        rebound = set(self.index.whole.declared_global)
        if self.index.rewrites_globals:
            bound = self.bindings.by_name.items()
            rebound |= {
                n for n, (first, *_) in bound if isinstance(first, ast.Assign | ast.AnnAssign)
            }
        return frozenset(rebound)

    @cached_property
    def defined_names(self) -> frozenset[str]:
        """Those that an overlay binds, other than by an import from outside `_libraries`."""
        return frozenset(
            name
            for name, (first, *_) in self.bindings.by_name.items()
            if not isinstance(first, ast.Import | ast.ImportFrom)
            or (getattr(first, "module", None) or "").startswith("_libraries.")
        )

    def setting(self, name: str) -> Any:
        """The literal that an overlay gives to one of its own settings."""
        return ast.literal_eval(getattr(self.bindings.only(name), "value", ""))

    def subclasses(self, name: str) -> list[ast.ClassDef]:
        """The classes at its top level that derive from a class of this name."""
        found = list(self._classes_by_base.get(name, ()))
        for node in found:
            found += [
                child for child in self._classes_by_base.get(node.name, ()) if child not in found
            ]
        return found

    @cached_property
    def _classes_by_base(self) -> dict[str, list[ast.ClassDef]]:
        found: dict[str, list[ast.ClassDef]] = {}
        for node in self.tree.body:
            if isinstance(node, ast.ClassDef):
                for base in node.bases:
                    found.setdefault(getattr(base, "attr", getattr(base, "id", "")), []).append(
                        node
                    )
        return found

    @property
    def is_a_test(self) -> bool:
        """By the names that pytest and unittest look for."""
        return self.path.stem.startswith(("test_", "conftest")) or self.path.stem.endswith("_test")

    @property
    def is_lazy(self) -> bool:
        """Whether it is a package that imports its parts on demand, because they are many."""
        return self.path.stem == "__init__" and "TYPE_CHECKING" in self.bindings.by_name

    @cached_property
    def changed_defaults(self) -> frozenset[str]:
        """A library puts them back."""
        return self.index.changed_defaults if self.is_project else frozenset()

    @cached_property
    def has_true_precision(self) -> bool:
        """Under such a precision, Lightning changes the default dtype."""
        given = self._values_of("precision")
        return any(getattr(value, "value", None) in TRUE_PRECISIONS for value in given)

    @cached_property
    def trains_on_the_cpu(self) -> bool:
        """Whether it tells Lightning of no other accelerator."""
        given = [ast.unparse(value) for value in self._values_of("accelerator")]
        return bool(given) and all(t == "'cpu'" or t.endswith("CPUAccelerator()") for t in given)

    def _values_of(self, keyword: str) -> list[ast.expr]:
        nodes = ast.walk(self.tree) if self.is_project and keyword in self.text else ()
        return [n.value for n in nodes if isinstance(n, ast.keyword) and n.arg == keyword]

    def absolute(self, statement: ast.ImportFrom) -> str:
        """The module that a `from` import names."""
        if not statement.level:
            return statement.module or ""
        parts = self.name.split(".")
        levels_up = statement.level - (self.path.stem == "__init__")
        return ".".join(filter(None, [*parts[: max(len(parts) - levels_up, 0)], statement.module]))
