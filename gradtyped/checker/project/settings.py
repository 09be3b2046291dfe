"""The `[tool.gradtyped]` table of `pyproject.toml`."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gradtyped.checker.project.errors import Unreadable, UsageError
from gradtyped.checker.source.loader import UNREADABLE
from gradtyped.checker.state.use import DEVICES, PRECISIONS, Targets

_KEYS = ("devices", "entries", "precisions", "stubs")
_ENTRY_FORM = "MODULE:EXPRESSION, such as 'model:Net()(torch.zeros(2, 8))'"


class Settings(NamedTuple):
    file: Path | None = None
    stub_folders: tuple[Path, ...] = ()
    entries: tuple[str, ...] = ()
    targets: Targets = Targets()


def folders_upward(start: Path) -> Iterator[Path]:
    """Where settings are looked for: from `start` up to the root of its repository."""
    for folder in start, *start.parents:
        yield folder
        if (folder / ".git").exists() or (folder / ".hg").exists():
            return


def tool_table(file: Path, tool: str) -> dict[str, Any] | None:
    if not file.is_file():
        return None
    import tomllib  # Here, since a quick check of one file may have no settings to read.

    try:
        # Editors on Windows put a byte-order mark first, which TOML does not allow.
        tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})
    except (OSError, ValueError) as error:
        raise UsageError(f"{file}: {error}") from None
    table = tools.get(tool) if isinstance(tools, dict) else tools
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{file}: [tool.{tool}] must be a table")
    return table


def read_settings(*starts: Path) -> Settings:
    """From the nearest `pyproject.toml` that has the table."""
    for folder in dict.fromkeys(folder for start in starts for folder in folders_upward(start)):
        file = folder / "pyproject.toml"
        if (table := tool_table(file, "gradtyped")) is None:
            continue
        if unknown := sorted(table.keys() - set(_KEYS)):
            raise UsageError(
                f"{file}: [tool.gradtyped] has no {unknown[0]!r}, only {_listed(_KEYS)}"
            )
        stubs = _texts(table, "stubs", f"{file}: 'stubs' must be a folder, or a list of folders")
        entries = _texts(table, "entries", f"{file}: 'entries' must be a list of {_ENTRY_FORM}")
        devices = _choices(file, table, "devices", DEVICES)
        targets = Targets(devices or DEVICES, _choices(file, table, "precisions", PRECISIONS))
        return Settings(file, tuple(_stub_folder(file, name) for name in stubs), entries, targets)
    return Settings()


def split_entry(text: str) -> tuple[str, str]:
    """Its module and its expression. The expression is parsed, and never run."""
    module, _, expression = (part.strip() for part in text.partition(":"))
    if not expression or not all(part.isidentifier() for part in module.split(".")):
        raise UsageError(f"the entry {text!r} is not {_ENTRY_FORM}")
    try:
        ast.parse(expression, mode="eval")
    except UNREADABLE as error:
        cause = Unreadable(Path(), error).cause
        raise UsageError(f"the entry {text!r} has no Python expression: {cause}") from None
    return module, expression


def _texts(table: dict[str, Any], key: str, complaint: str) -> tuple[str, ...]:
    value = table.get(key, [])
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) and text for text in texts):
        raise UsageError(complaint)
    return tuple(texts)


def _choices(
    file: Path, table: dict[str, Any], key: str, allowed: tuple[str, ...]
) -> tuple[str, ...] | None:
    complaint = f"{file}: {key!r} must be a list of any of {_listed(allowed)}"
    if not set(texts := _texts(table, key, complaint)) <= set(allowed):
        raise UsageError(complaint)
    return texts if key in table else None


def _listed(words: tuple[str, ...]) -> str:
    return f"{', '.join(map(repr, words[:-1]))} and {words[-1]!r}"


def _stub_folder(file: Path, name: str) -> Path:
    folder = file.parent / name
    if not folder.is_dir():
        raise UsageError(f"{file}: the stubs folder {folder} does not exist")
    for stub in folder.rglob("*.pyi"):
        try:
            ast.parse(stub.read_bytes())
        except UNREADABLE as error:
            raise UsageError(f"the stub {stub} cannot be read: {error}") from None
    return folder
