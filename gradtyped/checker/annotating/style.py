"""How the project formats its code."""

import configparser
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gradtyped.checker.project.settings import folders_upward


class Style(NamedTuple):
    """The defaults are those of ruff and black."""

    width: int = 88
    quote: str = '"'


def style_in(folder: Path) -> Style:
    """From the nearest settings that give a line length."""
    quote = None
    for table in (table for each in folders_upward(folder) for table in _tables(each)):
        formatting = table.get("format")
        if quote is None and isinstance(formatting, dict):
            quote = "'" if formatting.get("quote-style") == "single" else '"'
        for key in "line-length", "line_length", "max-line-length", "max_line_length":
            if str(table.get(key)).isdecimal():
                return Style(int(table[key]), quote or '"')
    return Style(quote=quote or '"')


def _tables(folder: Path) -> Iterator[Mapping[str, Any]]:
    """A formatter's come before a linter's. A file that its own tool refuses says nothing."""
    for name in ".ruff.toml", "ruff.toml", "pyproject.toml":
        with suppress(OSError, ValueError, AttributeError):
            table = tomllib.loads((folder / name).read_text(encoding="utf-8-sig"))
            tools = [table.get("tool", {}).get(tool) for tool in ("ruff", "black", "flake8")]
            yield from (each for each in (table, *tools) if isinstance(each, dict))
    for name in ".flake8", "setup.cfg", "tox.ini":
        parser = configparser.RawConfigParser(inline_comment_prefixes="#;")
        with suppress(ValueError, configparser.Error):
            parser.read(folder / name, encoding="utf-8-sig")
            yield from (parser[tool] for tool in ("flake8", "pycodestyle") if tool in parser)
