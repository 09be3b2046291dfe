"""What a run is told before it starts, and what it has shown when it ends."""

from __future__ import annotations

import ast
import enum
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.state.findings import Finding, Site
from gradtyped.checker.state.heap import Changes
from gradtyped.checker.values.core import Instance, Value

# For each setting, in order, the values that are of interest. `GIVEN` is any but None.
Asked: TypeAlias = dict[str, dict[Value, None]]
GIVEN = object()
STEP_BUDGET = 20_000


class Boundary(NamedTuple):
    """Among the values that are of interest: the code tells this int from greater ones."""

    last: int


class Free(enum.IntEnum):
    """Which sizes the caller is at liberty to choose, in code that does not declare them."""

    NOTHING = 0
    INPUTS = 1  # A model's input, and its constructor's sizes apart from each other.
    ALL = 2  # Those apart from the constants in its code, too.


class Moves(enum.IntEnum):
    """What is meant to work on any device."""

    NOTHING = 0
    WEIGHTS = 1  # And whatever the code sends to a device of its caller's choice.
    ALL = 2  # The arguments too.


class Option(NamedTuple):
    """Another value for a program's option, and the words that give it on the command line."""

    name: str
    value: Value
    words: tuple[str, ...] = ()


@dataclass(slots=True)
class Premises:
    """What the use at hand takes as given."""

    # Past this many statements and calls, signatures are used instead of following calls.
    budget: int = STEP_BUDGET
    is_scenario: bool = False
    # A combinator's layers must fit each other, as if it had a shape annotation.
    is_combinator: bool = False
    free: Free = Free.NOTHING
    moves: Moves = Moves.NOTHING
    # Those to try besides float32.
    precisions: tuple[str, ...] = ()
    # Whether options and configuration files give their values, or are unknown.
    uses_defaults: bool = False
    # Whether the check begins where the program does, so that it sees only the code that the
    # default options lead to.
    is_whole_program: bool = False
    # The `main(args)` at the end of the script.
    closing_call: ast.Call | None = None
    # Whether another script is followed only to see what it saves.
    is_a_look_elsewhere: bool = False
    # The one option that does not have its default.
    option: Option | None = None
    # If given, the only place at which the project's code is held to annotations, as in a test.
    enforced_at: ast.AST | None = None
    # Gives a name's new value, with what a recorded run knows of it. Its first argument is the run.
    recall: Callable[[Any, ast.Name | ast.arg, Value], Value] | None = None


@dataclass(slots=True)
class Inquiry:
    """One try of a function on particular arguments: what is asked, and then the answers."""

    # The try ends once this argument's rank is known, or with `stops` once it fails.
    sought: Value = None
    stops: bool = False
    # Whether a size that the caller chooses is above 1, unless it is said to be 1.
    has_long_axes: bool = False
    # The branches to take without a fork, and those that knew more than their other side.
    decisions: dict[ast.If, bool] = field(default_factory=dict)
    losses: dict[ast.If, bool] = field(default_factory=dict)
    # The input's axes that a broadcast took not to be 1, and those that are summed over.
    unstretched: set[Symbol] = field(default_factory=set)
    reduced: set[Symbol] = field(default_factory=set)
    # Whether a broadcast has put the batch on two axes.
    pairs_samples: bool = False
    # The batches that a bare `squeeze` has met, each with what to say if a batch of one fails.
    squeezed: dict[Symbol, Finding] = field(default_factory=dict)


class Construction(NamedTuple):
    """The sizes that a call gives to a class's parameters."""

    cls: ast.ClassDef
    sizes: dict[str, Dim]


class Built(NamedTuple):
    """A model, the call that built it, and the state just after that call."""

    model: Instance
    key: object
    site: Site
    state: Changes
    takes_models: bool


@dataclass(slots=True)
class Evidence:
    """What a run has seen, besides its findings."""

    # Each `forward` that has been followed to a tensor, where its errors count.
    covered: set[ast.AST] = field(default_factory=set)
    constructions: list[Construction] = field(default_factory=list)
    # The models that other code than a model's constructor has built, if they are wanted.
    built: list[Built] | None = None
    # The sizes that have set the length of a `range`.
    counted: set[Symbol] = field(default_factory=set)
    revealed: dict[ast.expr, Value] = field(default_factory=dict)
    # Where the code first asked for options, and the files that could not be read.
    configured_at: Site | None = None
    unread: list[tuple[Site, str]] = field(default_factory=list)
    # The values that the code tells apart: of a constructor's settings, and of a program's options.
    asked: Asked = field(default_factory=dict)
    options: list[Option] = field(default_factory=list)
    # The half precisions to which the project casts each class's models.
    casts: dict[ast.ClassDef, dict[str, None]] = field(default_factory=dict)
    # Whether each statement of the module has given a known shape. None if not even a tensor.
    known: dict[ast.stmt, bool | None] = field(default_factory=dict)
    # The functions that it has called with data on the CPU.
    given_the_cpu: set[ast.AST] = field(default_factory=set)
    has_run_main: bool = False
    # How often it has taken on trust that two sizes are equal, or that unknown code works.
    trusted: int = 0
    # The steps of all the tries so far.
    spent: int = 0
