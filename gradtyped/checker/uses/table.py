"""For each model, whether it works with its defaults and with each free choice changed."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.recordings import Recording
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import Use
from gradtyped.checker.uses import confirming
from gradtyped.checker.uses.confirming import Attempt
from gradtyped.checker.uses.drafts import Draft, Filling
from gradtyped.checker.uses.scenarios import Scenario
from gradtyped.checker.uses.selection import Scenarios
from gradtyped.checker.values.definitions import Scope

COLUMNS = ("defaults", "gpu", "bfloat16", "autocast", "batch of one", "options")


class Cell(NamedTuple):
    """`uses` are those behind the verdict, and `place` is where one of them fails."""

    verdict: Literal["works", "fails", "unknown", "none"] = "unknown"
    uses: tuple[Use, ...] = ()
    place: str = ""


class Row(NamedTuple):
    model: str
    line: int
    cells: dict[str, Cell]


def rows(scenarios: Scenarios, is_a_mistake: Callable[[Finding], bool]) -> Iterator[Row]:
    entries, memo = scenarios.entries, dict[object, Recording]()

    def new_run() -> Run:
        run = Run(entries.loader, Scope(entries.module), is_lasting=False)
        run.memo = memo  # The uses of one model build it alike.
        return run

    for cls, scenario in scenarios.of_each_model():
        cells = dict.fromkeys(COLUMNS, Cell())
        mistakes = [f for f in scenario.findings if f.code.raises and is_a_mistake(f)]
        if scenario.use and (usual := _passing(new_run, scenario.use)):
            cells |= _of_changes(new_run, usual)
            cells["options"] = _of_options(new_run, scenario, mistakes)
        elif failure := next((found for found in mistakes if not found.change and found.use), None):
            cells["defaults"] = _failing(failure, failure.use)
        yield Row(cls.name, cls.node.lineno, cells)


def _passing(new_run: Callable[[], Run], draft: Draft) -> Attempt | None:
    found = confirming.attempts(new_run, draft, Filling())
    passing = (a for a in found if a.is_followed and a.is_settled and not a.failure)
    return next((attempt for attempt in passing if attempt.use.is_complete), None)


def _of_changes(new_run: Callable[[], Run], usual: Attempt) -> dict[str, Cell]:
    filling, draft = usual.filling, usual.draft
    point = draft.point(filling)
    batches = {symbol: 1 for symbol in point if symbol.is_batch}
    changes = {
        "gpu": filling._replace(device="cuda"),
        "bfloat16": filling._replace(precision="bfloat16"),
        "autocast": filling._replace(precision="autocast"),
        # A batch norm refuses a single sample in training.
        "batch of one": filling._replace(numbers={**filling.numbers, **batches}, is_training=False),
    }
    cells = {"defaults": Cell("works", (usual.use,))}
    for column, changed in changes.items():
        attempt = confirming.interpret(new_run(), draft, changed)
        if attempt.failure and not attempt.failure.whole_doubt:
            cells[column] = _failing(attempt.failure, attempt.use)
        elif attempt.is_followed and attempt.is_settled and not attempt.failure:
            cells[column] = Cell("works", (attempt.use,))
    return cells


def _of_options(new_run: Callable[[], Run], scenario: Scenario, mistakes: list[Finding]) -> Cell:
    for failure in mistakes:
        if failure.change in scenario.options and failure.use:
            return _failing(failure, failure.use)
    passing = [draft and _passing(new_run, draft) for draft in scenario.options.values()]
    uses = tuple(attempt.use for attempt in passing if attempt)
    return Cell("unknown" if len(uses) < len(passing) else "works" if uses else "none", uses)


def _failing(finding: Finding, use: Use | None) -> Cell:
    site = next(site for site in reversed(finding.chain) if site.module.is_project)
    return Cell("fails", (use,) if use else (), f"{site.module.path.name}:{site.node.lineno}")
