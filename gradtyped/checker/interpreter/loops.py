"""Loops: unrolled where the passes are few and known, and otherwise run to a fixed point."""

import ast
from collections.abc import Callable

from gradtyped.checker.interpreter import (
    assignment,
    branches,
    conditions,
    counters,
    expressions,
    fixed_points,
    idioms,
    iteration,
    statements,
)
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.shapes import Variadic
from gradtyped.checker.state.findings import Doubt
from gradtyped.checker.state.forgetting import forget
from gradtyped.checker.state.joins import merge
from gradtyped.checker.state.run import Loop, Path, PathEnded, Run
from gradtyped.checker.values.core import Items, List, Range, Repeat, Unknown, Value

# A counted loop is unrolled until it has taken this many steps. Two passes always are, since
# the second shows whether the body accepts its own output.
UNROLL_STEPS = 1200
UNROLL_PASSES = 32

Body = Callable[[Value], None]


def for_loop(run: Run, node: ast.For | ast.AsyncFor) -> None:
    iterable = expressions.evaluate(run, node.iter)
    run.frame.node = node.iter

    def body(element: Value) -> None:
        assignment.assign(run, node.target, element)
        statements.execute_all(run, node.body)

    if isinstance(iterable, Range):
        _loop(run, lambda: _over_range(run, iterable, body), node.orelse)
    else:
        items = iteration.items_of(run, iterable)
        before = iterable.unread_items if isinstance(iterable, List) else None
        _loop(run, lambda: _over_items(run, items, body), node.orelse)
        if isinstance(iterable, List) and before and len(iterable.unread_items) > len(before):
            forget(run, iterable)  # A work list, whose new items get their own passes.
        idioms.after_loop(run, node, iterable)


def for_each(run: Run, iterable: Value, body: Body) -> None:
    """A loop that a rule runs."""
    _loop(run, lambda: _over_items(run, iteration.items_of(run, iterable), body), [])


def while_loop(run: Run, node: ast.While) -> None:
    def body(_: Value) -> None:
        statements.execute_all(run, node.body)

    def guarded() -> None:
        condition = branches.test(run, node.test)
        if conditions.truth(run, condition) is None:
            branches.doubt_repeat(run, Repeat((), optional=True))
            conditions.assume(run, condition, True)
        _one_pass(run, body, None)

    def passes() -> None:
        for _ in range(UNROLL_PASSES if not _is_endless(node) else 0):
            goes_on = conditions.truth(run, branches.test(run, node.test))
            if goes_on is False:
                return
            if goes_on is None or run.steps > start + UNROLL_STEPS:
                break
            _one_pass(run, body, None)
        fixed_points.settle(run, guarded, Repeat((), optional=True))
        if _is_endless(node):
            raise PathEnded(raised=True)

    start = run.steps
    _loop(run, passes, node.orelse)


def _is_endless(node: ast.While) -> bool:
    return isinstance(node.test, ast.Constant) and bool(node.test.value)


def _loop(run: Run, passes: Callable[[], None], orelse: list[ast.stmt]) -> None:
    frame, loop = run.frame, Loop(run.heap.mark())
    doubt, exits = frame.doubt, len(frame.exits)
    finished = False
    frame.loops.append(loop)
    try:
        try:
            passes()
        finally:
            frame.loops.pop()
        statements.execute_all(run, orelse)
        finished = True
    except PathEnded:
        if not loop.breaks:
            raise
    if loop.breaks:
        paths = [Path(run.heap.changes(loop.mark))] * finished + loop.breaks
        run.heap.undo(loop.mark)
        merge(run, paths)
    frame.doubt = doubt if len(frame.exits) == exits else Doubt.UNKNOWN


def _over_range(run: Run, numbers: Range, body: Body) -> None:
    length, start, done = run.facts.size(numbers.length).constant, run.steps, 0
    while length is not None and done < length:
        spent = run.steps > start + UNROLL_STEPS or length > UNROLL_PASSES
        spent &= not (run.is_in_preset and length <= iteration.MAX_ITEMS)
        if (spent and 2 <= done < length - 2) or run.over_budget:
            break
        _one_pass(run, body, iteration.plain_int(numbers.start + numbers.step * done))
        done += 1
    if length is None or done < length:

        def counted() -> None:
            index = counters.counter(length and length - done) + done
            _one_pass(run, body, numbers.start + numbers.step * index)

        fixed_points.settle(run, counted, Repeat((), numbers.length - done))


def _over_items(run: Run, items: Items, body: Body) -> None:
    for position, item in enumerate(items):
        if run.over_budget and position + 2 < len(items):
            _over_repeat(run, Repeat((Unknown(source=items),), optional=True), body)
            return
        if isinstance(item, Variadic):
            _over_repeat(run, Repeat((Dim.varying(),), item.length), body)
        elif isinstance(item, Repeat):
            _over_repeat(run, item, body)
        else:
            _one_pass(run, body, item)


def _over_repeat(run: Run, repeat: Repeat, body: Body) -> None:
    def once() -> None:
        branches.doubt_repeat(run, repeat)
        _over_items(run, tuple(map(iteration.one_of_many, repeat.items)), body)

    count = run.facts.size(repeat.count).constant
    unrolled = 0 if count is None or run.over_budget else min(count, 2)
    for _ in range(unrolled):
        once()
    if count != unrolled:
        fixed_points.settle(run, once, repeat.of((), repeat.count - unrolled))


def _one_pass(run: Run, body: Body, element: Value) -> None:
    """Run the body, and go on from where its end and its `continue`s meet."""
    loop, doubt = run.frame.loops[-1], run.frame.doubt
    loop.iteration_mark, loop.continues = run.heap.mark(), []
    jumps = len(loop.breaks), len(run.frame.exits)
    finished = False
    try:
        body(element)
        finished = True
    except PathEnded:
        if not loop.continues:
            raise
    if loop.continues:
        paths = [Path(run.heap.changes(loop.iteration_mark))] * finished + loop.continues
        run.heap.undo(loop.iteration_mark)
        merge(run, paths)
    if jumps == (len(loop.breaks), len(run.frame.exits)):
        run.frame.doubt = doubt
