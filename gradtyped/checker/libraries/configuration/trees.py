"""A configuration as plain dicts and lists, whose leaves are the interpreter's values."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from types import NoneType
from typing import Any, TypeAlias

from gradtyped.checker.interpreter import iteration
from gradtyped.checker.sizes.dims import MAX_COEFFICIENT, Dim, Stated
from gradtyped.checker.state.records import Option
from gradtyped.checker.state.run import Run
from gradtyped.checker.values.core import (
    OTHER_KEYWORDS,
    REQUIRED_OPTION,
    Dict,
    List,
    Repeat,
    Unknown,
    Value,
)
from gradtyped.checker.values.hints import (
    BuiltinHint,
    Hint,
    MappingHint,
    SequenceHint,
    TupleHint,
    UnionHint,
)

Tree: TypeAlias = Any

# Once aliases and interpolations are spelled out.
MAX_VALUES = 20_000
MAX_DEPTH = 40
TOO_MANY = f"it expands to more than {MAX_VALUES:,} values"
TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep"
_MAX_NAME = 60


class Refused(Exception):
    """Why a configuration is not read."""


class Schema(dict[Any, Tree]):
    """A structured config, which converts each value to the type that its field declares."""

    def __init__(
        self, hints: Mapping[Any, Hint], entries: Mapping[Any, Tree] | None = None
    ) -> None:
        super().__init__({k: conformed(v, hints.get(k)) for k, v in (entries or {}).items()})
        self.hints = hints


def conformed(tree: Tree, hint: Hint | None) -> Tree:
    if isinstance(hint, UnionHint):
        arms = [arm for arm in hint.parts if getattr(arm, "type", 0) is not NoneType]
        return conformed(tree, arms[0]) if len(arms) == 1 else tree
    if isinstance(tree, list) and isinstance(hint, SequenceHint | TupleHint):
        return [conformed(part, one) for part, one in zip(tree, cycle(hint.parts or (None,)))]
    if isinstance(tree, dict) and isinstance(hint, MappingHint):
        return {key: conformed(part, hint.parts[0]) for key, part in tree.items()}
    if not isinstance(hint, BuiltinHint) or tree is None or isinstance(tree, Unknown):
        return tree
    kind = int if isinstance(tree, Dim) else type(tree)
    if kind is str and (tree == "???" or (is_interpolation(tree) and hint.type is not float)):
        return tree
    if kind is hint.type:
        return tree
    return Dim.unknown(minimum=None) if hint.type is int else Unknown(type=hint.type)


def stated(value: Value, name: str, path: Path | None, line: int) -> Value:
    """An int remembers where it was given, for the note on an error that it takes part in."""
    if type(value) is not int or path is None:
        return value
    if abs(value) > MAX_COEFFICIENT:
        return Dim.unknown(minimum=None)
    name = name if name.isprintable() else ascii(name)
    text = f"{name[-_MAX_NAME:]}={value}"
    return Dim.of(value).stated_by(frozenset({Stated(path, line, text)}))


def offered(run: Run, name: str, default: Value, others: Mapping[Any, tuple[str, ...]]) -> Value:
    """An option's value in this run. The others that it can have are noted, to be tried in turn."""
    if run.given.option is not None:
        return run.given.option.value if run.given.option.name == name else default
    run.seen.options += (Option(name, v, words) for v, words in others.items() if v != default)
    return default


def with_choices(run: Run, tree: Tree, name: str = "") -> Tree:
    """A file's flags and strings are options too."""
    if isinstance(tree, dict):
        prefix = f"{name}." if name else ""
        return {key: with_choices(run, part, f"{prefix}{key}") for key, part in tree.items()}
    if isinstance(tree, bool | str):
        return offered(run, name, tree, {not tree if isinstance(tree, bool) else ...: ()})
    return tree


def required(name: str | None = None) -> Unknown:
    """An option that each run must be given."""
    value = Unknown(name)
    value.owner = REQUIRED_OPTION
    return value


def to_value(run: Run, tree: Tree) -> Value:
    if isinstance(tree, dict):
        return Dict(run.heap, {key: to_value(run, part) for key, part in tree.items()})
    if not isinstance(tree, list):
        return tree
    if len(tree) > iteration.MAX_ITEMS:
        return List(run.heap, (Repeat((Unknown(),), Dim.of(len(tree))),))
    return List(run.heap, tuple(to_value(run, part) for part in tree))


def merged(base: Tree, over: Tree) -> Tree:
    """As OmegaConf merges: dicts key by key, and `???` leaves a value as it is."""
    if isinstance(over, str) and over == "???":
        return base
    if isinstance(over, dict) and (isinstance(base, Unknown) or is_interpolation(base)):
        base = {OTHER_KEYWORDS: Unknown()}
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    hints = {**getattr(base, "hints", {}), **getattr(over, "hints", {})}
    if OTHER_KEYWORDS in over:
        base = {}
    tree = base | {key: merged(base[key], v) if key in base else v for key, v in over.items()}
    return Schema(hints, tree) if hints else tree


def nested(key: str, tree: Tree) -> Tree:
    """The tree under a dotted key."""
    for part in reversed(key.split(".") if key else ()):
        tree = {part: tree}
    return tree


def is_interpolation(value: Value) -> bool:
    return isinstance(value, str) and "${" in value
