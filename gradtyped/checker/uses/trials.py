"""One run of a function on particular arguments, which leaves no trace on the heap."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field

from gradtyped.checker.sizes.dims import Dim, Symbol
from gradtyped.checker.sizes.shapes import Shape, split
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.run import DOOMED, Doubt, PathEnded, RankFound, Run
from gradtyped.checker.values.core import Keywords, Value
from gradtyped.checker.values.traversal import has_a_stated_shape

Call = Callable[[Keywords], Value]


@dataclass
class Trial:
    findings: list[Finding] = field(default_factory=list)
    # Whether no path came to a normal end. A trial that stopped early is `cut_short` instead.
    failed: bool = False
    cut_short: bool = False
    followed: bool = False
    steps: int = 0
    losses: dict[ast.If, bool] = field(default_factory=dict)
    # What holds of each argument on all normal exits, and what the code calls its axes.
    # Those after a run count from the end.
    shapes: dict[str, Shape] = field(default_factory=dict)
    axis_names: dict[tuple[str, int], str] = field(default_factory=dict)
    unstretched: set[Symbol] = field(default_factory=set)
    reduced: set[Symbol] = field(default_factory=set)
    requirements: list[tuple[Dim, Dim]] = field(default_factory=list)
    revealed: dict[ast.expr, Value] = field(default_factory=dict)
    observed: dict[ast.expr, Value] = field(default_factory=dict)

    @property
    def passes(self) -> bool:
        return not (self.failed or self.findings)

    @property
    def errors(self) -> list[Finding]:
        """The findings that no way of building the model could excuse."""
        return [f for f in self.findings if f.forced is None and not f.withdrawn]


def attempt(
    run: Run, call: Call, values: Keywords, *, sought: Value = None, stops: bool = False
) -> Trial:
    """With `sought`, it ends once that value's rank is known; with `stops`, once it fails."""
    trial, mark, mode, frame = Trial(), run.heap.mark(), run.mode, run.frame
    outer, calls = (run.findings, run.revealed, run.observed), len(run.calls or ())
    run.findings, run.revealed, run.unstretched = trial.findings, trial.revealed, trial.unstretched
    run.reduced, run.losses = trial.reduced, trial.losses
    run.observed = None if run.observed is None else trial.observed
    run.sought, run.stops_at_failure, run.steps, run.forks = sought, stops, 0, 0
    frame.doubt, frame.exits, frame.mark = Doubt.NONE, [], mark
    try:
        result = call(dict(values))
        trial.followed = not run.over_budget and has_a_stated_shape(run.settled(result))
    except PathEnded:
        trial.failed = True
    except RankFound:
        trial.cut_short = True
    trial.failed |= DOOMED in run.facts.store
    trial.steps, run.spent = run.steps, run.spent + run.steps
    if not trial.failed:
        _read_facts(run, trial, values, mark)
    while (trial.failed or trial.cut_short) and run.calls and len(run.calls) > calls:
        run.calls.popitem()
    run.heap.undo(mark)
    run.findings, run.revealed, run.observed = outer
    run.sought, run.stops_at_failure, run.mode = None, False, mode
    return trial


def past_losses(run: Run, call: Call, values: Keywords, trial: Trial) -> Trial:
    """An unknown value on one branch must not hide a mistake that follows the other."""
    if trial.losses and not (trial.findings or trial.cut_short):
        run.decisions = trial.losses
        again = attempt(run, call, values)
        run.decisions, end = {}, max(node.end_lineno or 0 for node in trial.losses)
        trial.findings = [
            finding
            for finding in again.errors
            if finding.chain[0].node.lineno > end and not (finding.is_in_a_branch or finding.notes)
        ]
    return trial


def _read_facts(run: Run, trial: Trial, values: Keywords, mark: int) -> None:
    if run.observed is not None:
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
