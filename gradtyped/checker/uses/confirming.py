"""Interpreting concrete uses, in search of one that shows a finding, or of one that passes."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from gradtyped.checker.sizes.dims import Dim, Kind, Symbol
from gradtyped.checker.sizes.shapes import Dims, plain, unknown_dims
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding, Need
from gradtyped.checker.state.recordings import Recording
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import HOLE, Use
from gradtyped.checker.uses.drafts import Draft, Filling
from gradtyped.checker.uses.named import NamedEntry
from gradtyped.checker.uses.numbers import Point
from gradtyped.checker.uses.texts import Fork, Slot, Text, gaps
from gradtyped.checker.values.core import as_items
from gradtyped.checker.values.tensors import Tensor

# The steps after which a search begins no other use, and those for one. Short ones count for more.
MAX_COST, BUDGET = 40_000, 20_000
SCALES = 32, 224
# The ranks that are tried for the same tensors, of those that seem to fit.
MAX_FITS = 3


class Attempt(NamedTuple):
    search: "Search"
    use: Use
    filling: Filling
    entry: NamedEntry
    findings: list[Finding]
    # Whether each statement that it has reached gave a tensor of known shape.
    known: dict[ast.stmt, bool | None]
    # How often it took on trust what it could not follow.
    trusted: int

    @property
    def failure(self) -> Finding | None:
        return next((found for found in self.findings if found.code.raises), None)

    @property
    def marks(self) -> set[object]:
        """Its statements, and a tuple for how it fails. That has lines: each use is parsed anew."""
        if (own := self.failure) is None:
            return {*self.known, *["the end"] * (not self.entry.has_raised)}
        lines = (site.node.lineno for site in (*own.chain, *own.layers))
        return {*self.known, own.statement, (own.code, own.node.col_offset, *lines)}

    @property
    def passes(self) -> bool:
        return not (self.entry.gap or self.entry.undefined or self.failure)

    def refutes(self, finding: Finding) -> bool:
        """A tensor that was made to fit may do so by the very chance that the finding is about."""
        is_past = bool(self.known.get(finding.statement))
        return self.passes and is_past and not self.filling.solver

    @property
    def backward(self) -> str:
        """The text that starts a backward pass from the result."""
        items = as_items(self.entry.result)
        is_known = isinstance(items[0] if items else self.entry.result, Tensor)
        return f"{'[0]' * bool(items)}.sum().backward()" if is_known else f"[{HOLE}].backward()"


class Search:
    """It changes one gap of the draft at a time, and keeps each change that reaches new code."""

    def __init__(
        self, new_run: Callable[[], Run], draft: Draft, sought: Finding | None = None
    ) -> None:
        self._new_run, self.draft = new_run, draft
        self._at = (sought.shows_as or sought).node if sought else None
        self._memo: dict[object, Recording] = {}  # Its uses build the model alike.
        self._reached = set[object]()
        # A search that is unlikely to dismiss its finding gets half the steps.
        is_sure = sought and (sought.breaks or not sought.is_a_guess)
        self._cost = MAX_COST // 2 if is_sure else 0

    def attempt(self, filling: Filling, opened: Mapping[str, Tensor] = {}) -> Attempt:
        """The use may hold the names of `opened` tensors."""
        run, use = self._new_run(), self.draft.use(filling)
        run.memo, run.seen.known, run.given.enforced_at = self._memo, {}, self._at
        # Each call of an undefined name gives an unknown value of its own.
        entry = NamedEntry(run, use.with_holes_as("_.hole()"), (*use.imports, "_"), BUDGET, opened)
        self._cost += max(run.steps, MAX_COST // 80)
        elsewhere = Need.GPU if use.device == "cpu" else Need.CPU
        findings = [f for f in entry.outcome.findings if not (f.withdrawn or f.need is elsewhere)]
        return Attempt(self, use, filling, entry, findings, run.seen.known, run.seen.trusted)

    def find(self, start: Filling, is_wanted: Callable[[Attempt], bool]) -> Attempt | None:
        trail: list[tuple[Attempt | None, Iterator[Filling]]] = [(None, iter([start]))]
        tried = set[Use]()
        while trail and self._cost < MAX_COST and self.draft.build != [HOLE]:
            parent, fillings = trail[-1]
            untried = (filling for filling in fillings if self.draft.use(filling) not in tried)
            if (filling := next(untried, None)) is None:
                trail.pop()
                continue
            tried.add((attempt := self.attempt(filling)).use)
            if is_wanted(attempt):
                return self._surest(attempt, is_wanted)
            if self.draft.solver.is_stuck:
                break
            if parent is None or self._is_past(attempt, parent):
                self._reached |= attempt.marks
                trail.append((attempt, chain(self._resized(attempt), self._mendings(attempt))))
            elif filling.solver is not parent.filling.solver:  # The fit may only lack numbers.
                trail.append((parent._replace(filling=filling), self._resized(attempt)))
        return None

    def neighbours(self, usual: Attempt, *changes: str) -> Iterator[tuple[str, Attempt]]:
        """The passing use on a "gpu" or in a precision, and then with one sample."""
        for change in changes:
            filling = usual.filling._replace(precision=change)
            filling = usual.filling._replace(device="cuda") if change == "gpu" else filling
            yield change, self.attempt(filling)
        single = self.attempt(usual.filling._replace(batch=1))
        if single.passes or self.attempt(usual.filling._replace(batch=5)).passes:
            yield "batch of one", single

    def _is_past(self, attempt: Attempt, parent: Attempt) -> bool:
        """It fails in a new way or not at all, and no earlier than its parent."""
        new, own, old = attempt.marks - self._reached, attempt.failure, parent.failure
        is_level = bool(own and old and own.statement is old.statement)
        return (own is None or tuple in map(type, new)) and (is_level or len(new) > bool(own))

    def _surest(self, best: Attempt, is_wanted: Callable[[Attempt], bool]) -> Attempt:
        """What cannot be followed may be an argument that is missing, or of another kind."""
        for fork, option in self._options(best):
            is_a_hole = fork.options[0] == [HOLE]
            if (is_a_hole or (best.trusted and fork in self.draft.own)) and self._cost < MAX_COST:
                other = self.attempt(_changed(best.filling, fork, option))
                if (slots := _slots(gaps(option))) and not is_wanted(other):
                    fitted = map(self.attempt, self._fitted(other, dict.fromkeys(slots)))
                    other = next(filter(is_wanted, fitted), other)
                is_surer = other.trusted < max(best.trusted, is_a_hole)
                is_alike = is_wanted(other) and other.passes is best.passes
                best = other if is_surer and is_alike else best
        return best

    def _options(self, attempt: Attempt) -> Iterator[tuple[Fork, Text]]:
        """Those of the call itself come first."""
        own = self.draft.own
        for fork in sorted(self.draft.gaps(attempt.filling), key=lambda gap: gap not in own):
            if isinstance(fork, Fork) and fork not in attempt.filling.changes:
                yield from ((fork, option) for option in fork.options[1:])

    def _free(self, filling: Filling) -> Point:
        return {s: n for s, n in self.draft.point(filling).items() if s not in filling.numbers}

    def _resized(self, attempt: Attempt) -> Iterator[Filling]:
        """What a branch or a loop requires is not among the facts that outlast it."""
        failure, filling = attempt.failure, attempt.filling
        clash = [solved.constant or 0 for _, solved in failure.sizes] if failure else []
        for symbol, number in reversed(self._free(filling).items()):
            if number in clash and min(clash) > 0 and not symbol.is_batch:
                yield _with(filling, symbol, sum(clash) - number)
        yield from (filling._replace(scale=n) for n in SCALES if n > filling.scale)

    def _mendings(self, attempt: Attempt) -> Iterator[Filling]:
        failure, filling, solver = attempt.failure, attempt.filling, self.draft.solver
        slots = _slots(self.draft.gaps(filling))
        for slot in slots if failure and failure.code is Code.DTYPE else ():
            for dtype in slot.dtypes[1:]:
                yield _changed(filling, slot, [replace(slot, dtypes=[dtype])])
        options = (_changed(filling, *option) for option in self._options(attempt))
        yield from options if failure is None else ()
        if slots and (failure.code is Code.SHAPE if failure else attempt.entry.has_raised):
            for some in slots, *([slot] for slot in slots if slots[1:]):
                yield from islice(self._fitted(attempt, dict.fromkeys(some)), MAX_FITS)
        yield from options
        settings = [s for s in self._free(filling) if s.kind is Kind.CONSTRUCTOR]
        for number in () if attempt.passes else (3, 1):  # As for a kernel, and for a stride.
            yield from (_with(filling, s, number) for s in settings if s not in solver.defaults)

    def _fitted(self, parent: Attempt, shapes: Mapping[Slot, Dims | None]) -> Iterator[Filling]:
        """The rest of the use is concrete, so a run with these tensors open tells their shapes.

        Where it leaves a rank open, each is tried, from the nearest to what the tensor had.
        """
        filling, opened = parent.filling, dict[str, Tensor]()
        for slot, given in shapes.items():
            opened[name := f"_open{len(opened)}"] = Tensor(given, frozenset(slot.dtypes[:1]))
            filling = _changed(filling, slot, [name])
        attempt = self.attempt(filling, opened) if self._cost < MAX_COST else None
        if not attempt or (attempt.entry.has_raised and not self._is_past(attempt, parent)):
            return
        facts, old = (attempt.failure or attempt.entry).facts, self.draft.point(parent.filling)
        for slot, tensor in zip(shapes, opened.values(), strict=True):
            sizes = tuple(map(facts.size, plain(shape := facts.shape(tensor.shape))))
            if len(sizes) < len(shape):
                ranks = reversed(range(len(sizes), 6))
                for rank in sorted(ranks, key=lambda rank: abs(rank - len(slot.shape))):
                    # Unknown axes that meet stay unrelated, so several tensors need named ones.
                    named = tuple(Dim.named("n", Kind.INPUT, object()) for _ in range(rank))
                    axes = named if len(shapes) > 1 else unknown_dims(rank)
                    yield from self._fitted(parent, {**shapes, slot: axes})
                return
            before = slot.shape if len(slot.shape) == len(sizes) else (Dim.of(2),) * len(sizes)
            usual = {a.symbol: b.value_at(old) for a, b in zip(sizes, before, strict=True)}
            filling = _changed(filling, slot, [replace(slot, shape=sizes)])
            filling = filling._replace(usual={**usual, **filling.usual})
        yield filling._replace(solver=(filling.solver or self.draft.solver).knowing(facts))


def _with(filling: Filling, symbol: Symbol, number: int) -> Filling:
    return filling._replace(numbers={**filling.numbers, symbol: number})


def _slots(found: list[object]) -> list[Slot]:
    return [gap for gap in found if isinstance(gap, Slot)]


def _changed(filling: Filling, gap: Slot | Fork, text: Text) -> Filling:
    return filling._replace(changes={**filling.changes, gap: text})
