"""Deciding which calls to look at, and saving those that show something new.

Each is saved at once, so a crash or a kill loses nothing. Memory and disk stay bounded, since calls
count as alike if the same of their sizes are equal.
"""

from __future__ import annotations

import json
import os
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import cycle, repeat
from typing import Any, NamedTuple

from . import values
from .job import Job

# Of the calls with one outline, so many are looked at, and then one in every `STRIDE`.
FIRST_CALLS, STRIDE = 256, 127
MAX_OUTLINES = 256
# For each function, the kinds of alike calls that are kept, and the calls of each.
MAX_KINDS, CALLS_OF_A_KIND = 128, 4


class Watch:
    """What one process has seen of one function."""

    def __init__(self) -> None:
        self.counts: dict[object, int] = {}
        self.kinds: dict[object, list[object]] = {}
        self.structures: set[object] = set()
        self.has_arrays = self.takes_arrays = self.is_gated = False


class Call(NamedTuple):
    key: str
    values: dict[str, Any]
    sizes: dict[str, int]
    use: dict[str, Any] | None = None


class Recorder:
    def __init__(self, job: Job) -> None:
        self.folder = job.folder
        # Whether a function's next call is to `enter` at all. Asking runs no Python.
        self.gates: dict[str, Callable[[], bool]] = defaultdict(lambda: repeat(True).__next__)
        self._watches: dict[str, Watch] = {}
        self._roles: dict[type, str] = {}

    def enter(self, key: str, *arguments: Any) -> Call | None:
        """Most calls must leave after a glance at their outline."""
        watch = self._watches.get(key) or self._watches.setdefault(key, Watch())
        outline: list[object] = []
        for value in arguments:
            kind = type(value)
            role = self._roles.get(kind) or self._role(kind)
            if role == "array":
                outline += value.ndim, value.dtype
            elif role == "module":
                outline += kind, vars(value).get("training")
            else:
                outline.append(value if kind is bool else kind)
        known: object = tuple(outline)
        if known not in watch.counts and len(watch.counts) >= MAX_OUTLINES:
            known = None
        count = watch.counts[known] = watch.counts.get(known, 0) + 1
        if count == FIRST_CALLS and not watch.takes_arrays:
            # As a dataset's `__getitem__` is: called often, and its outline tells nothing.
            watch.is_gated = True
            self.gates[key] = cycle([False] * (STRIDE - 1) + [watch.has_arrays]).__next__
        is_due = count <= FIRST_CALLS or watch.is_gated or not count % STRIDE
        return _described(key, arguments) if is_due else None

    def leave(self, call: Call, result: object) -> None:
        """A call that raises never comes here: its arguments may be what was wrong."""
        try:
            described = {**call.values, "return": values.described(result)}
        except values.Traced:
            return
        watch = self._watches[call.key]
        shapes = [shape for part in described.values() for shape in values.shapes_in(part)]
        watch.has_arrays |= bool(shapes)
        watch.takes_arrays |= len(shapes) > len([*values.shapes_in(described["return"])])
        sizes = [size for shape in shapes for size in shape]
        structure = tuple(map(values.without_sizes, described.values()))
        known = [1, *sizes, *call.sizes.values()]
        kind = structure, tuple(map(known.index, known)) if shapes else ()
        is_new = structure not in watch.structures and len(watch.structures) < MAX_OUTLINES
        if is_new or kind in watch.kinds or len(watch.kinds) < MAX_KINDS:
            watch.structures.add(structure)
            kept = watch.kinds.setdefault(kind, [])
            if sizes not in kept and len(kept) < CALLS_OF_A_KIND:
                kept.append(sizes)
                # Workers are started anew for each epoch, so their names must not be endless.
                name = f"{digest(kind):x}-{len(kept)}-{digest(sizes) % CALLS_OF_A_KIND}"
                self._save(call.key, name, {"values": described, "sizes": call.sizes})

    def note_scripted(self, key: str) -> None:
        self._save(key, "scripted", {"scripted": True})

    def _role(self, kind: type) -> str:
        is_module = values.is_a(kind, "torch.nn", "Module")
        role = "array" if values.is_array(kind) else "module" if is_module else "other"
        if len(self._roles) < 16 * MAX_OUTLINES:
            self._roles[kind] = role
        return role

    def _save(self, key: str, name: str, content: dict[str, Any]) -> None:
        _, file, place, *_ = key.split()
        path = os.path.join(self.folder, f"{file}-{place}-{name}.json")
        draft = f"{path}.{os.getpid()}-{threading.get_ident()}"
        # The program must go on, even if it outlives the recording and its folder.
        with suppress(OSError):
            with open(draft, "w", encoding="utf-8") as output:
                json.dump({"file": int(file), "place": place, **content}, output)
            os.replace(draft, path)


def _described(key: str, arguments: tuple[Any, ...]) -> Call | None:
    names = [name for name in key.split()[3:] if name[0] != "*"]
    try:
        described = dict(zip(names, map(values.described, arguments), strict=False))
    except values.Traced:
        return None
    sizes = {name: value for name, value in described.items() if type(value) is int}
    if names and described[names[0]] == "Any":
        sizes.update(values.sizes_of(names[0], arguments[0]))
    return Call(key, described, sizes)


def digest(value: object) -> int:
    return zlib.crc32(repr(value).encode())
