"""Trying a function that squeezes its batch with a batch of one."""

from contextlib import suppress

from gradtyped.checker.interpreter import functions
from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.state.codes import Code
from gradtyped.checker.state.findings import Doubt, Site
from gradtyped.checker.state.run import Frame, PathEnded, Run
from gradtyped.checker.values.core import Keywords, Value


def run_body(run: Run, frame: Frame, values: Keywords) -> Value:
    """As `functions.run_body`, for the function being checked."""
    before, doubt, run.inquiry.squeezed = len(run.findings), frame.doubt, []
    result = functions.run_body(run, frame, values)
    if not run.inquiry.squeezed or len(run.findings) > before or run.inquiry.sought is not None:
        return result
    batch, squeeze = run.inquiry.squeezed[0]
    changes, kept = run.heap.changes(frame.mark), (run.watch, run.seen.revealed, run.steps)
    run.heap.undo(frame.mark)
    run.watch, run.seen.revealed, run.inquiry.squeezed, frame.exits, frame.doubt = (
        None,
        {},
        [],
        [],
        doubt,
    )
    if run.facts.assume_equal(batch, Dim.of(1)):
        with run.capturing() as found, suppress(PathEnded):
            functions.run_body(run, frame, values)
        failure = next((finding for finding in found if finding.code is Code.SHAPE), None)
        if failure and failure.doubt < Doubt.UNKNOWN and _follows(failure.chain, squeeze.chain):
            place = frame.module.place(failure.chain[0].node.lineno)
            squeeze.notes.append(f"with a batch of one, {place} {failure.message}")
            run.findings.append(squeeze)
    run.heap.undo(frame.mark)
    run.heap.apply(changes)
    run.watch, run.seen.revealed, run.steps = kept
    return result


def _follows(later: tuple[Site, ...], earlier: tuple[Site, ...]) -> bool:
    return (later[0].node.end_lineno or 0) >= earlier[0].node.lineno
