"""A parsed module."""

from __future__ import annotations

import ast
import enum
import re
import warnings
from functools import cached_property
from pathlib import Path

from gradtyped.checker.modules.bindings import Bindings

_GLOBAL = re.compile(r"^[ \t]*global[ \t]+([\w, \t]+)", re.MULTILINE)
# `owner.name = ...`, `owner.name += ...`, and the same for an item of it.
_ATTRIBUTE_WRITE = re.compile(r"\.(\w+)(?:\[[^\n=]*\])? *(?:[-+*/|]|//)?=(?!=)")
_LAST_WORD = re.compile(r"\w*$")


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
        with warnings.catch_warnings(action="ignore"):  # Such as invalid escapes in user code.
            self.tree = ast.parse(text, str(path))
        self.members: dict[str, object] = {}
        # The modules that names and calls here have led to.
        self.uses: set[Module] = set()

    @cached_property
    def bindings(self) -> Bindings:
        return Bindings(self.tree.body)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def rebound_globals(self) -> frozenset[str]:
        """Names that a function can change at any time."""
        lists = _GLOBAL.findall(self.text)
        return frozenset(name.strip() for names in lists for name in names.split(","))

    @cached_property
    def attribute_writes(self) -> frozenset[tuple[str, str]]:
        """The (owner, attribute) pairs that are assigned other than through `self`."""
        pairs = set()
        for write in _ATTRIBUTE_WRITE.finditer(self.text):
            if not self.text.endswith(" self", 0, write.start()):
                before = self.text[max(write.start() - 80, 0) : write.start()]
                pairs.add((_LAST_WORD.findall(before)[0], write[1]))
        return frozenset(pair for pair in pairs if pair[0] != "self")

    @cached_property
    def changes_torch_defaults(self) -> bool:
        return not self.is_stub and "set_default_" in self.text

    def absolute(self, statement: ast.ImportFrom) -> str:
        """The module that a `from` import names."""
        if not statement.level:
            return statement.module or ""
        parts = self.name.split(".")
        levels_up = statement.level - (self.path.stem == "__init__")
        return ".".join(filter(None, [*parts[: max(len(parts) - levels_up, 0)], statement.module]))

    def all_uses(self) -> set[Module]:
        found, pending = {self}, [self]
        while pending:
            new = pending.pop().uses - found
            found |= new
            pending += new
        return found
