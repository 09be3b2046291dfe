"""Which of a module's scenarios are tried. Their number is capped, since many are alike.

They are taken in the order of their names, so that moving a definition changes nothing.
"""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from gradtyped.checker.state.records import STEP_BUDGET, Asked, Built
from gradtyped.checker.state.run import Run
from gradtyped.checker.uses import examples, scenarios
from gradtyped.checker.uses.drafts import Draft
from gradtyped.checker.uses.forwards import forward_of
from gradtyped.checker.uses.modules import Entries
from gradtyped.checker.uses.scenarios import Scenario
from gradtyped.checker.uses.units import Def, Outcome, Unit
from gradtyped.checker.values.definitions import Class, Function

# Until a module's scenarios have taken this many steps, all are tried.
STEPS_FOR_ALL = 6000
# Then, up to this many, only those that reach code which no earlier one has.
STEPS_FOR_NEW_CODE = 40_000
# The steps for a model whose code a larger one's scenario has already reached.
STEPS_FOR_A_PART = 800


class Scenarios:
    """`outcome` holds what they found. Of the presets, `presets` were run and `skipped` not."""

    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.outcome = Outcome()
        self.presets: list[Unit] = []
        self.skipped: list[Def] = []
        self.covered: set[ast.AST] = set()
        # For each class, its first scenario that passes, or else the last that was tried.
        self.models: dict[ast.ClassDef, Scenario] = {}
        self.passing: list[Draft] = []
        self._tried: set[object] = set()
        units = sorted(entries.parents.keys() - entries.presets.keys(), key=self._order)
        for unit in entries.module.tree, *units:
            self._try_calls(unit)
        run = entries.new_run()
        shown = examples.built_in_doctests(run, entries.module, {c.name for c in self._classes()})
        self.outcome.constructions += run.seen.constructions
        self._try_built(run, shown)
        builders = (unit for unit in units if isinstance(unit, Def) and self._is_builder(unit))
        for position, builder in enumerate(builders):
            if self._takes(builder, is_new=not position):
                built = entries.build_with_defaults(builder)
                self.outcome.steps += built.steps
                self.outcome.constructions += built.constructions
                # The layers that it hands to a model look alike whatever their sizes.
                self._tried -= {each.key for each in entries.built.get(builder, (None, []))[1]}
                self._try_calls(builder, is_wanted=True)
        for is_new, preset in self._presets():
            if self._takes(preset, is_new=is_new):
                self.presets.append(preset)
                self.outcome.steps += entries.outcome(preset).steps
                self._try_calls(preset, is_wanted=True)
        run = entries.new_run()
        for cls in self._classes():
            forward = forward_of(cls)
            is_new = forward not in self.covered or bool(self._untried_options(cls))
            run.given.budget = STEPS_FOR_A_PART if forward in self.covered else STEP_BUDGET
            if forward and (is_new or cls.node not in self._tried) and self._can_afford(is_new):
                self._try(run, cls, partial(scenarios.of_defaults, run, cls))
        run.memo.clear()

    def of_each_model(self) -> Iterator[tuple[Class, Scenario]]:
        """Whatever it costs."""
        run = self.entries.new_run()
        for cls in sorted(self._classes(), key=lambda cls: cls.node.lineno):
            if forward_of(cls):
                known = self.models.get(cls.node)
                if known is None or not (known.use or known.findings):
                    self._run(run, cls, partial(scenarios.of_defaults, run, cls))
                yield cls, self.models.get(cls.node, Scenario())

    def _order(self, unit: Unit) -> tuple[str, int]:
        return self.entries.name(unit), getattr(unit, "lineno", 0)

    def _can_afford(self, is_new: bool) -> bool:
        return self.outcome.steps < (STEPS_FOR_NEW_CODE if is_new else STEPS_FOR_ALL)

    def _takes(self, preset: Def, *, is_new: bool) -> bool:
        self.skipped += [preset] * (not self._can_afford(is_new))
        return self._can_afford(is_new)

    def _untried_options(self, cls: Class) -> Asked:
        is_varied = cls.node in self.models and self.models[cls.node].use is not None
        return {} if is_varied else self.entries.asked_of(cls)

    def _try_calls(self, unit: Unit, *, is_wanted: bool = False) -> None:
        self.entries.outcome(unit)
        if unit in self.entries.built:
            self._try_built(*self.entries.built.pop(unit), is_wanted=is_wanted)

    def _try_built(self, run: Run, models: list[Built], *, is_wanted: bool = False) -> None:
        for built in models:
            cls = built.model.cls
            is_affordable = is_wanted or self._can_afford(cls.node not in self._tried)
            if is_affordable and built.key not in self._tried:
                self._tried |= {built.key, cls.node}
                self._try(run, cls, partial(scenarios.of_call, run, built))
        run.memo.clear()  # It is large, and a run is freed only as garbage.

    def _try(self, run: Run, cls: Class, check: Callable[[Asked], Scenario]) -> None:
        self.outcome.findings += self._run(run, cls, check).findings
        self.outcome.constructions += run.seen.constructions
        self.outcome.steps += run.seen.spent
        self.covered |= run.seen.covered

    def _run(self, run: Run, cls: Class, check: Callable[[Asked], Scenario]) -> Scenario:
        run.seen.constructions, run.seen.spent, run.seen.covered = [], 0, set()
        try:
            scenario = check(self._untried_options(cls))
        except Exception as fault:
            self.outcome.fault, scenario = fault, Scenario()
            run.heap.undo(0)
        self.passing += filter(None, [scenario.use])
        if self.models.setdefault(cls.node, scenario).use is None:
            self.models[cls.node] = scenario
        return scenario

    def _presets(self) -> list[tuple[bool, Def]]:
        """First, one of each group that names the same functions and models, then keywords."""
        bound = self.entries.module.bindings.by_name
        models = {cls.name for cls in self._classes()}
        seen: Counter[object] = Counter()
        ranked = []
        for unit in sorted(self.entries.presets, key=self._order):
            if isinstance(unit, Def) and not self._is_helper(
                function := self.entries.presets[unit]
            ):
                called = {path[0] for path in function.syntax.calls if len(path) == 1}
                group = frozenset((called & bound.keys()) | (function.syntax.names & models))
                keywords = frozenset(n.arg for n in ast.walk(unit) if isinstance(n, ast.keyword))
                ranked.append((bool(seen[group]), seen[group, keywords], unit))
                seen.update((group, (group, keywords)))
        return [(not is_old, unit) for is_old, _, unit in sorted(ranked, key=lambda r: r[:2])]

    def _is_builder(self, unit: Def) -> bool:
        """Whether it returns a model, and has a default for every argument."""
        spec, tree = unit.args, self.entries.module.tree
        defaults = [*spec.defaults, *filter(None, spec.kw_defaults)]
        if not defaults or len(defaults) < len([*spec.posonlyargs, *spec.args, *spec.kwonlyargs]):
            return False
        is_returned = self.entries.parents[unit] is tree and isinstance(unit.body[-1], ast.Return)
        return is_returned and self.entries.outcome(unit).builds

    def _is_helper(self, function: Function) -> bool:
        """Whether other code here gives it the arguments that it needs."""
        needs_arguments = bool({*function.positional} - function.default_nodes.keys())
        return needs_arguments and function.name in self.entries.module.index.whole.names

    def _classes(self) -> Iterator[Class]:
        """The models at the top level, outermost first."""
        module = self.entries.module
        nodes = [node for node in module.tree.body if isinstance(node, ast.ClassDef)]
        parts = {name for node in nodes for name in module.index.of(node).names - {node.name}}
        for node in sorted(nodes, key=lambda node: (node.name in parts, node.name)):
            cls = self.entries.class_of(node) if node.bases else None
            if cls and cls.is_module and not module.subclasses(node.name):
                yield cls
