"""An entry that the user names: an expression, interpreted as if it followed a module's import."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from gradtyped.checker.interpreter import expressions, names, statements
from gradtyped.checker.report.diagnostics import Diagnostic
from gradtyped.checker.report.rendering import ENTRY, render
from gradtyped.checker.sizes.facts import FactsView
from gradtyped.checker.source.bindings import stored_names
from gradtyped.checker.source.module import Module, Provenance
from gradtyped.checker.state.codes import OPT_IN, Code
from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.records import Built, Moves
from gradtyped.checker.state.run import DOOMED, Frame, PathEnded, Run
from gradtyped.checker.uses import scenarios
from gradtyped.checker.uses.forwards import forward_of
from gradtyped.checker.uses.units import Outcome
from gradtyped.checker.values.core import External, Instance, Unknown, Value, is_constant
from gradtyped.checker.values.definitions import Scope
from gradtyped.checker.values.stores import MISSING
from gradtyped.checker.values.tensors import Tensor
from gradtyped.checker.values.traversal import has_a_shape, reachable

# An entry is asked for, so it may take ten times the steps of a function.
BUDGET = 200_000
_RAISES = "it ends in an exception"


class _Source(Module):
    """The expression, so that messages can quote it. What it reads, its module depends on."""

    def __init__(self, home: Module, expression: str) -> None:
        super().__init__(home.name, Path(ENTRY), expression, Provenance.PROJECT)
        self.uses, self.asked_users, self.data = home.uses, home.asked_users, home.data
        self.sought = home.sought

    def place(self, line: int) -> str:
        return f"{self.path}:{line}"


class NamedEntry:
    """`run` is a new one in the module. If there is no `result`, `gap` says why."""

    def __init__(
        self,
        run: Run,
        expression: str,
        imports: Sequence[str] = (),
        budget: int = BUDGET,
        given: Mapping[str, Value] = {},
    ) -> None:
        self.module = run.frame.module
        self.title = f"the entry `{' '.join(expression.split())}`"
        self.outcome = Outcome()
        self.result: Value = Unknown()
        self.gap: str | None = None
        self.covered = run.seen.covered
        run.given.uses_defaults = run.given.is_whole_program = True
        self._source = _Source(self.module, expression)
        (statement,) = self._source.tree.body
        assert isinstance(statement, ast.Expr)
        self._node, self._given, own = statement.value, given, {*stored_names(statement), *given}
        used = (n for n in ast.walk(statement) if isinstance(n, ast.Name) and n.id not in own)
        self._names = [n.id for n in sorted(used, key=lambda n: (n.lineno, n.col_offset))]
        self.undefined: list[str] = []
        self._budget = budget
        self._packages = {"torch", *(path.partition(".")[0] for path in imports)}
        try:
            self._interpret(run)
        except PathEnded:
            self.gap = _RAISES
        except Exception as fault:
            self.gap = f"there is a fault in gradtyped: {fault!r}"
        self.facts, self.has_raised = FactsView(dict(run.facts.store)), self.gap == _RAISES
        results = (part for part in reachable(self.result) if isinstance(part, Tensor))
        # Whether the result's dtypes and devices are known.
        self.is_settled = all(len(t.dtype) == 1 and t.device.type is not None for t in results)
        run.heap.undo(0)
        for module in run.loader.modules:  # A model may have called a lambda of the entry.
            module.uses.discard(self._source)

    def add_to(
        self,
        found: list[Diagnostic],
        mistakes: Iterable[Finding],
        check: Callable[[Module], list[Diagnostic]],
    ) -> None:
        """`found` is what the module has so far, and `check` gives that of another."""
        has_failed = False
        for finding in mistakes:
            has_failed |= finding.code not in OPT_IN
            others = {site.module for site in finding.chain[1:] if site.module.is_project}
            others -= {self.module, self._source}
            if known := _on_the_way(finding, self.module, found):
                if not any(self.title in note for note in known.notes):
                    notes = *known.notes, f"{self.title} fails here too"
                    found[found.index(known)] = known._replace(notes=notes)
            elif places := [
                f"{module.path.name}:{error.line}"
                for module in others
                if (error := _on_the_way(finding, module, check(module)))
            ]:
                if finding.code not in OPT_IN:
                    found.append(self._said("note", f"stops at the error at {min(places)}"))
            else:
                found.append(self._placed(finding))
        if self.undefined:
            listed = ", ".join(self.undefined)
            message = f"names {listed}, which {self.module.name} does not define"
            found.append(self._said("error", message))
        elif self.gap and not has_failed:
            found.append(self._said("note", f"could not be followed to a result: {self.gap}"))

    def _interpret(self, run: Run) -> None:
        scope = self._scope(run)
        if self.undefined:
            return
        run.findings, run.seen.constructions = self.outcome.findings, self.outcome.constructions
        run.start_over(Frame(scope, None, 0))
        run.given.moves = Moves.WEIGHTS
        run.mode = run.mode._replace(unknown_defaults=self.module.changed_defaults)
        run.budget, run.given.is_scenario, run.inquiry.stops = self._budget, True, True
        result = self.result = run.settled(expressions.evaluate(run, self._node))
        if DOOMED in run.facts.store:
            self.gap = _RAISES
        elif run.over_budget:
            self.gap = f"it takes more than {self._budget:,} steps"
        elif isinstance(result, Instance) and result.cls.is_module:
            self._try_forward(run, result)
        elif not (has_a_shape(result) or is_constant(result) or getattr(result, "type", None)):
            self.gap = "the shape of its value is unknown"

    def _try_forward(self, run: Run, model: Instance) -> None:
        """An entry that only builds a model is a scenario, whose inputs are inferred."""
        built = Built(model, None, run.site._replace(node=self._node), run.heap.changes(0), False)
        run.heap.undo(0)
        self.outcome.findings += scenarios.of_call(run, built, {}).findings
        if forward_of(model.cls) not in run.seen.covered:
            self.gap = "it only builds a model, so call that with an input"

    def _scope(self, run: Run) -> Scope:
        home, values = self.module, dict[str, Value]()
        for name in dict.fromkeys(self._names):
            values[name] = names.lookup(run, Scope(home), name)
            is_missing = names.module_member(run, home, name) is MISSING
            if is_missing and name in self._packages:
                values[name] = External(name)
            # A star import may give names that the checker cannot see.
            elif is_missing and type(values[name]) is Unknown and not home.bindings.star_imports:
                self.undefined.append(name)
        # Such as a model that the module builds, which is known only while its top level runs.
        if any(type(value) is Unknown for value in values.values()) and not self.undefined:
            variables = _imported(run)
            values |= {name: variables[name] for name in values if name in variables}
        scope = Scope(self._source)
        scope.variables.update({**values, **self._given})
        return scope

    def _placed(self, finding: Finding) -> Diagnostic:
        """At the deepest place in the module, or else where that defines what the entry calls."""
        inside = [i for i, site in enumerate(finding.chain) if site.module is self.module]
        chain, notes = (
            finding.chain[max(inside, default=0) :],
            [*finding.notes, f"with {self.title}"],
        )
        error = render(replace(finding, chain=chain, notes=notes))
        if inside:
            return error
        said = self._said("error", f"fails: {error.message}")
        said = said._replace(code=error.code, notes=error.notes[:-1])
        return said._replace(links=error.links, deeper=error.deeper)

    def _said(self, severity: Literal["error", "note"], message: str) -> Diagnostic:
        bound = self.module.bindings.by_name
        statements = (bound[name][0] for name in self._names if name in bound and name != "torch")
        line = next((statement.lineno for statement in statements), 1)
        end = len(self.module.lines[line - 1].encode())
        return Diagnostic(line, 0, line, end, severity, f"{self.title} {message}", Code.UNCHECKED)


def _imported(run: Run) -> dict[str, Value]:
    """The module's variables after its import. Its own check reports what is wrong in that."""
    run.globals = run.frame.scope
    run.globals.variables["__name__"] = run.frame.module.name
    for statement in run.frame.module.tree.body:
        run.steps = 0
        with suppress(PathEnded):
            statements.execute(run, statement)
        if DOOMED in run.facts.store:
            run.facts.learn(DOOMED, MISSING)
    return run.globals.variables


def _on_the_way(finding: Finding, module: Module, found: list[Diagnostic]) -> Diagnostic | None:
    """An error on a line that leads to the failure is taken for the same mistake."""
    lines = {site.node.lineno for site in finding.chain if site.module is module}
    errors = (d for d in found if d.severity == "error" and d.code is not Code.UNCHECKED)
    alike = (d for d in errors if (d.code in OPT_IN) == (finding.code in OPT_IN))
    return next((error for error in alike if error.line in lines), None)
