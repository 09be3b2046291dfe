"""Reading what the recorded processes have saved."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gradtyped.checker.api import Seen, SeenArray, SeenCall, SeenFile, SeenGroup


def read(folder: Path, paths: Sequence[Path]) -> dict[Path, SeenFile]:
    """`paths` are the watched files, in their order. Those that never ran are left out."""
    found: dict[Path, SeenFile] = {}
    for saved in sorted(folder.glob("*.json")):
        entry = json.loads(saved.read_text("utf-8"))
        file = found.setdefault(paths[entry["file"]], SeenFile())
        position = int(entry["place"])
        if entry.get("scripted"):
            file.scripted.add(position)
        else:
            values = {name: _seen(value) for name, value in entry["values"].items()}
            file.calls.setdefault(position, []).append(SeenCall(values, entry["sizes"]))
    return found


def _seen(description: Any) -> Seen:
    match description:
        case ["torch" | "numpy" as library, dtype, shape]:
            return SeenArray(library == "numpy", dtype, tuple(shape))
        case [kind, parts, _]:
            return SeenGroup(kind, tuple(map(_seen, parts)))
    assert isinstance(description, int | str | None)
    return description
