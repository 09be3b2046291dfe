"""Decides whether the dims of all the arrays in a call can agree."""

from dataclasses import dataclass
from typing import Any

from gradtyped.runtime import sizes
from gradtyped.runtime.hints import Hint
from gradtyped.runtime.messages import Mismatch, alternatives
from gradtyped.runtime.sizes import Shape
from gradtyped.types.expressions import Expression, Name
from gradtyped.types.shapes import Axis

SAME_DEVICE = "SameDevice"


@dataclass
class Subject:
    """A value under check: where it is, what it should be, and what it is."""

    where: str
    hint: Hint
    value: Any


@dataclass
class DimClaim:
    """Dim `index` of the subject has size `actual`, and should have `expected`."""

    subject: Subject
    axis: Axis
    index: int
    expected: Expression
    actual: int


@dataclass
class RunClaim:
    """The subject has these sizes where its annotation has `*name`."""

    subject: Subject
    axis: Axis
    name: str
    actual: Shape


@dataclass
class DeviceClaim:
    subject: Subject
    device: str


@dataclass
class Choice:
    """The claims of each arm of a union that the value could still belong to."""

    subject: Subject
    arms: list[list["Claim"]]


@dataclass
class Scoped:
    """The claims of one record, in which these names have sizes of their own."""

    own: tuple[str, ...]
    claims: list["Claim"]


Claim = DimClaim | RunClaim | DeviceClaim | Choice | Scoped


class Bindings:
    """One consistent reading of the names in a signature."""

    def __init__(self) -> None:
        # Keyed by `d`, `*batch` or `SameDevice`.
        self.values: dict[str, Any] = {}
        self.sources: dict[str, str] = {}
        # Runs seen only as `*#name` so far, which may still grow.
        self.growing: dict[str, bool] = {}
        # Expressions that wait for their names.
        self.pending: list[DimClaim] = []
        self.changes = 0
        # Inside a union a failed claim is no error, so it must not be built into a graph.
        self.certain = True

    def copy(self) -> "Bindings":
        other = Bindings()
        other.values, other.sources = dict(self.values), dict(self.sources)
        other.growing, other.pending = dict(self.growing), list(self.pending)
        other.changes, other.certain = self.changes, self.certain
        return other

    def bind(self, name: str, value: object, source: str) -> None:
        self.values[name], self.sources[name] = value, source
        self.changes += 1

    def add(self, claim: DimClaim | RunClaim | DeviceClaim) -> Mismatch | None:
        if isinstance(claim, DimClaim):
            return self._add_dim(claim)
        if isinstance(claim, RunClaim):
            return self._add_run(claim)
        if SAME_DEVICE not in self.values:
            self.bind(SAME_DEVICE, claim.device, claim.subject.where)
        elif self.values[SAME_DEVICE] != claim.device:
            problem = [f"the device is {claim.device}, but ", *self._origin(SAME_DEVICE)]
            return self.mismatch(claim.subject, problem)
        return None

    def settle(self) -> Mismatch | None:
        """Check the expressions that waited, and solve those like `2*d` for a name still free."""
        progress = True
        while progress:
            waiting, self.pending = self.pending, []
            for claim in waiting:
                mismatch = self._add_dim(claim)
                if mismatch is not None:
                    return mismatch
            solvable = [claim for claim in self.pending if self._is_solvable(claim.expected)]
            progress = len(solvable) > 0
            if progress:
                mismatch = self._solve(solvable[0])
                if mismatch is not None:
                    return mismatch
        return None

    def mismatch(self, subject: Subject, problem: list[Any]) -> Mismatch:
        bound = [(name, self.values[name], self.sources[name]) for name in self.values]
        return Mismatch(subject.where, subject.hint.text, subject.value, problem, bound)

    def _add_dim(self, claim: DimClaim) -> Mismatch | None:
        expected = claim.expected
        if claim.axis.broadcast and sizes.may_be_one(claim.actual):
            return None
        if isinstance(expected, Name) and expected.name not in self.values:
            self.bind(expected.name, claim.actual, claim.subject.where)
            return None
        if sizes.unbound(expected, self.values):
            return self._postpone(claim)
        value = sizes.evaluate(expected, self.values)
        if sizes.same(claim.actual, value, insist=self.certain):
            return None
        if isinstance(expected, Name):
            return self._wrong_dim(claim, "but ", *self._origin(expected.name))
        if claim.axis.text.isdecimal():
            return self._wrong_dim(claim, f"not {claim.axis.text}")
        return self._wrong_dim(claim, f"but {claim.axis.text} is ", value)

    def _postpone(self, claim: DimClaim) -> Mismatch | None:
        for earlier in self.pending:
            if earlier.expected == claim.expected:
                if sizes.same(earlier.actual, claim.actual, insist=self.certain):
                    return None
                origin = earlier.actual, f" from {earlier.subject.where}"
                return self._wrong_dim(claim, f"but {claim.axis.text} is ", *origin)
        self.pending.append(claim)
        self.changes += 1
        return None

    def _is_solvable(self, size: Expression) -> bool:
        free = sizes.unbound(size, self.values)
        return len(free) == 1 and sizes.is_linear(size, self.values) and self._line(size)[1] != 0

    def _line(self, size: Expression) -> tuple[int, int]:
        """The offset and slope of an expression in its one free name; no slope if undefined."""
        name = sizes.unbound(size, self.values)[0]
        at_zero = sizes.evaluate(size, {**self.values, name: 0})
        at_one = sizes.evaluate(size, {**self.values, name: 1})
        return (0, 0) if at_zero is None else (at_zero, at_one - at_zero)

    def _solve(self, claim: DimClaim) -> Mismatch | None:
        name = sizes.unbound(claim.expected, self.values)[0]
        offset, slope = self._line(claim.expected)
        value = (claim.actual - offset) // slope
        if sizes.known(value < 0) or not sizes.same(value * slope + offset, claim.actual):
            return self._wrong_dim(claim, f"which {claim.axis.text} cannot be for any {name}")
        self.bind(name, value, claim.subject.where)
        return None

    def _add_run(self, claim: RunClaim) -> Mismatch | None:
        key, actual, loose = f"*{claim.name}", claim.actual, claim.axis.broadcast
        if key not in self.values:
            self.bind(key, actual, claim.subject.where)
            self.growing[key] = loose
            return None
        earlier, growing = self.values[key], self.growing.get(key, False)
        joint = sizes.broadcast(earlier, actual) if loose or growing else earlier
        exact = self.certain and not loose and not growing
        if (
            joint is None
            or not (loose or sizes.same_shape(joint, actual, insist=exact))
            or not (growing or sizes.same_shape(joint, earlier))
        ):
            link = ", which does not broadcast: " if loose or growing else ", but "
            problem = [f"{claim.axis.text} is ", actual, link, *self._origin(key)]
            return self.mismatch(claim.subject, problem)
        if growing and not (loose and sizes.same_shape(joint, earlier)):
            self.bind(key, joint, claim.subject.where)
            self.growing[key] = loose
        return None

    def _origin(self, name: str) -> list[Any]:
        return [f"{name} is ", self.values[name], f" from {self.sources[name]}"]

    def _wrong_dim(self, claim: DimClaim, *reason: object) -> Mismatch:
        return self.mismatch(claim.subject, [f"dim {claim.index} is ", claim.actual, ", ", *reason])


def solve(claims: list[Claim], readings: list[Bindings]) -> list[Bindings] | Mismatch:
    """Every way to extend one of the readings by the claims, or why there is none."""
    outcomes: list[Bindings | Mismatch] = []
    for reading in readings:
        extended = _extend(claims, reading.copy())
        if isinstance(extended, Mismatch):
            outcomes.append(extended)
            continue
        for candidate in extended:
            mismatch = candidate.settle() if candidate.pending else None
            outcomes.append(candidate if mismatch is None else mismatch)
    return _survivors(outcomes)


def _extend(claims: list[Claim], reading: Bindings) -> list[Bindings] | Mismatch:
    # Unions go last, when most names are bound and few arms can survive.
    for claim in claims:
        mismatch = None if isinstance(claim, (Choice, Scoped)) else reading.add(claim)
        if mismatch is not None:
            return mismatch
    readings = [reading]
    for claim in claims:
        if isinstance(claim, (Choice, Scoped)):
            chosen = _survivors([found for each in readings for found in _branch(claim, each)])
            if isinstance(chosen, Mismatch):
                return chosen
            readings = chosen
    return readings


def _branch(claim: Choice | Scoped, reading: Bindings) -> list[Bindings | Mismatch]:
    return _choose(claim, reading) if isinstance(claim, Choice) else _enter(claim, reading)


def _enter(scoped: Scoped, reading: Bindings) -> list[Bindings | Mismatch]:
    """Solve a record without the outer sizes of its own names, and keep only the other names."""
    inner = reading.copy()
    inner.pending = []
    inner.values = {name: size for name, size in reading.values.items() if name not in scoped.own}
    solved = solve(scoped.claims, [inner])
    if isinstance(solved, Mismatch):
        return [solved]
    outcomes: list[Bindings | Mismatch] = []
    for each in solved:
        outer = reading.copy()
        for name in each.values:
            if name not in scoped.own and (name not in outer.values or outer.growing.get(name)):
                outer.bind(name, each.values[name], each.sources[name])
                outer.growing[name] = each.growing.get(name, False)
        if outer.changes == reading.changes:
            return [reading]
        outcomes.append(outer)
    return outcomes


def _choose(choice: Choice, reading: Bindings) -> list[Bindings | Mismatch]:
    """Each arm works on a copy, so one that fails leaves nothing behind."""
    outcomes: list[Bindings | Mismatch] = []
    failures: list[Mismatch] = []
    for arm in choice.arms:
        trial = reading.copy()
        trial.certain = False
        extended = _extend(arm, trial)
        if isinstance(extended, Mismatch):
            failures.append(extended)
        elif any(each.changes == reading.changes for each in extended):
            # An arm that binds nothing new allows all that any other would.
            return [reading]
        else:
            outcomes.extend(extended)
    return outcomes or [reading.mismatch(choice.subject, alternatives(failures))]


def _survivors(outcomes: list[Bindings | Mismatch]) -> list[Bindings] | Mismatch:
    readings = [outcome for outcome in outcomes if isinstance(outcome, Bindings)]
    first = outcomes[0]
    return first if isinstance(first, Mismatch) and not readings else readings
