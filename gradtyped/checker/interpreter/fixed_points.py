"""A state that holds after any number of passes through a loop."""

from collections.abc import Callable
from contextlib import suppress

from gradtyped.checker.judging import paths
from gradtyped.checker.operators import graphs
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.findings import Finding, Need
from gradtyped.checker.state.heap import Changes
from gradtyped.checker.state.run import DOOMED, PathEnded, Run
from gradtyped.checker.state.widening import Summary, Widening
from gradtyped.checker.values.core import Contents, Repeat, Unknown
from gradtyped.checker.values.stores import Replacements, Store, Variables
from gradtyped.checker.values.tensors import Tensor

MAX_PASSES = 5
# A pass that takes more steps than this is repeated only if it made a tensor of known size.
IDLE_STEPS = 40


def settle(run: Run, one_pass: Callable[[], None], passes: Repeat) -> None:
    """`passes` says how often the loop runs, which is how often it appends what it appends."""
    summary, start = Summary(), run.heap.mark()
    doubt, breaks = run.frame.doubt, len(run.frame.loops[-1].breaks)
    first: list[Finding] = []
    doom = run.facts.store.get(DOOMED)
    for number in range(MAX_PASSES):
        mark, steps, sized = run.heap.mark(), run.steps, run.sized_tensors
        with run.capturing() as found:
            try:
                one_pass()
                fails = run.facts.store.get(DOOMED) not in (doom, True)
                changes = {} if fails else run.heap.changes(mark)
            except PathEnded:
                changes = {}
        if number == 0:
            # A later pass may never happen, so what it needs is a requirement and not an error.
            run.findings += (first := found)
            if not (found or passes.once) and graphs.frees_a_graph(run, changes):
                _look_for_freed_graphs(run, one_pass)
        else:
            paths.withdraw_unrepeated(first, found)
        run.heap.undo(mark)
        run.frame.doubt = doubt
        widened = Widening(run, summary, changes).paths(None, None).changes
        is_settled = passes.once or not any(
            _matters(run, summary, store, key) for store, keys in widened.values() for key in keys
        )
        is_idle = run.steps > steps + IDLE_STEPS and run.sized_tensors == sized
        if not is_settled and (is_idle or run.over_budget or number + 1 == MAX_PASSES):
            paths.withdraw_unrepeated(first, found if number else [])
            _forget_written(run, changes)
            return
        run.heap.apply(widened)
        if is_settled:
            break
    if len(run.frame.loops[-1].breaks) > breaks:
        passes = Repeat((), optional=True)
    for store, entries in run.heap.changes(start).values():
        items = entries.get(None)
        if (
            isinstance(store, Contents)
            and isinstance(items, tuple)
            and items
            and summary.owns(items[-1])
        ):
            summary.mark_varying(items[-1].items)
            # A list that some pass made anew has missed the passes before it.
            count = passes.count if store.born < summary.start else Dim.unknown()
            run.heap.write(store, None, (*items[:-1], passes.of(items[-1].items, count)))


def _look_for_freed_graphs(run: Run, one_pass: Callable[[], None]) -> None:
    """Try the second pass on its own, since a join with the first loses what that has freed."""
    steps, loop = run.steps, run.frame.loops[-1]
    exits, breaks = len(run.frame.exits), len(loop.breaks)
    with run.capturing() as found, suppress(PathEnded):
        one_pass()
    run.findings += (finding for finding in found if finding.need is Need.GRAPH)
    del run.frame.exits[exits:], loop.breaks[breaks:]
    run.steps = steps


def _matters(run: Run, summary: Summary, store: Store, key: object) -> bool:
    """Whether a changed entry could make the next pass differ from this one."""
    if isinstance(key, Tensor):
        return key.serial < summary.start
    if key not in store:
        return False  # This pass had to take it as unknown.
    if isinstance(store, Variables) and store.born > summary.start:
        return False  # A callee's, kept by a closure. The next pass has its own.
    if isinstance(store, Contents):
        return store.last_read > summary.start
    old = store[key]
    if type(old) is not Unknown or old.has_size or old.was_used_as_tensor or old.attributes:
        return True
    return old.type is not None or any(
        k in run.facts.store for k in (old, (old, bool), (old, None))
    )


def _forget_written(run: Run, changes: Changes) -> None:
    for store, entries in changes.values():
        if isinstance(store, Replacements):
            for tensor in entries:
                run.heap.write(store, tensor, Tensor(registered=tensor.registered))
        elif store and store is not run.facts.store:
            for key in entries:
                run.heap.write(store, key, Unknown())
