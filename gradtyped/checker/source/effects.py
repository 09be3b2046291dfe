"""Which attributes of a class's objects can change after they are built, read from its syntax."""

import ast
from typing import Any, NamedTuple

from gradtyped.checker.source.syntax import EVERY, ITEM, MUTATORS, Index, Path

_CONSTRUCTORS = frozenset({"__init__", "__post_init__"})
_RESIZERS = frozenset(
    {"resize_", "resize_as_", "set_", "squeeze_", "unsqueeze_", "t_", "transpose_"}
)
_KEEP_THE_SHAPE = frozenset({"requires_grad", "grad"})


class Effects(NamedTuple):
    """What code does through `self`: the attributes that it assigns, adds to, calls and names.

    `reaches` holds the assignments inside an attribute, such as ("embed", "weight").
    """

    rebinds: set[str]
    fills: set[str]
    calls: set[str]
    mentions: set[str]
    reaches: set[Path]


def by_method(node: ast.ClassDef, index: Index) -> list[tuple[str, Effects]]:
    defs = (n for n in node.body if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
    return [(method.name, _of_method(method, index)) for method in defs]


def combined(methods: list[tuple[str, Effects]]) -> Effects:
    columns: Any = zip(
        Effects(set(), set(), set(), set(), set()), *(e for _, e in methods), strict=True
    )
    return Effects(*(set().union(*column) for column in columns))


def helpers_of(start: str, methods: list[tuple[str, Effects]]) -> set[str]:
    """The method, and the others that it may call or hand on. `forward` helps no other."""
    reached = {start}
    while True:
        used = combined([method for method in methods if method[0] in reached])
        if not (new := (used.calls | used.mentions) - reached - {"forward"}):
            return reached
        reached |= new


def after_construction(
    methods: list[tuple[str, Effects]], called_outside: frozenset[str]
) -> Effects:
    """The effects of all methods but the constructors and the helpers that only they call."""
    early, escaped = set(_CONSTRUCTORS), combined(methods).mentions | called_outside
    while True:
        later = combined([method for method in methods if method[0] not in early])
        helpers = combined([method for method in methods if method[0] in early]).calls
        if not (new := helpers - later.calls - escaped - early):
            return later
        early |= new


def _of_method(method: ast.FunctionDef | ast.AsyncFunctionDef, index: Index) -> Effects:
    receiver = next((arg.arg for arg in (*method.args.posonlyargs, *method.args.args)), "self")
    syntax = index.of(method)
    reads, calls, writes = (
        [path[1:] for path in paths if path[0] == receiver and len(path) > 1]
        for paths in (syntax.reads, syntax.calls, syntax.writes)
    )
    named = {path[0] for path in reads + writes} | {path[0] for path in calls if path[1:]}
    effects = Effects(set(), set(), {path[0] for path in calls if not path[1:]}, named, set())
    writes += [(*path[:-1], ITEM) for path in calls if path[1:] and path[-1] in MUTATORS]
    writes += [path[:-1] for path in calls if path[1:] and path[-1] in _RESIZERS]
    for path in writes:
        path = path[:-1] if path[-1] == "data" and path[1:] else path
        if path[0] == "__dict__":
            effects.rebinds.add(EVERY)
        elif len(path) == 1:
            effects.rebinds.add(path[0])
        elif path[-1] in (ITEM, EVERY):
            effects.fills.update(path[:1] * ("data" not in path[1:]))
        elif path[-1] not in _KEEP_THE_SHAPE:
            effects.reaches.add(path)
    return effects
