"""A need that was not met, as the interpreter finds it: with the calls that led to it."""

from __future__ import annotations

import ast
import enum
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.state.codes import Code

if TYPE_CHECKING:
    from gradtyped.checker.source.module import Module
    from gradtyped.checker.state.use import Use
    from gradtyped.checker.uses.drafts import Draft
    from gradtyped.checker.values.core import Items, Keywords
    from gradtyped.checker.values.definitions import Function


class Site(NamedTuple):
    """A place in code that is not a stub, and the function that it lies in."""

    module: Module
    node: ast.expr | ast.stmt | ast.arg
    function: Function | None

    def seen_from(self, here: Module) -> str:
        """As a message in that module names it."""
        line, name = self.node.lineno, self.module.path.name
        if self.module is here:
            return here.place(line)
        is_a_notebook = self.module.cell_starts
        return f"{self.module.place(line)} of {name}" if is_a_notebook else f"{name}:{line}"


class Note(NamedTuple):
    """Words around a place, which an editor links."""

    before: str
    site: Site
    after: str = ""


class Doubt(enum.IntEnum):
    """How sure it is that a path ever runs."""

    NONE = 0
    SOME_CALLS = 1  # Only in some calls, which do happen: in training, or with a mask given.
    UNKNOWN = 2  # Behind a condition that may rule out the very sizes at hand.
    DEAD = 3  # Behind a condition that very likely does not hold.


class Need(enum.Enum):
    """What an operation lacks, where the code and the sizes do not tell."""

    FIT = enum.auto()
    FIT_OR_ONE = enum.auto()  # A size of 1 would do too.
    TENSOR = enum.auto()  # It is given an array.
    INT = enum.auto()  # It is given a float for a size.
    GRAPH = enum.auto()  # An earlier backward pass has freed it.
    WRITE = enum.auto()  # It writes to a tensor that takes no write, on whichever path.
    BACKWARD = enum.auto()  # It fails only in a backward pass that the code leaves to its caller.
    CONSENT = enum.auto()  # The author's own `assert` or `raise` refuses.
    NAME = enum.auto()  # It names something that does not exist, whatever the path.
    GPU = enum.auto()  # It fails only once the model or its input is on a GPU.
    CPU = enum.auto()  # It fails only without one.


@dataclass(eq=False)
class Finding:
    """`chain` runs from the function being checked down to the operation that fails.

    `message` lacks its subject, which is the code at the end of the chain. `sizes` are the ones
    that disagree, each as the code wrote it and as it was solved. `layers` are the places
    where the modules that were running had been built.
    """

    code: Code
    need: Need
    message: str
    chain: tuple[Site, ...]
    statement: ast.stmt
    arguments: Items
    sizes: tuple[tuple[Dim, Dim], ...]
    layers: list[Site]
    # The path's conditions: what it had established, its doubt in the function being checked, and
    # its doubt with that in the callees.
    facts: FactsView
    doubt: Doubt
    whole_doubt: Doubt
    # How far the check had come.
    step: int
    is_annotated: bool
    is_in_a_layer: bool
    # How many of the chain's last sites were only handed what is wrong.
    blameless: int
    withdrawn: bool = False
    # It runs where the `sizes` happen to be equal.
    is_by_chance: bool = False
    # A constructor's arguments can make them so.
    is_forced: bool = False
    is_for_all_inputs: bool = False
    # It fails only if its function is meant to take arguments on any device.
    presumes_a_move: bool = False
    # The arguments whose annotations gave the rank or the dtype that is at fault.
    declared: list[Site] = field(default_factory=list)
    # The definition whose annotation is broken, as in a `Use`.
    breaks: str = ""
    # Whether its use, if it has one, can be trusted to raise in a test.
    is_testable: bool = True
    # Where the options were read, if it takes their defaults to fail.
    configured_at: Site | None = None
    notes: list[str | Note] = field(default_factory=list)
    # The call that leads to the chain, if that has been cut to begin where the fault is.
    caller: Site | None = None
    # Where its sizes or its call come from, for want of a use to name.
    story: str | Note | None = None
    # The one free choice by which its use differs from one that passes.
    change: str | None = None
    precision: str = "float32"
    # The later failure by which it shows, if it raises nothing itself.
    shows_as: Finding | None = None
    # The use in which it was found, and then the concrete one in which it has been confirmed.
    values: Keywords = field(default_factory=dict)
    draft: Draft | None = None
    use: Use | None = None

    @property
    def is_about_moving(self) -> bool:
        return self.need in (Need.GPU, Need.CPU)

    @property
    def is_a_guess(self) -> bool:
        """Whether it rests on shapes that were inferred."""
        return self.code is Code.SHAPE and not self.is_annotated

    @property
    def module(self) -> Module:
        return self.chain[-1].module

    @property
    def node(self) -> ast.expr | ast.stmt | ast.arg:
        """The operation that fails."""
        return self.chain[-1].node
