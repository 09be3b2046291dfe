"""The pieces of a module that are checked on their own: its top level, functions and classes."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.findings import Finding, Site
from gradtyped.checker.state.records import Construction
from gradtyped.checker.values.core import Value
from gradtyped.checker.values.definitions import Function

Def: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
Unit: TypeAlias = Def | ast.ClassDef | ast.Module
# The fields in which a statement holds others.
BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


@dataclass
class Outcome:
    """What checking one unit gave. `fault` is set if the checker itself failed in it."""

    function: Function | None = None
    findings: list[Finding] = field(default_factory=list)
    revealed: dict[ast.expr, Value] = field(default_factory=dict)
    observed: dict[ast.expr, Value] = field(default_factory=dict)
    blames: dict[ast.AST, Site] = field(default_factory=dict)
    requirements: list[tuple[Dim, Dim]] = field(default_factory=list)
    constructions: list[Construction] = field(default_factory=list)
    given_the_cpu: set[ast.AST] = field(default_factory=set)
    # The function ran to a return within the budget, and gave a tensor of known rank.
    followed: bool = False
    steps: int = 0
    # Whether it has built a model.
    builds: bool = False
    # The data files that could not be read, each with the note for it.
    unread: list[tuple[Site, str]] = field(default_factory=list)
    fault: Exception | None = None


def units_in(node: ast.AST, parent: Unit) -> Iterator[tuple[Unit, Unit]]:
    """Each function and class with the one around it. Expressions hold none, so are skipped."""
    for block in BLOCKS:
        for child in getattr(node, block, ()):
            if isinstance(child, Def | ast.ClassDef):
                yield child, parent
                yield from units_in(child, child)
            else:
                yield from units_in(child, parent)
