"""One run of a function on particular arguments, which leaves no trace on the heap."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from gradtyped.checker.sizes.dims import Dim
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.sizes.shapes import Shape, plain, split
from gradtyped.checker.state.findings import Doubt, Finding
from gradtyped.checker.state.records import Inquiry
from gradtyped.checker.state.run import DOOMED, PathEnded, RankFound, Run
from gradtyped.checker.values.core import Keywords, Value
from gradtyped.checker.values.traversal import has_a_stated_shape

if TYPE_CHECKING:
    from gradtyped.checker.uses.drafts import Draft

Call = Callable[[Keywords], Value]


@dataclass
class Trial:
    findings: list[Finding] = field(default_factory=list)
    # Whether no path came to a normal end. A trial that stopped early is `cut_short` instead.
    failed: bool = False
    cut_short: bool = False
    followed: bool = False
    steps: int = 0
    inquiry: Inquiry = field(default_factory=Inquiry)
    values: Keywords = field(default_factory=dict)
    # What holds at its end. `witness` is a trial that passes with ranks which this one leaves open.
    facts: FactsView | None = None
    witness: Trial | None = None
    # A use that passes.
    draft: Draft | None = None
    # What holds of each argument on all normal exits, and what the code calls its axes.
    # Those after a run count from the end.
    shapes: dict[str, Shape] = field(default_factory=dict)
    axis_names: dict[tuple[str, int], str] = field(default_factory=dict)
    requirements: list[tuple[Dim, Dim]] = field(default_factory=list)
    revealed: dict[ast.expr, Value] = field(default_factory=dict)
    observed: dict[ast.expr, Value] = field(default_factory=dict)

    @property
    def passes(self) -> bool:
        return not self.failed and all(finding.is_about_moving for finding in self.findings)

    @property
    def passing(self) -> Trial | None:
        """The most concrete trial in which nothing raises."""
        return self.witness or self if self.passes and not self.cut_short else None

    @property
    def has_a_batch(self) -> bool:
        """Whether it leaves the first axis of its main input free."""
        firsts = (size for shape in self.shapes.values() for size in plain(shape[:1]))
        return any(size.symbol and size.symbol.is_batch for size in firsts)

    @property
    def errors(self) -> list[Finding]:
        """The findings that no way of building or placing the model could excuse."""
        return [f for f in self.findings if not (f.is_forced or f.withdrawn or f.is_about_moving)]


def attempt(run: Run, call: Call, values: Keywords, inquiry: Inquiry) -> Trial:
    trial, mark, mode, frame = (
        Trial(inquiry=inquiry, values=values),
        run.heap.mark(),
        run.mode,
        run.frame,
    )
    outer = run.findings, run.seen.revealed, run.inquiry, run.watch
    run.findings, run.seen.revealed, run.inquiry = trial.findings, trial.revealed, inquiry
    run.watch = run.watch and replace(run.watch, observed=trial.observed)
    calls = run.watch.calls if run.watch and run.watch.calls is not None else {}
    known_calls, run.steps, run.forks = len(calls), 0, 0
    frame.doubt, frame.exits, frame.mark = Doubt.NONE, [], mark
    try:
        result = call(dict(values))
        trial.followed = not run.over_budget and has_a_stated_shape(run.settled(result))
    except PathEnded:
        trial.failed = True
    except RankFound:
        trial.cut_short = True
    trial.failed |= DOOMED in run.facts.store
    trial.steps = run.steps
    run.seen.spent += run.steps
    if not trial.failed:
        _read_facts(run, trial, values, mark)
    for finding in trial.findings:
        finding.values = values
    while (trial.failed or trial.cut_short) and len(calls) > known_calls:
        calls.popitem()
    run.heap.undo(mark)
    run.findings, run.seen.revealed, run.inquiry, run.watch = outer
    run.mode = mode
    return trial


def past_losses(run: Run, call: Call, values: Keywords, trial: Trial) -> Trial:
    """An unknown value on one branch must not hide a mistake that follows the other."""
    if (losses := trial.inquiry.losses) and trial.passes and not trial.cut_short:
        again = attempt(run, call, values, Inquiry(decisions=losses))
        end = max(node.end_lineno or 0 for node in losses)
        later = (finding for finding in again.errors if finding.chain[0].node.lineno > end)
        trial.findings += [finding for finding in later if not (finding.doubt or finding.notes)]
    return trial


def _read_facts(run: Run, trial: Trial, values: Keywords, mark: int) -> None:
    trial.facts = FactsView(dict(run.facts.store))
    if run.watch:
        trial.requirements = run.facts.equations(mark)
    for name, value in values.items():
        if (shape := run.shape_of(value)) is not None:
            trial.shapes[name] = tuple(
                run.facts.size(d) if isinstance(d, Dim) else d for d in shape
            )
            before, _, after = split(shape)
            for position, size in (*enumerate(before), *enumerate(after, -len(after))):
                if (given := run.facts.store.get((size.symbol, str))) is not None:
                    trial.axis_names[name, position] = given
