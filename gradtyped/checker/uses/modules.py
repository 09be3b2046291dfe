"""Checking the units of one module, each on first request."""

import ast
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial

from gradtyped.checker.interpreter import (
    construction,
    declarations,
    expressions,
    hint_reader,
    lifetimes,
    names,
    relevance,
    statements,
    symbolic,
)
from gradtyped.checker.interpreter.watching import Call, Watch
from gradtyped.checker.sizes.dims import Kind
from gradtyped.checker.source.bindings import stored_names
from gradtyped.checker.source.loader import Loader
from gradtyped.checker.source.module import Module
from gradtyped.checker.state.records import Asked, Built, Moves
from gradtyped.checker.state.run import DOOMED, Frame, PathEnded, Run
from gradtyped.checker.state.use import Targets
from gradtyped.checker.uses import examples, functions, scripts, variations
from gradtyped.checker.uses.recorded import Recall
from gradtyped.checker.uses.units import Def, Outcome, Unit, units_in
from gradtyped.checker.values.core import Instance, Unknown, Value
from gradtyped.checker.values.definitions import Class, Function, Scope
from gradtyped.checker.values.stores import MISSING


class Entries:
    """The units of one module. A class's methods are checked together."""

    def __init__(
        self,
        loader: Loader,
        module: Module,
        targets: Targets | None = None,
        *,
        observe: bool = False,
        recall: Recall | None = None,
    ) -> None:
        self._recall = recall
        self.loader = loader
        self.module = module
        self.observe = observe
        # If it observes, the values in each callee of each run.
        self.callees: dict[Frame, Call] = {}
        self.parents: dict[Unit, Unit] = dict(units_in(module.tree, module.tree))
        # The models that each unit has built, with the run in which they can be tried.
        self.built: dict[Unit, tuple[Run, list[Built]]] = {}
        # Whether each statement has given a known shape, in any run.
        self.known: dict[ast.stmt, bool | None] = {}
        self._precisions = variations.precisions_of(module, targets or Targets())
        self._asked: dict[ast.ClassDef, Asked] = {}
        self._outcomes: dict[Unit, Outcome] = {}
        self._scopes: dict[Unit, Scope] = {}
        self._main = scripts.main_of(module)
        # Without parameters, it would only do alone what it does as the script's last call.
        self._main_is_all = self._main is not None and not ast.unparse(self._main.args)

    def outcome(self, unit: Unit) -> Outcome:
        if unit is self._main:
            self.outcome(self.module.tree)
        if unit not in self._outcomes:
            parent = self.parents.get(unit)
            if isinstance(unit, ast.Module):
                if self._alone(unit, self._top_level).seen.has_run_main and self._main:
                    if self._main_is_all:
                        self._outcomes[self._main] = Outcome()
                    scripts.hand_over(self._outcomes[unit], self._main, self.outcome(self._main))
            elif isinstance(unit, ast.ClassDef):
                self._alone(unit, lambda run: self._class_body(run, unit))
            elif isinstance(parent, ast.ClassDef):
                self._methods(parent)
            else:
                self._alone(unit, lambda run: self._function(run, unit, None))
        return self._outcomes[unit]

    def name(self, unit: Unit) -> str:
        if isinstance(unit, ast.Module):
            return "the module's top level"
        parent = self.parents[unit]
        return unit.name if isinstance(parent, ast.Module) else f"{self.name(parent)}.{unit.name}"

    @cached_property
    def presets(self) -> dict[Unit, Function]:
        """The top-level functions that touch no tensor themselves, but build models."""
        run = Run(self.loader, Scope(self.module))
        found: dict[Unit, Function] = {}
        for unit, parent in self.parents.items():
            if isinstance(unit, Def) and isinstance(parent, ast.Module):
                function = Function(unit, Scope(self.module))
                if not relevance.uses_tensors(run, function) and relevance.makes_tensors(
                    run, function
                ):
                    found[unit] = function
        return found

    def build_with_defaults(self, unit: Def) -> Outcome:
        """Run a function that is no preset as one, for the models that it then builds."""
        for_any = self.outcome(unit)
        self._alone(unit, lambda run: self._function(run, unit, None, as_preset=True))
        outcome, self._outcomes[unit] = self._outcomes[unit], for_any
        return outcome

    def new_run(self) -> Run:
        run = Run(self.loader, Scope(self.module), is_lasting=False)
        run.given.precisions, run.seen.known = self._precisions, self.known
        run.given.recall = self._recall
        run.watch = Watch(calls=self.callees) if self.observe else None
        return run

    def asked_of(self, cls: Class) -> Asked:
        """What the check of its methods for all sizes has asked of its settings."""
        found: Asked = {}
        for base in (base for base in cls.known_mro if base.node in self.parents):
            if base.node not in self._asked:
                self._methods(base.node)
            found = self._asked[base.node] | found
        return found

    def class_of(self, node: ast.ClassDef) -> Class:
        scope = self._scope_in(self.parents[node])
        lasting = Run(self.loader, scope)
        found = names.lookup(lasting, scope, node.name)
        if not (isinstance(found, Class) and found.node is node):
            found = declarations.define(lasting, node)
        assert isinstance(found, Class)
        return found

    def _alone(self, unit: Unit, check: Callable[[Run], object]) -> Run:
        run = self.new_run()

        def attempt() -> Outcome:
            self._attempt(unit, run, check)
            run.heap.undo(0)  # It may have written to objects that other checks share.
            return self._outcomes[unit]

        outcome = attempt()
        if run.seen.configured_at is not None:
            outcome, models = scripts.with_options(run, self.module, unit, outcome, attempt)
            self._outcomes[unit], self.built[unit] = outcome, (run, models)
        elif isinstance(unit, ast.Module):
            scripts.name_the_run(self.module, outcome.findings)
        return run

    def _attempt(self, unit: Unit, run: Run, check: Callable[[Run], object]) -> None:
        outcome = self._outcomes[unit] = Outcome()
        run.findings, run.seen.revealed = outcome.findings, outcome.revealed
        run.seen.constructions, run.seen.built = outcome.constructions, []
        calls = run.watch.calls if run.watch else None
        run.watch = Watch(outcome.observed, calls, outcome.blames) if self.observe else None
        try:
            with suppress(PathEnded):
                check(run)
        except Exception as fault:
            outcome.fault = fault
        outcome.steps, outcome.builds = run.steps, bool(run.seen.built)
        if run.seen.built:
            self.built[unit] = run, run.seen.built

    def _top_level(self, run: Run) -> None:
        run.globals = run.frame.scope
        run.globals.variables["__name__"] = "__main__"
        run.given.moves = Moves.WEIGHTS
        if run.given.uses_defaults or self._main_is_all:
            run.given.closing_call = scripts.last_call(self.module.tree.body)
        spent = 0
        for statement in self.module.tree.body:
            spent, run.steps = spent + run.steps, 0
            statements.execute(run, statement)
            if DOOMED in run.facts.store:  # Later statements get their turn once it is mended.
                run.facts.learn(DOOMED, MISSING)
        run.steps += spent

    def _class_body(self, run: Run, node: ast.ClassDef) -> None:
        run.frame.scope = self._scope_in(node)
        for statement in node.body:
            if isinstance(statement, ast.AnnAssign):
                hint_reader.evaluate(run, statement.annotation)
            value = getattr(statement, "value", None)
            if isinstance(value, ast.Subscript):
                expressions.evaluate(run, value)

    def _methods(self, node: ast.ClassDef) -> None:
        """The object is built once, and each method starts from it as it was."""
        run, mark = self.new_run(), 0
        # What the check of `__init__` has built, and then that at any time in its life.
        fresh: Value = None
        built: Value = None

        def receiver(cls: Class) -> Value:
            nonlocal built, mark
            if built is None:
                watch, run.watch = run.watch, None
                if (built := fresh) is None:
                    run.budget = functions.UNANNOTATED_BUDGET
                    inventor = symbolic.Inventor(run, {}, Kind.CONSTRUCTOR)
                    built = construction.any_instance(run, cls, inventor)
                else:
                    lifetimes.forget_later_changes(run, built)
                if isinstance(built, Instance):
                    lifetimes.forget_overridden(run, built)
                run.watch, mark = watch, run.heap.mark()
            return built

        def constructor(run: Run, unit: Def) -> None:
            nonlocal fresh, mark
            self._function(run, unit, receiver)
            if isinstance(run.frame.receiver, Instance) and not unit.decorator_list:
                fresh, mark = run.frame.receiver, run.heap.mark()

        methods = [u for u, parent in units_in(node, node) if parent is node and isinstance(u, Def)]
        self._asked[node] = run.seen.asked
        for unit in sorted(methods, key=lambda unit: (unit.name != "__init__", unit.name)):
            if unit.name == "__init__" and fresh is None:
                self._attempt(unit, run, partial(constructor, unit=unit))
            else:
                self._attempt(unit, run, partial(self._function, node=unit, receiver=receiver))
            run.heap.undo(mark)
        run.heap.undo(0)
        run.memo.clear()

    def _function(
        self, run: Run, node: Def, receiver: functions.Receiver | None, *, as_preset: bool = False
    ) -> None:
        is_preset = as_preset or node in self.presets
        run.start_over(Frame(self._scope_in(self.parents[node]), None, 0))
        function = declarations.make_function(run, node)
        for annotation in function.annotations.values():
            hint_reader.evaluate(run, annotation)
        is_relevant = (
            is_preset
            or function.name.endswith(".backward")
            or (self._recall is not None and self._recall.to_show)
            or relevance.uses_tensors(run, function)
            or relevance.makes_tensors(run, function)
            or relevance.may_call_layers(run, function)
        )
        if function.has_body and is_relevant and not functions.is_expected_to_fail(function):
            outcome = self._outcomes[node]
            last_start = run.seen.spent + examples.STEPS_FOR_CASES
            for case in examples.cases_of(run, function):
                if run.seen.spent < last_start:
                    functions.check(run, function, outcome, receiver, case, is_preset=is_preset)

    def _scope_in(self, unit: Unit) -> Scope:
        """The scope of a unit's body as code inside it sees it, with locals unknown."""
        if unit not in self._scopes:
            if isinstance(unit, ast.Module):
                scope = Scope(self.module)
            elif isinstance(unit, ast.ClassDef):
                scope = self.class_of(unit).scope
            else:
                outer = self._scope_in(self.parents[unit])
                scope = Scope(self.module, outer.parent if outer.owner else outer)
                for name in stored_names(unit):
                    scope.variables[name] = names.made_lasting(Unknown(name))
            self._scopes[unit] = scope
        return self._scopes[unit]
