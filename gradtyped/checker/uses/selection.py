"""Which of a module's scenarios are tried. Their number is capped, since many are alike."""

import ast
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from gradtyped.checker.state.findings import Finding
from gradtyped.checker.state.run import Run
from gradtyped.checker.uses import scenarios
from gradtyped.checker.uses.modules import Entries
from gradtyped.checker.uses.units import Def, Outcome, Unit
from gradtyped.checker.values.definitions import Class, Function

# Until a module's scenarios have taken this many steps, all are tried.
STEPS_FOR_ALL = 3000
# Then, up to this many, only those that reach code which no earlier one has.
STEPS_FOR_NEW_CODE = 30_000


class Scenarios:
    """`outcome` holds what they found, and `presets` are those that were run."""

    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.outcome = Outcome()
        self.presets: list[Unit] = []
        self.covered: set[ast.AST] = set()
        self._tried: set[object] = set()
        builders = []
        for unit in entries.module.tree, *entries.parents:
            if unit not in entries.presets:
                builders += [unit] if isinstance(unit, Def) and self._is_builder(unit) else []
                self._try_calls(unit)
        for position, builder in enumerate(builders):
            if self._can_afford(not position):
                built = entries.build_with_defaults(builder)
                self.outcome.steps += built.steps
                self.outcome.constructions += built.constructions
                # The layers that it hands to a model look alike whatever their sizes.
                self._tried -= {each.key for each in entries.built.get(builder, (None, []))[1]}
                self._try_calls(builder, is_wanted=True)
        for is_new, unit in self._presets():
            if self._can_afford(is_new):
                self.presets.append(unit)
                self.outcome.steps += entries.outcome(unit).steps
                self._try_calls(unit, is_wanted=True)
        run = entries.new_run()
        for cls in self._classes():
            forward = scenarios.forward_of(cls)
            is_new = bool(forward and (forward not in self.covered or cls.node not in self._tried))
            if forward and is_new and self._can_afford(forward not in self.covered):
                self._try(run, partial(scenarios.of_defaults, run, cls))

    def _can_afford(self, is_new: bool) -> bool:
        return self.outcome.steps < (STEPS_FOR_NEW_CODE if is_new else STEPS_FOR_ALL)

    def _try_calls(self, unit: Unit, *, is_wanted: bool = False) -> None:
        self.entries.outcome(unit)
        run, models = self.entries.built.pop(unit, (None, []))
        for built in models:
            node = built.model.cls.node
            is_affordable = is_wanted or self._can_afford(node not in self._tried)
            if run and is_affordable and built.key not in self._tried:
                self._tried |= {built.key, node}
                self._try(run, partial(scenarios.of_call, run, built))

    def _try(self, run: Run, check: Callable[[], list[Finding]]) -> None:
        run.seen.constructions, run.seen.spent, run.seen.covered = [], 0, set()
        try:
            self.outcome.findings += check()
        except Exception as fault:
            self.outcome.fault = fault
            run.heap.undo(0)
        self.outcome.steps += run.seen.spent
        self.outcome.constructions += run.seen.constructions
        self._tried |= {construction.cls for construction in run.seen.constructions}
        self.covered |= run.seen.covered

    def _presets(self) -> list[tuple[bool, Unit]]:
        """First, one of each group that names the same functions and models."""
        bound = self.entries.module.bindings.by_name
        models = {cls.name for cls in self._classes()}
        seen: Counter[frozenset[str]] = Counter()
        ranked = []
        for unit, function in self.entries.presets.items():
            if not self._is_helper(function):
                called = {path[0] for path in function.syntax.calls if len(path) == 1}
                group = frozenset((called & bound.keys()) | (function.syntax.names & models))
                ranked.append((seen[group], unit))
                seen[group] += 1
        return [(not rank, unit) for rank, unit in sorted(ranked, key=lambda pair: pair[0])]

    def _is_builder(self, unit: Def) -> bool:
        """Whether it returns a model, and has a default for every argument."""
        spec, tree = unit.args, self.entries.module.tree
        defaults = [*spec.defaults, *filter(None, spec.kw_defaults)]
        if not defaults or len(defaults) < len([*spec.posonlyargs, *spec.args, *spec.kwonlyargs]):
            return False
        self.entries.outcome(unit)
        is_returned = self.entries.parents[unit] is tree and isinstance(unit.body[-1], ast.Return)
        return is_returned and unit in self.entries.built

    def _is_helper(self, function: Function) -> bool:
        """Whether other code here gives it the arguments that it needs."""
        needs_arguments = bool({*function.positional} - function.default_nodes.keys())
        return needs_arguments and function.name in self.entries.module.index.whole.names

    def _classes(self) -> Iterator[Class]:
        """The models at the top level, outermost first."""
        module = self.entries.module
        nodes = [node for node in reversed(module.tree.body) if isinstance(node, ast.ClassDef)]
        parts = {name for node in nodes for name in module.index.of(node).names - {node.name}}
        for node in sorted(nodes, key=lambda node: node.name in parts):
            cls = self.entries.class_of(node) if node.bases else None
            if cls and cls.is_module and not module.subclasses(node.name):
                yield cls
