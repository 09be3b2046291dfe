"""The state of one check: a call stack, a heap, the facts so far and what has been found."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.sizes.shapes import Shape, rank_of
from gradtyped.checker.source.loader import Loader
from gradtyped.checker.state.facts import Facts
from gradtyped.checker.state.findings import Doubt, Finding, Site
from gradtyped.checker.state.heap import Changes, Heap, LastingHeap
from gradtyped.checker.state.records import GIVEN, Evidence, Free, Inquiry, Moves, Premises
from gradtyped.checker.values.core import (
    NARROWABLE,
    Choice,
    External,
    Instance,
    List,
    Unknown,
    Value,
)
from gradtyped.checker.values.definitions import Class, Function, Mode, Scope
from gradtyped.checker.values.stores import Replacements
from gradtyped.checker.values.tensors import Tensor

if TYPE_CHECKING:
    from gradtyped.checker.interpreter.matching import Matcher
    from gradtyped.checker.interpreter.watching import Watch
    from gradtyped.checker.state.recordings import Recording

# The steps that a check may take besides, inside installed libraries of ready-made models.
PRESET_BUDGET = 150_000
# On a path that cannot go on, the fact that holds its failure.
DOOMED = "doomed"
# The fact that holds two sizes which a path in doubt needs to be equal by chance.
SUSPECT = "suspect"
# On a path that has found no GPU. It is checked, but does not meet the paths that found one.
WITHOUT_GPU = "without a GPU"
# With an axis of an input, the fact that the code treats it as a batch.
BATCH = "batch"
# With an axis of an input, the fact that a softmax has run over it.
ATTENDED = "attended"
# With a tensor's serial, the fact that the code has taken the mean of all its elements.
AVERAGED = "averaged"
# With an axis that may be 1, the fact that holds the size which it has met in a broadcast.
LIKELY = "likely"
# The fact that the path has taken a branch which is about the device.
DEVICE_TESTED = "device tested"
# With a device's cause, the fact that it is a move whose result was dropped.
DROPPED = "dropped"
# The fact that an assertion has related sizes in a way that facts cannot hold (`a in (1, b)`).
LOOSELY_RELATED = "loosely related"
# The fact that an option has been changed in a way that no argument shows.
CHANGED = "changed"
# The fact that only some of a loop's passes take this path, and perhaps not the first.
SOME_PASSES = "some passes"

# The kinds of value that `resolve` leaves as they are.
FINAL = frozenset({int, str, tuple, type(None), Dim, Instance, External, Function, Class, bool})


class Path(NamedTuple):
    changes: Changes
    value: Value = None


class PathEnded(Exception):
    """The current path goes no further: it raised, or it left by a jump that has been recorded."""

    def __init__(self, raised: bool) -> None:
        self.raised = raised


class RankFound(BaseException):
    """The rank that was sought is settled, so the check can begin again with it."""


class Loop:
    def __init__(self, mark: int) -> None:
        self.mark = mark
        self.iteration_mark = mark
        self.breaks: list[Path] = []
        self.continues: list[Path] = []


class Frame:
    def __init__(self, scope: Scope, function: Function | None, mark: int) -> None:
        self.scope = scope
        self.module = scope.module
        self.function = function
        self.mark = mark
        self.node: ast.expr | ast.stmt | ast.arg = function.node if function else _MODULE_START
        self.statement: ast.stmt = _MODULE_START
        self.receiver: Value = None
        self.matcher: Matcher | None = None
        self.has_shapes = False
        self.doubt = Doubt.NONE
        # The greatest doubt among the callees further out.
        self.outer_doubt = Doubt.NONE
        self.yielded: List | None = None
        self.exits: list[Path] = []
        self.loops: list[Loop] = []

    @property
    def is_of_a_model(self) -> bool:
        return isinstance(self.receiver, Instance) and self.receiver.cls.is_module

    @property
    def site(self) -> Site:
        return Site(self.module, self.node, self.function)


_MODULE_START = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)


class Run:
    def __init__(self, loader: Loader, scope: Scope, *, is_lasting: bool = True) -> None:
        """A lasting run works out a module's or a class's member, and is never undone."""
        self.is_lasting = is_lasting
        self.loader = loader
        self.heap = LastingHeap() if is_lasting else Heap()
        self.facts = Facts(self.heap)
        self.replaced = Replacements()
        self.twins: dict[Unknown, Unknown] = {}
        self.memo: dict[object, Recording] = {}
        self.input_axes: dict[object, Dim] = {}
        self.given = Premises()
        self.findings: list[Finding] = []
        self.seen = Evidence()
        self.watch: Watch | None = None
        # How often the running top level's variables were read, closures were made, and tensors.
        self.global_reads = self.closures = self.sized_tensors = 0
        # The variables of the module whose top level is running.
        self.globals: Scope | None = None
        # `hasattr` is asking a `__getattr__`, whose way of saying no is to raise.
        self.is_asking = False
        # The facts that have been decided by a test of the device, such as a flag's truth.
        self.device_flags: set[object] = set()
        # The results of conversions that may have had nothing to do.
        self.aliases: set[Tensor] = set()
        # Code that was not followed may have called `eval()` on a model that it was not handed.
        self.modes_may_leak = False
        # Whether any of gradtyped's specs has been built.
        self.has_specs = False
        self.start_over(Frame(scope, None, 0))

    def start_over(self, frame: Frame) -> None:
        """Begin a check, on the heap as it is."""
        self.frame = frame
        self.frames = [frame]
        self.mode = Mode(unknown_defaults=frame.module.changed_defaults)
        self.inquiry = Inquiry()
        self.given.free, self.given.moves = Free.NOTHING, Moves.NOTHING
        self.steps = self.forks = self.nesting = 0
        self.budget = self.given.budget
        self.preset_budget = PRESET_BUDGET
        self.is_in_preset = False
        # An in-place write through a view gives its base a gradient behind the checker's back.
        self.gradients_may_leak = False

    @property
    def over_budget(self) -> bool:
        return self.steps > self.budget

    @property
    def is_likely(self) -> bool:
        """False in a callee's undecided branch, which may be one that this call never takes."""
        return self.callee_doubt < Doubt.UNKNOWN

    @property
    def callee_doubt(self) -> Doubt:
        frame = self.frame
        return Doubt.NONE if frame is self.frames[0] else max(frame.doubt, frame.outer_doubt)

    @property
    def doubt(self) -> Doubt:
        return max(self.frames[0].doubt, self.callee_doubt)

    @property
    def is_building_a_spec(self) -> bool:
        """Whether the constructor of a `gt.Model` is running, which is recorded."""
        return any(frame.function and frame.function.builds_a_spec for frame in self.frames)

    @property
    def is_in_a_model(self) -> bool:
        """Whether a module's `forward` is running."""
        return any(f.function and f.function.is_forward for f in self.frames)

    @property
    def site(self) -> Site:
        """The innermost place in the user's own code."""
        own = (frame for frame in reversed(self.frames) if frame.module.is_project)
        return next(own, self.frames[0]).site

    @property
    def own_site(self) -> Site:
        """The innermost place in the module being checked."""
        return next(f for f in reversed(self.frames) if f.module is self.frames[0].module).site

    def text_from(self, start: object) -> Unknown:
        """A string of which only the start may be known."""
        text = Unknown(type=str)
        if isinstance(start, str) and ":" in start:  # Only the names of devices need it.
            self.facts.learn((text, str), start)
        return text

    def asks_for_options(self) -> bool:
        """Note that the code depends on options, and tell whether they have their defaults."""
        self.seen.configured_at = self.seen.configured_at or self.own_site
        return self.given.uses_defaults

    def note_result(self, node: ast.stmt, value: Value) -> None:
        if not self.frame.module.is_project:
            return
        known = self.seen.known
        if type(value) is Unknown and type(getattr(node, "value", None)) is ast.Call:
            matcher = self.frame.matcher
            has_tensors = matcher is not None and Tensor in map(type, matcher.values.values())
            self.seen.trusted += has_tensors and DOOMED not in self.facts.store
        elif type(value) is Tensor and rank_of(self.facts.shape(value.shape)) is None:
            self.seen.trusted += not getattr(value.shape[0], "is_mask", False)
        if not known.get(node):
            if type(value) is Tensor:
                shape = self.facts.shape(value.shape)
                known[node] = all(d.is_named if isinstance(d, Dim) else d.name for d in shape)
            elif type(value) is Unknown and value.type is None:
                known.setdefault(node, None)

    def tells_apart(self, setting: Unknown | Choice | Symbol, *values: Value) -> None:
        # A helper that many models share knows more names than each of them means to take.
        function, is_a_name = self.frame.function, any(isinstance(value, str) for value in values)
        is_shared = function and not function.owner and function.module is not self.frames[0].module
        # What torch's own layers may be given besides, such as a dtype, is not worth a run.
        is_shared = (is_a_name and is_shared) or (GIVEN in values and self.frame.module.is_stub)
        if setting.name is not None and not is_shared:
            self.seen.asked.setdefault(setting.name, {}).update(dict.fromkeys(values))

    def resolve(self, value: Value) -> Value:
        """The value after in-place changes, and narrowed by the conditions on this path."""
        kind = type(value)
        if kind is Tensor:
            while value in self.replaced:
                value = self.replaced[value]
        elif kind not in FINAL and isinstance(value, NARROWABLE):
            if kind is Unknown and value.lasting:  # type: ignore[union-attr]
                value = self._twin(value)  # type: ignore[arg-type]
            if value in self.facts.store:
                return self.resolve(self.facts.store[value])
        return value

    def _twin(self, lasting: Unknown) -> Value:
        is_elsewhere = self.given.is_scenario or self.frame.module is not self.frames[0].module
        if lasting.usual is not None and is_elsewhere and not self.is_lasting:
            return lasting.usual
        if lasting not in self.twins:
            twin = self.twins[lasting] = lasting.like()
            twin.serial = lasting.serial
        return self.twins[lasting]

    def settled(self, value: Value) -> Value:
        """The value with this path's facts written into it, to be shown later."""
        value = self.resolve(value)
        if isinstance(value, Tensor):
            return self.sharpened(value)
        if isinstance(value, Dim):
            return self.facts.sharpened(value)
        if isinstance(value, List):  # A copy, since the list is emptied when the run is undone.
            return List(Heap(), tuple(map(self.resolve, value.unread_items)))
        return tuple(map(self.settled, value)) if isinstance(value, tuple) else value

    def shape_of(self, value: Value) -> Shape | None:
        """What has been learned of the shape of a value that may be a tensor, as it came in."""
        while isinstance(value, NARROWABLE) and value in self.facts.store:
            value = self.facts.store[value]
        tensor = value.tensor_so_far if isinstance(value, Unknown) else value
        return self.facts.shape(tensor.shape) if isinstance(tensor, Tensor) else None

    def sharpened(self, tensor: Tensor) -> Tensor:
        """The tensor with what the facts say about its shape filled in."""
        if not self.facts.store:
            return tensor
        shape, sharpened = self.facts.shape(tensor.shape), self.facts.sharpened
        shape = tuple([sharpened(d) if type(d) is Dim and not d.constant else d for d in shape])
        return tensor if shape == tensor.shape else tensor.with_shape(shape)

    def replace(self, tensor: Tensor, changed: Tensor) -> Tensor:
        """Change a tensor in place, under every name that it has."""
        current = self.resolve(tensor)
        assert isinstance(current, Tensor)
        changed.succeed(current)
        self.heap.write(self.replaced, current, changed)
        return changed

    @contextmanager
    def capturing(self) -> Iterator[list[Finding]]:
        """Keep what is found in the block out of the result."""
        outer, self.findings = self.findings, []
        try:
            yield self.findings
        finally:
            self.findings = outer

    @contextmanager
    def in_mode(self, mode: Mode) -> Iterator[None]:
        outer, self.mode = self.mode, mode
        try:
            yield
        finally:
            self.mode = outer

    @contextmanager
    def within(self, steps: int) -> Iterator[None]:
        """The block follows no more calls once it has taken this many steps."""
        outer, self.budget = self.budget, min(self.budget, self.steps + steps)
        try:
            yield
        finally:
            self.budget = outer

    @contextmanager
    def in_preset(self) -> Iterator[None]:
        """A library's large model is followed whole, and leaves its user's budget as it was."""
        start, budget = self.steps, self.budget
        self.budget, self.is_in_preset = budget + self.preset_budget, True
        try:
            yield
        finally:
            spent = min(self.steps - start, self.preset_budget)
            self.preset_budget -= spent
            self.budget, self.is_in_preset = budget + spent, False

    def push(self, frame: Frame) -> None:
        frame.outer_doubt = self.callee_doubt
        self.frames.append(frame)
        self.frame = frame

    def pop(self) -> None:
        self.frames.pop()
        self.frame = self.frames[-1]
