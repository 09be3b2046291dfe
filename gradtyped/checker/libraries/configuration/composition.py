"""Hydra's defaults list: which files make up a config, under which keys, and in what order."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from copy import copy
from functools import reduce
from pathlib import Path

from gradtyped.checker.libraries.configuration import files, formats
from gradtyped.checker.libraries.configuration.trees import (
    MAX_DEPTH,
    Refused,
    Tree,
    is_interpolation,
    merged,
    nested,
    with_choices,
)
from gradtyped.checker.operators.op import Undetermined
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import Unknown

MAX_FILES = 100
# With a config's name, the fact that holds the tree that the code has stored, and its package.
STORED = "stored"

_SELF = "_self_"
# Hydra stops looking for it at the first line of another kind, even a comment.
_HEADER = re.compile(rb"(?:\s|#[ \t]*@[^\r\n]*+)*?#[ \t]*@package[ \t]+([\w.]+)")
_ENTRY = re.compile(r"(override |optional )*+([^@\s]+)(?:@(\S*))?")


class Composition:
    """Raises `Undetermined` if any part is unknown, since that part could change all the rest."""

    def __init__(self, run: Run, folder: Path | None, choices: Mapping[str, str | None]) -> None:
        self.run = run
        self.folder = folder
        # By group, and package if it is not the group's own.
        self.choices: dict[str, Tree] = dict(choices)
        self._files = 0

    def of(self, name: str) -> Tree:
        parts = list(self._parts(name.removesuffix(".yaml"), None, 0))
        tree: Tree = reduce(merged, reversed(parts), {})
        tree.pop("hydra", None)
        return tree

    def _parts(self, name: str, package: str | None, depth: int, usual: str = "") -> Iterator[Tree]:
        """Last first, so that an `override` is met before the choice that it replaces."""
        self._files += 1
        if self._files > MAX_FILES or depth > MAX_DEPTH:
            raise Refused(f"its defaults list is circular or takes more than {MAX_FILES} files")
        body, header = self._load(name)
        group = posixpath.dirname(name)
        if package is None:
            usual = usual if depth else group.replace("/", ".")
            package = usual if header is None else _absolute(header, group)
        listed = body.pop("defaults", [])
        if not isinstance(listed, list) or package.count(".") > MAX_DEPTH:
            raise Undetermined
        for entry in reversed(listed if _SELF in listed else [*listed, _SELF]):
            if entry == _SELF:
                yield nested(package, body)
            else:
                yield from self._entry(entry, group, package, depth + 1)

    def _entry(self, entry: Tree, group: str, package: str, depth: int) -> Iterator[Tree]:
        is_choice = isinstance(entry, dict) and len(entry) == 1
        key, choice = next(iter(entry.items())) if is_choice else (entry, None)
        match = _ENTRY.fullmatch(key) if isinstance(key, str) else None
        if match is None or is_interpolation(key):
            raise Undetermined
        path = posixpath.join(group, match[2]).lstrip("/")
        if path.split("/")[0] == "hydra":
            return
        own_group = match[2] if is_choice else posixpath.dirname(match[2])
        usual = _joined(package, own_group.strip("/").replace("/", "."))
        given = None if match[3] is None else _absolute(_joined(package, match[3]), path)
        if not is_choice:
            yield from self._parts(path.removesuffix(".yaml"), given, depth, usual)
            return
        final = usual if given is None else given
        label = path if final == path.replace("/", ".") else f"{path}@{final}"
        choice = self.choices.setdefault(label, choice)
        if key.startswith("override ") or choice is None:
            return
        for option in reversed(choice if isinstance(choice, list) else [choice]):
            option = str(option.constant) if isinstance(option, Dim) else option
            if not isinstance(option, str) or is_interpolation(option):
                raise Undetermined
            name = posixpath.join(path, option.removesuffix(".yaml"))
            if "optional " not in key or self.exists(name):
                yield from self._parts(name, given, depth, usual)

    def exists(self, name: str) -> bool:
        is_file = self.folder and files.look_at(self.run, self.folder / f"{name}.yaml").exists
        return bool(is_file) or (name, STORED) in self.run.facts.store

    def _load(self, name: str) -> tuple[dict[object, Tree], str | None]:
        path = self.folder and self.folder / f"{name}.yaml"
        if path and (file := files.look_at(self.run, path)).exists:
            tree = with_choices(self.run, files.read_tree(self.run, path, formats.parse_yaml))
            header = _HEADER.match(file.content or b"")
            package = header[1].decode() if header else None
        else:
            stored = self.run.facts.store.get((name, STORED))
            tree, package = (stored.tree, stored.package) if stored else (Unknown(), None)
        if not isinstance(tree, dict | None):
            raise Undetermined
        return copy({} if tree is None else tree), package


class Stored:
    """What `ConfigStore.store` was given."""

    def __init__(self, tree: Tree, package: str | None) -> None:
        self.tree = tree
        self.package = package


def _joined(*packages: str) -> str:
    return ".".join(part for part in packages if part not in ("", "_here_"))


def _absolute(package: str, group: str) -> str:
    if "_name_" in package:
        raise Undetermined
    return package.replace("_group_", group.replace("/", ".")).rpartition("_global_")[2].strip(".")
