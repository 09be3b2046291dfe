"""For each model, whether it works with its defaults and with each free choice changed."""

import ast
from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Literal, NamedTuple

from gradtyped.checker.interpreter.watching import Watch
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.run import Run
from gradtyped.checker.state.use import Use
from gradtyped.checker.uses.confirming import SCALES, Attempt, Search
from gradtyped.checker.uses.drafts import Draft, Filling, draft_of
from gradtyped.checker.uses.numbers import Solver
from gradtyped.checker.uses.scenarios import Scenario
from gradtyped.checker.uses.selection import Scenarios
from gradtyped.checker.uses.writing import Writer
from gradtyped.checker.values.core import Instance, Value
from gradtyped.checker.values.definitions import Scope

COLUMNS = ("defaults", "gpu", "bfloat16", "autocast", "batch of one", "options")
Cells = dict[str, "Cell"]


class Cell(NamedTuple):
    """`uses` are those behind the verdict, and `place` is where one of them fails."""

    verdict: Literal["works", "fails", "unknown", "none"] = "unknown"
    uses: tuple[Use, ...] = ()
    place: str = ""


class Row(NamedTuple):
    model: str
    line: int
    cells: Cells


class _Table(Watch):
    """It watches how a model calls its layers, for those that have no use of their own."""

    def __init__(self, scenarios: Scenarios) -> None:
        super().__init__()
        self.entries, self.parts = scenarios.entries, dict[ast.ClassDef, Draft]()
        self._working: dict[int, Attempt | None] = {}
        self.wholes = filter(None, map(self.working, scenarios.passing))

    def observe(self, run: Run, node: ast.expr, value: Value) -> None:
        function, matcher, layer = run.frame.function, run.frame.matcher, run.frame.receiver
        if not (function and matcher and isinstance(layer, Instance) and layer.made):
            return
        if function.is_forward and layer.cls.node not in self.parts:
            writer = Writer(run, self.entries.module, Solver(run.facts))
            self.parts[layer.cls.node] = draft_of(writer, function, {**matcher.values})

    def new_run(self, *, watches: bool = False) -> Run:
        run = Run(self.entries.loader, Scope(self.entries.module), is_lasting=False)
        run.watch = self if watches else None
        return run

    def working(self, draft: Draft | None) -> Attempt | None:
        """With the smallest input that leaves nothing in doubt."""
        if draft and id(draft) not in self._working:
            self._working[id(draft)] = self._search(draft)
        return self._working.get(id(draft))

    def _search(self, draft: Draft) -> Attempt | None:
        for scale in 0, SCALES[0]:
            found = Search(self.new_run, draft).find(Filling(scale=scale), attrgetter("passes"))
            if not found or _works(found):
                return found
        return None

    def cells(self, cls: ast.ClassDef, scenario: Scenario, mistakes: list[Finding]) -> Cells:
        if not scenario.use and any(not found.change for found in mistakes):
            usual = next((found for found in mistakes if found.use and not found.change), None)
            return {"defaults": _failing(usual, usual.use)} if usual else {}
        own = self.working(scenario.use)
        while not own and cls not in self.parts and (whole := next(self.wholes, None)):
            Search(partial(self.new_run, watches=True), whole.search.draft).attempt(whole.filling)
        if not (own := own or self.working(self.parts.get(cls))):
            return {}
        cells = {"defaults": Cell("works", (own.use,))}
        for column, attempt in own.search.neighbours(own, *COLUMNS[1:4]):
            if attempt.failure and not attempt.failure.whole_doubt:
                cells[column] = _failing(attempt.failure, attempt.use)
            elif _works(attempt):
                cells[column] = Cell("works", (attempt.use,))
        if found := next((f for f in mistakes if f.change in scenario.options and f.use), None):
            return cells | {"options": _failing(found, found.use)}
        drafts = scenario.options.values()
        if scenario.use and all(drafts) and all(map(self.working, drafts)):
            uses = tuple(one.use for one in map(self.working, drafts) if one)
            cells["options"] = Cell("works" if uses else "none", uses)
        return cells


def rows(scenarios: Scenarios, is_a_mistake: Callable[[Finding], bool]) -> Iterator[Row]:
    models, table = dict(scenarios.of_each_model()), _Table(scenarios)
    for cls, scenario in models.items():
        mistakes = [f for f in scenario.findings if f.code.raises and is_a_mistake(f)]
        cells = dict.fromkeys(COLUMNS, Cell()) | table.cells(cls.node, scenario, mistakes)
        yield Row(cls.name, cls.node.lineno, cells)


def _works(attempt: Attempt) -> bool:
    is_sure = attempt.use.is_complete and attempt.entry.is_settled and not attempt.trusted
    return attempt.passes and is_sure


def _failing(finding: Finding, use: Use | None) -> Cell:
    site = next(site for site in reversed(finding.chain) if site.module.is_project)
    return Cell("fails", (use,) if use else (), f"{site.module.path.name}:{site.node.lineno}")
