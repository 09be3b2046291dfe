"""Interpreting a concrete use, to see whether a finding shows in it."""

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import HOLE, Use
from gradtyped.checker.uses import numbers
from gradtyped.checker.uses.drafts import Draft, Filling
from gradtyped.checker.uses.named import NamedEntry
from gradtyped.checker.values.core import Value, as_items
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import reachable

# The most uses that are interpreted for one draft.
MAX_ATTEMPTS = 12
# And the steps after which no other is begun.
MAX_STEPS = 8000
# The steps for one.
BUDGET = 20_000


class Attempt(NamedTuple):
    """`computed` holds the statements that gave a tensor of known shape."""

    use: Use
    findings: list[Finding]
    computed: set[ast.stmt]
    is_followed: bool
    # Whether nothing was taken on trust, and the result's dtypes and devices are known.
    is_settled: bool
    draft: Draft
    filling: Filling
    result: Value

    @property
    def backward(self) -> str:
        """The text that starts a backward pass from the result."""
        items = as_items(self.result)
        is_known = isinstance(items[0] if items else self.result, Tensor)
        return f"{'[0]' * bool(items)}.sum().backward()" if is_known else f"[{HOLE}].backward()"

    @property
    def failure(self) -> Finding | None:
        return next((found for found in self.findings if found.code.raises), None)


def interpret(run: Run, draft: Draft, filling: Filling) -> Attempt:
    """`run` is a new one in the draft's module."""
    use = draft.use(filling)
    # Each call of an undefined name gives an unknown value of its own.
    entry = NamedEntry(run, use.expression.replace(HOLE, "_.hole()"), (*use.imports, "_"), BUDGET)
    computed = {statement for statement, is_known in run.seen.known.items() if is_known}
    findings = [found for found in entry.outcome.findings if not found.withdrawn]
    results = (part for part in reachable(entry.result) if isinstance(part, Tensor))
    is_settled = all(len(t.dtype) == 1 and t.device.type is not None for t in results)
    is_settled &= not run.seen.has_trusted
    return Attempt(
        use, findings, computed, entry.gap is None, is_settled, draft, filling, entry.result
    )


def attempts(new_run: Callable[[], Run], draft: Draft, start: Filling) -> Iterator[Attempt]:
    """The draft at each scale, mended for as long as that takes it further."""
    seen: set[Use] = set()
    runs: list[Run] = []

    def attempt(draft: Draft, filling: Filling) -> Attempt | None:
        if len(runs) >= MAX_ATTEMPTS or sum(run.steps for run in runs) > MAX_STEPS:
            return None
        if (use := draft.use(filling)) in seen or use.build == HOLE:
            return None
        seen.add(use)
        runs.append(new_run())
        return interpret(runs[-1], draft, filling)

    drafts = [draft, *filter(None, [draft.with_all_tensors])]
    for scale in range(len(numbers.SCALES)):
        for draft in drafts:
            best = attempt(draft, start._replace(scale=scale))
            while best is not None:
                yield best
                failure = best.failure
                start = start._replace(dtypes=best.filling.dtypes)
                mended = (attempt(draft, filling) for filling in _mendings(draft, best))
                best = next((a for a in mended if a and failure and _is_past(a, failure)), None)


def _is_past(attempt: Attempt, failure: Finding) -> bool:
    own = attempt.failure
    is_other = own and own.code is Code.SHAPE and own.message != failure.message
    return own is None or own.step > failure.step or bool(own.step == failure.step and is_other)


def _mendings(draft: Draft, attempt: Attempt) -> Iterator[Filling]:
    """What a branch or a loop requires is not among the facts that outlast it."""
    failure, filling = attempt.failure, attempt.filling
    if failure and failure.code is Code.DTYPE:
        for slot in (slot for slot in draft.slots if slot not in filling.dtypes):
            for dtype in slot.choices[1:]:
                yield filling._replace(dtypes={**filling.dtypes, slot: dtype})
    elif failure and len(failure.sizes) == 2:
        a, b = (solved.constant for _, solved in failure.sizes)
        for symbol, number in reversed(draft.point(filling).items()):
            wanted = b if number == a else a if number == b else None
            if wanted and symbol not in filling.numbers and not symbol.is_batch:
                yield filling._replace(numbers={**filling.numbers, symbol: wanted})
